package persist

import (
	"bytes"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/cmd/generic"
	stringcmd "github.com/tiercel-cache/tiercel/engine/cmd/string"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist/snapshot"
	"github.com/tiercel-cache/tiercel/engine/persist/wal"
	"github.com/tiercel-cache/tiercel/engine/propagate"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

type noLibraries struct{ snapshot.Libraries }

func (noLibraries) LibrarySources() []string { return nil }

// withDisk opens a directory on a keyspace whose clock stands at a millisecond, and closes it after use.
func withDisk(t *testing.T, dir string, now int64, use func(d *Disk)) {
	ks := keyspace.New(keyspace.Options{Clock: func() time.Time { return time.UnixMilli(now) }})
	defer ks.Arena.Close()
	stream := propagate.New(ks, cmd.NewTable(generic.Commands, stringcmd.Commands))
	options := Options{Dir: dir, Logger: slog.New(slog.DiscardHandler)}
	d, err := Open(t.Context(), options, ks, stream, snapshot.NewSource(ks, noLibraries{}, nil))
	if err != nil {
		t.Fatal(err)
	}
	use(d)
	if err := d.Close(); err != nil {
		t.Fatal(err)
	}
}

// runBatch returns the replies.
func runBatch(t *testing.T, d *Disk, lines ...string) string {
	d.ks.Lock()
	defer d.ks.Unlock()
	defer d.stream.EndBatch()
	tx := keyspace.Tx{Keyspace: d.ks, DB: d.ks.DBs[0], Client: new(store.Client), Out: new(resp.Writer)}
	for _, line := range lines {
		args := bytes.Fields([]byte(line))
		tx.Call = &store.Call{Request: store.Request{Spec: command.Lookup(args[0]), Args: args}}
		if err := d.stream.Commands()[tx.Call.Spec.ID].Run(&tx, args); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
	}
	return string(tx.Out.Buf)
}

func TestRecordsKeepTheirFormat(t *testing.T) {
	dir := t.TempDir()
	withDisk(t, dir, 300, func(d *Disk) { runBatch(t, d, "SET k v", "INCR n", "SELECT 2", "INCR n") })
	var got []byte
	err := wal.Read(dir, wal.Origin{}, func(records []byte) error {
		got = append(got, records...)
		return nil
	})
	const want = "\x00\xac\x02" + "\x01\x00" + "\x05\x03SET\x01k\x01v" + "\x04\x04INCR\x01n" + "\x01\x02" + "\x04\x04INCR\x01n"
	if string(got) != want || err != nil {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestTheLogContinuesTheSnapshotAtItsOwnTimes(t *testing.T) {
	dir := t.TempDir()
	withDisk(t, dir, 1000, func(d *Disk) {
		runBatch(t, d, "INCR n", "SET extended v PX 10", "SET gone v")
		if err := d.Save(t.Context()); err != nil {
			t.Fatal(err)
		}
		runBatch(t, d, "INCR n", "PERSIST extended", "DEL gone", "SET short v PX 10", "SET long v PX 5000")
	})
	withDisk(t, dir, 2000, func(d *Disk) {
		const want = "$1\r\n2\r\n" + ":-1\r\n" + ":0\r\n" + ":4000\r\n"
		if got := runBatch(t, d, "GET n", "PTTL extended", "EXISTS gone short", "PTTL long"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
	keys, err := ListSavedKeys(t.Context(), dir, func(_ int, key []byte) bool { return string(key) != "extended" })
	if want := []cache.Key{{Name: "long"}, {Name: "n"}}; !slices.Equal(keys, want) || err != nil {
		t.Errorf("the saved keys are %v (%v), want %v", keys, err, want)
	}
}
