package persistence

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/engine/persist"
)

const noSpace = "-MISCONF Errors writing to the log: no space left on device..."

var tenKB = strings.Repeat("v", 10_000)

func (v *volume) start(options engine.Options, always bool) (addr string, c *resptest.Client) {
	v.t.Helper()
	addr = startBare(v.t, options, persist.Options{Dir: v.dir, SyncAlways: always, Intercept: v.intercept}).addr
	return addr, resptest.Dial(v.t, addr)
}

// writeUntilRefused sends a command with # as 1, 2 and so on, and returns how many were taken.
func writeUntilRefused(t *testing.T, c *resptest.Client, format string) (taken int) {
	t.Helper()
	for ; taken < 10_000; taken++ {
		if reply := c.Do(strings.ReplaceAll(format, "#", fmt.Sprint(taken+1))); strings.HasPrefix(reply, strings.TrimSuffix(noSpace, "...")) {
			return taken
		} else if reply[0] == '-' {
			t.Fatal(reply)
		}
	}
	t.Fatal("the volume takes more than its size")
	return 0
}

func TestReadsGoOnWithAFullDisk(t *testing.T) {
	t.Parallel()
	for name, always := range map[string]bool{"everysec": false, "always": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var hours atomic.Int64
			options := engine.Options{Clock: func() time.Time { return time.Now().Add(time.Duration(hours.Load()) * time.Hour) }}
			v := newVolume(t, 50<<20)
			_, c := v.start(options, always)
			run(t, c, each(5000, "SET brief:# v EX 600\n")+`
				SET live v
				PFADD sketch a b c
				HSET fields a 1 b 2
				HEXPIRE fields 600 FIELDS 1 a
				SAVE`)
			v.resize(0)
			restarted := v.copy()
			hours.Store(1)

			read := func(c *resptest.Client) {
				c.Play(`
					GET brief:1 => nil
					SCAN 0 COUNT 10000 MATCH brief:* => ["0" []]
					DBSIZE => 3
					GET live => "v"
					HGETALL fields => ["b" "2"]
					PFCOUNT sketch => 3
					EVAL "return redis.call('EXISTS', 'brief:2', 'live')" 0 => 1`)
			}
			read(c)
			_, c = restarted.start(options, always)
			read(c)
			c.Play("SET live w => " + noSpace)
			read(c)

			restarted.resize(50 << 20)
			c.Await("SET live w", "OK")
			expectKept(t, restarted.dir, "DBSIZE => 3\n"+`GET live => "w"`+"\nHLEN fields => 1") // by a clock at which nothing has expired
		})
	}
}

func TestReadsGoOnWhenTheirExpiryCannotBeWritten(t *testing.T) {
	t.Parallel()
	disk := &faultyDisk{files: ".log"}
	addr, _ := disk.start(t, false)
	c := resptest.Dial(t, addr)
	c.Play("SET live v => OK\nPFADD sketch a => 1\nSET brief v PX 200 => OK")
	disk.noWrites.Store(true)
	c.Play("PFCOUNT sketch => 1")
	c.Await("DBSIZE", "2")
	c.Play("GET brief => nil\nPFCOUNT sketch => 1\n" + `GET live => "v"` + "\nSET live w => -MISCONF...")
}

func TestCompactionComesBeforeTheDiskIsFull(t *testing.T) {
	t.Parallel()
	v := newVolume(t, 12<<20)
	addr, c := v.start(engine.Options{}, false)
	var writers sync.WaitGroup
	for writer := range 5 {
		c, round := resptest.Dial(t, addr), each(10, fmt.Sprintf("SET k:%d:# %s\n", writer, tenKB))
		writers.Go(func() {
			for range 50 {
				c.Send(strings.Split(strings.TrimSpace(round), "\n")...)
				for range 10 {
					if reply := c.Next(); reply != "OK" {
						t.Error(reply)
						return
					}
				}
			}
		})
	}
	writers.Wait()
	c.Play("SET last v => OK")
	c.Await("INFO persistence", "rdb_bgsave_in_progress:0")
	expectKept(t, v.dir, "DBSIZE => 51")
}

func TestVolumeFilledByANeighbourRecovers(t *testing.T) {
	t.Parallel()
	v := newVolume(t, 1<<30)
	_, c := v.start(engine.Options{}, false)
	overwrite := each(50, "SET k:# "+tenKB+"\n")
	run(t, c, overwrite)
	v.fill()
	for range 30 {
		run(t, c, overwrite)
	}
}

func TestDeletionsFreeAFullDisk(t *testing.T) {
	t.Parallel()
	for name, deletion := range map[string]func(keys int) string{
		"DEL":      func(keys int) string { return each(keys/2, "DEL k:#\n") },
		"MULTI":    func(keys int) string { return "MULTI\nGET k:1\n" + each(keys/2, "UNLINK k:#\n") + "EXEC" },
		"FLUSHALL": func(int) string { return "FLUSHALL" },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := newVolume(t, 4<<20)
			addr, c := v.start(engine.Options{}, false)
			run(t, c, "RPUSH jobs a b")
			keys := writeUntilRefused(t, c, "SET k:# "+tenKB)
			if keys*len(tenKB) < 1<<20 {
				t.Fatalf("only %d values fit", keys)
			}
			c.Play(`
				EVAL "redis.call('LPOP', 'jobs') return redis.call('SET', 'k:0', ARGV[1])" 0 ` + tenKB + ` => ` + noSpace + `
				LPOP jobs => "a"`)
			run(t, c, deletion(keys))
			for i := range keys / 4 {
				c.Await(fmt.Sprintf("SET new:%d %s", i, tenKB), "OK")
			}
			c.Await("INFO persistence", "rdb_bgsave_in_progress:0")
			restarted, _ := start(t, imageOf(t, v.dir))
			resptest.ExpectSameKeyspace(t, addr, restarted.Addr)
		})
	}
}

func TestScriptThatOverfillsTheDiskIsMendedByASnapshot(t *testing.T) {
	t.Parallel()
	v := newVolume(t, 4<<20)
	addr, c := v.start(engine.Options{}, false)
	c.Play(`EVAL "for i = 1, 500 do redis.call('SET', 'k', i .. ARGV[1]) end" 0 ` + tenKB + ` => -MISCONF the log cannot be written...`)
	other := resptest.Dial(t, addr)
	other.Await("SET after v", "OK")
	other.Await("INFO persistence", "rdb_bgsave_in_progress:0")
	expectKept(t, v.dir, `GETRANGE k 0 3 => "500v"`+"\n"+`GET after => "v"`)
}

func TestVolumeThatStartsWithoutRoomForASnapshotTakesWrites(t *testing.T) {
	t.Parallel()
	for name, last := range map[string]string{"log": "PING", "snapshot": "SAVE"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			roomy := newVolume(t, 1<<30)
			_, c := roomy.start(engine.Options{}, false)
			run(t, c, each(300, "SET k:# "+tenKB+"\n")+last)
			v := roomy.copy()
			v.resize(5 << 20)
			addr, c := v.start(engine.Options{}, false)
			if taken := writeUntilRefused(t, c, "SET new:# "+tenKB); taken < 100 {
				t.Fatalf("only %d values fit in 2 MB", taken)
			}

			// Once the data fits twice, the snapshot's room is kept again.
			c.Play("FLUSHALL => OK")
			c.Await("SET k:0 "+tenKB, "OK")
			writeUntilRefused(t, c, "SET k:# "+tenKB)
			c.Play("SAVE => OK")
			restarted, _ := start(t, imageOf(t, v.dir))
			resptest.ExpectSameKeyspace(t, addr, restarted.Addr)
		})
	}
}
