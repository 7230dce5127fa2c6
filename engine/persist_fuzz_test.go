package engine

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// fuzzed runs work on an engine's keyspace, which it then empties, and checks that no memory is left over.
func fuzzed(t testing.TB, e *Engine, work func()) {
	e.ks.Lock()
	defer e.ks.Unlock()
	work()
	for _, db := range e.ks.DBs {
		if db.Keys.Bytes()+db.ExpiringHashes.Bytes() > 0 {
			db.Flush()
		}
	}
	e.scripts.FlushLibraries()
	for e.ks.Objects.Collect(keyspace.EntriesPerStep) {
	}
	if used := e.ks.Arena.Used(); used != 0 {
		t.Fatalf("%d bytes are still in use", used)
	}
}

// expectDumpable checks that whatever was accepted can be saved and loaded again.
func expectDumpable(t *testing.T, e *Engine) {
	if e.ks.Arena.Used() > 1<<20 { // a few bytes of a command can ask for 512 MB
		return
	}
	for _, db := range e.ks.DBs {
		for entry := range db.Keys.All() {
			var v value.Saved
			v.Open(e.ks, entry)
			tempDB := e.ks.NewTempDB()
			if _, err := value.LoadPayload(tempDB, nil, v.AppendPayload(nil)); err != nil {
				t.Fatalf("%q: %v", entry.Key(), err)
			}
			tempDB.Discard()
		}
	}
}

// FuzzSnapshot reads through a small window, so that short inputs have long strings and refills too.
func FuzzSnapshot(f *testing.F) {
	const header = "REDIS0015"
	paths, _ := filepath.Glob("../e2e/persistence/testdata/*/*.rdb")
	for _, path := range append(paths, "testdata/redis-8.8.rdb", "testdata/valkey-9.1.rdb") {
		file, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(file[:len(file)-9], uint8(255))
	}
	e := New(Options{})
	defer e.Close()
	load := func(file []byte, window uint8) error {
		file = append(bytes.Clone(file), "\xff\x00\x00\x00\x00\x00\x00\x00\x00"...) // an end without a checksum
		_, err := e.snapshots.Load(rdb.OpenFile(bytes.NewReader(file), int64(len(file)), 1+int(window)))
		return err
	}
	for _, item := range seedItems() {
		f.Add([]byte(header+item), uint8(0))
		fuzzed(f, e, func() {
			if err := load([]byte(header+item), 0); err != nil {
				f.Errorf("the seed %q: %v", item, err)
			}
		})
	}
	f.Fuzz(func(t *testing.T, file []byte, window uint8) {
		fuzzed(t, e, func() {
			if load(file, window) == nil {
				expectDumpable(t, e)
			}
			// No mutation would get a payload's checksum right.
			payload := rdb.Seal(bytes.Clone(file[min(len(header), len(file)):]), rdb.Common)
			_, _ = rdb.Libraries(payload) // it only must not panic
		})
	})
}

// appendRecords spells a command with its clock and database, as docs/persistence.md has it.
func appendRecords(dst []byte, db byte, clock uint64, args ...[]byte) []byte {
	dst = append(binary.AppendUvarint(append(dst, 0), clock), 1, db, byte(2+len(args)))
	for _, arg := range args {
		dst = append(binary.AppendUvarint(dst, uint64(len(arg))), arg...)
	}
	return dst
}

func FuzzRecords(f *testing.F) {
	for _, lines := range []string{
		"SET k v PX 100;APPEND k w;SETRANGE k 3 x;BITFIELD k SET u4 1 2;SWAPDB 0 1;DEL k",
		"HSET h f v;HPEXPIRE h 1 FIELDS 1 f;HINCRBY h n 1;COPY h i",
		"XADD s MAXLEN 5 * f v;XGROUP CREATE s g 0;XREADGROUP GROUP g c STREAMS s >;XAUTOCLAIM s g d 0 0;XSETID s 9999",
		"RPUSH l a b;BLMOVE l m LEFT RIGHT 0;SORT l ALPHA STORE m",
		"ZADD z 1 m;SADD t 1 a;ZUNIONSTORE u 2 z t;FLUSHDB",
		"BF.ADD b x;PFADD p x;PFCOUNT p",
	} {
		var records []byte
		for i, line := range strings.Split(lines, ";") {
			args, _ := resp.AppendWords(nil, []byte(line))
			records = appendRecords(records, byte(i/5), uint64(1000+i), args...)
		}
		f.Add(records)
	}
	f.Add(appendRecords(nil, 2, 1, []byte("RESTORE"), []byte("r"), []byte("0"), rdb.Seal([]byte("\x00\x01v"), rdb.Common)))
	e := New(Options{})
	defer e.Close()
	f.Fuzz(func(t *testing.T, records []byte) {
		fuzzed(t, e, func() {
			replay := persist.NewReplay(e.ks, e.commands)
			defer replay.End()
			if replay.Apply(bytes.Clone(records)) == nil {
				expectDumpable(t, e)
			}
		})
	})
}
