package engine

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/journal"
	"github.com/tiercel-cache/tiercel/engine/rdb"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// fuzzed runs work on an engine's keyspace, which it then empties, and checks that no memory is left over.
func fuzzed(t *testing.T, e *Engine, work func()) {
	e.lock()
	defer e.unlock()
	work()
	for _, db := range e.dbs {
		db.flush()
	}
	for e.objects.collect(entriesPerStep) {
	}
	if used := e.arena.Used(); used != 0 {
		t.Fatalf("%d bytes are still in use", used)
	}
}

// expectDumpable checks that whatever was accepted can be saved and loaded again.
func expectDumpable(t *testing.T, e *Engine) {
	for _, db := range e.dbs {
		for entry := range db.keys.All() {
			var v savedValue
			v.open(e, entry)
			draft := e.newDraft()
			if _, err := draft.loadPayload(nil, v.appendPayload(nil)); err != nil {
				t.Fatalf("%q: %v", entry.Key(), err)
			}
			draft.discard()
		}
	}
}

func FuzzSnapshot(f *testing.F) {
	paths, _ := filepath.Glob("../e2e/persistence/testdata/*/*.rdb")
	paths = append(paths, "testdata/redis-8.8.rdb", "testdata/valkey-9.1.rdb")
	e := New(Options{})
	defer e.Close()
	for _, path := range paths {
		file, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(file[:len(file)-9])
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		file = append(bytes.Clone(file), "\xff\x00\x00\x00\x00\x00\x00\x00\x00"...) // an end without a checksum
		fuzzed(t, e, func() {
			if _, err := e.loadSnapshot(bytes.NewReader(file), int64(len(file))); err == nil {
				expectDumpable(t, e)
			}
		})
	})
}

func FuzzRecords(f *testing.F) {
	w := recordWriter{batch: journal.NewBatch()}
	for i, line := range []string{
		"SET k v PX 100", "HSET h f v", "HPEXPIRE h 1 FIELDS 1 f", "XADD s MAXLEN 5 * f v", "XGROUP CREATE s g 0", "XREADGROUP GROUP g c STREAMS s >",
		"RPUSH l a b", "BLMOVE l m LEFT RIGHT 0", "ZADD z 1 m", "SADD t 1 a", "SWAPDB 0 1", "DEL k",
	} {
		args, _ := resp.AppendWords(nil, []byte(line))
		w.command(i/11, int64(1000+i), args...)
	}
	w.command(2, 1, []byte("RESTORE"), []byte("r"), []byte("0"), rdb.Seal([]byte("\x00\x01v"), rdb.Common))
	f.Add(w.batch.Records())
	e := New(Options{})
	defer e.Close()
	f.Fuzz(func(t *testing.T, records []byte) {
		fuzzed(t, e, func() {
			replay := e.newReplay()
			defer replay.end()
			if replay.apply(bytes.Clone(records)) == nil {
				expectDumpable(t, e)
			}
		})
	})
}
