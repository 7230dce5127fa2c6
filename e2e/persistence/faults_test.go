package persistence

import (
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/engine/persist"
	"github.com/tiercel-cache/tiercel/engine/persist/wal"
)

// A faultyDisk fails, or holds up, what is done to the files whose names hold a text.
type faultyDisk struct {
	files                   string
	full, noWrites, noSyncs atomic.Bool
	writing                 sync.RWMutex // locked to hold writes up
	writesBegun, written    atomic.Int64
	synced                  atomic.Int64 // how many writes the last sync covered
}

type faultyFile struct {
	wal.File
	disk *faultyDisk
}

func (d *faultyDisk) start(t *testing.T, always bool) (addr, dir string) {
	t.Helper()
	dir = t.TempDir()
	return startBare(t, engine.Options{}, persist.Options{Dir: dir, SyncAlways: always, Intercept: func(name string, file wal.File) wal.File {
		if strings.Contains(name, d.files) {
			return faultyFile{file, d}
		}
		return file
	}}).addr, dir
}

func (f faultyFile) Reserve(offset, size int64) error {
	if f.disk.full.Load() {
		return syscall.ENOSPC
	}
	return f.File.Reserve(offset, size)
}

func (f faultyFile) WriteAt(data []byte, offset int64) (int, error) {
	f.disk.writesBegun.Add(1)
	f.disk.writing.RLock()
	defer f.disk.writing.RUnlock()
	if f.disk.noWrites.Load() {
		n, _ := f.File.WriteAt(data[:len(data)/2], offset)
		return n, syscall.EIO
	}
	defer f.disk.written.Add(1)
	return f.File.WriteAt(data, offset)
}

func (f faultyFile) Sync() error {
	if f.disk.noSyncs.Load() {
		return syscall.EIO
	}
	f.disk.synced.Store(f.disk.written.Load())
	return f.File.Sync()
}

// expectKept plays a transcript on what a kill would leave now.
func expectKept(t *testing.T, dir, transcript string) {
	t.Helper()
	running, c := start(t, imageOf(t, dir))
	defer running.Close()
	c.Play(transcript)
}

func TestNothingIsShownBeforeItIsWritten(t *testing.T) {
	t.Parallel()
	disk := &faultyDisk{files: ".log"}
	addr, _ := disk.start(t, false)
	writer, reader, blocked, subscriber := resptest.Dial(t, addr), resptest.Dial(t, addr), resptest.Dial(t, addr), resptest.Dial(t, addr)
	subscriber.Do("SUBSCRIBE news")
	blocked.Send("BLPOP jobs 0")
	reader.Await("INFO clients", "blocked_clients:1")

	disk.writing.Lock()
	release := sync.OnceFunc(disk.writing.Unlock)
	defer release()
	before := disk.writesBegun.Load()
	writer.Send("EVAL \"redis.call('PUBLISH','news','soon') redis.call('RPUSH','jobs','j') return redis.call('SET','k','v')\" 0")
	for disk.writesBegun.Load() == before {
		time.Sleep(time.Millisecond)
	}
	reader.Send("GET k")
	for name, c := range map[string]*resptest.Client{"writer": writer, "reader": reader, "blocked client": blocked, "subscriber": subscriber} {
		_ = c.SetReadDeadline(time.Now().Add(50 * time.Millisecond))
		if n, _ := c.Read(make([]byte, 1)); n > 0 {
			t.Fatalf("the %s heard of a write that was not in the log", name)
		}
	}
	release()
	writer.Expect("OK")
	reader.Expect(`"v"`)
	blocked.Expect(`["jobs" "j"]`)
	subscriber.Expect(`["message" "news" "soon"]`)
}

func TestSyncs(t *testing.T) {
	t.Parallel()
	disk := &faultyDisk{files: ".log"}
	addr, _ := disk.start(t, false)
	c := resptest.Dial(t, addr)
	expectSynced := func(after string) {
		t.Helper()
		if disk.synced.Load() != disk.written.Load() {
			t.Fatalf("a write is not synced after %s", after)
		}
	}
	c.Play("SET a 1 => OK\nWAITAOF 1 0 0 => [1 0]")
	expectSynced("WAITAOF")
	c.Play("WAITAOF 1 1 1 => [1 0]\nCONFIG SET appendfsync always => OK\nSET a 2 => OK")
	expectSynced("its reply, under always")
	c.Play("CONFIG SET appendfsync everysec => OK\nSET a 3 => OK")
	for end := time.Now().Add(30 * time.Second); disk.synced.Load() != disk.written.Load() && time.Now().Before(end); {
		time.Sleep(10 * time.Millisecond)
	}
	expectSynced("many seconds")
}

func TestFullDiskRefusesWritesUntilItClears(t *testing.T) {
	t.Parallel()
	disk := &faultyDisk{files: ".log"}
	addr, dir := disk.start(t, false)
	c := resptest.Dial(t, addr)
	c.Play("SET a 1 => OK\nSET brief v PX 300 => OK\nSAVE => OK")
	disk.full.Store(true)
	c.Play("SAVE => OK") // the new log gets no room
	c.Play("DEL a => -MISCONF...\nWAITAOF 1 0 0 => [1 0]")
	disk.noWrites.Store(true)
	c.Await("GET brief", "nil")
	c.Play(`
		SET a 2 => -MISCONF Errors writing to the log: no space left on device...
		MULTI => OK
		GET a => QUEUED
		DEL a => QUEUED
		EXEC => -EXECABORT Transaction discarded because of: MISCONF...
		EVAL "return redis.call('INCR', 'a')" 0 => -MISCONF...
		EVAL "return redis.call('GET', 'a')" 0 => "1"
		GET a => "1"`)
	c.Await("INFO persistence", "aof_last_write_status:err")
	disk.noWrites.Store(false)
	disk.full.Store(false)
	c.Await("INFO persistence", "aof_last_write_status:ok")
	c.Play("INCR a => 2")
	expectKept(t, dir, `GET a => "2"`)
}

func TestFailedWriteIsNeverShown(t *testing.T) {
	t.Parallel()
	disk := &faultyDisk{files: ".log"}
	addr, dir := disk.start(t, false)
	c, other := resptest.Dial(t, addr), resptest.Dial(t, addr)
	c.Play("MSET a 1 b 1 => OK")
	disk.noWrites.Store(true)
	c.Play("INCR a => -MISCONF the log cannot be written (input/output error)...")
	c.ExpectClosed()
	other.Play(`
		GET b => "1"
		GET a => -MISCONF the answer depends on a write...
		KEYS * => -MISCONF the answer depends on a write...
		EVAL "return redis.call('GET', 'a')" 0 => -MISCONF...
		INCR b => -MISCONF Errors writing to the log: input/output error...`)
	expectKept(t, dir, `MGET a b => ["1" "1"]`)

	disk.noWrites.Store(false)
	other.Await("GET a", `"2"`)
	other.Play("INCR b => 2")
	expectKept(t, dir, `MGET a b => ["2" "2"]`)
}

func TestFailedSyncIsMendedByASnapshot(t *testing.T) {
	t.Parallel()
	for name, always := range map[string]bool{"everysec": false, "always": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			disk := &faultyDisk{files: ".log"}
			addr, dir := disk.start(t, always)
			c, other := resptest.Dial(t, addr), resptest.Dial(t, addr)
			disk.noSyncs.Store(true)
			if always {
				c.Play("SET a 1 => -MISCONF the log cannot be written...")
			} else {
				c.Play("SET a 1 => OK")
			}
			other.Await("INFO persistence", "aof_last_write_status:err")
			other.Play(`SET b 1 => -MISCONF...` + "\n" + `GET a => "1"`)

			disk.noSyncs.Store(false)
			other.Await("SET b 2", "OK")
			other.Await("INFO persistence", "rdb_saves:1")
			_, moved := start(t, withSnapshot(t, read(t, dir, "dump.rdb")))
			moved.Play(`GET a => "1"`)
			expectKept(t, dir, `MGET a b => ["1" "2"]`)
		})
	}
}

func TestFailedSnapshotLosesNothing(t *testing.T) {
	t.Parallel()
	disk := &faultyDisk{files: "dump.rdb"}
	addr, dir := disk.start(t, false)
	c := resptest.Dial(t, addr)
	run(t, c, everyType+"\nSAVE")
	for _, fault := range []*atomic.Bool{&disk.noWrites, &disk.noSyncs} {
		fault.Store(true)
		run(t, c, "INCR number")
		c.Play("SAVE => -ERR input/output error")
		c.Await("INFO persistence", "rdb_last_bgsave_status:err")
		run(t, c, "LPOP list:long")
		fault.Store(false)
		restarted, _ := start(t, imageOf(t, dir))
		resptest.ExpectSameKeyspace(t, addr, restarted.Addr)
	}
	c.Play("SAVE => OK")
	moved, _ := start(t, withSnapshot(t, read(t, dir, "dump.rdb")))
	resptest.ExpectSameKeyspace(t, addr, moved.Addr)
}
