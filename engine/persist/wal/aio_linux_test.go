package wal

import (
	"os"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"golang.org/x/sys/unix"
)

// An event that was left behind would let the next sync return before its own.
func TestHeldSyncTakesItsEventHoweverLongItLasts(t *testing.T) {
	file, err := os.CreateTemp(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	f := &diskFile{File: file}
	for _, hold := range []time.Duration{time.Nanosecond, time.Second - 1} {
		if _, err := f.WriteAt(make([]byte, 64<<10), 0); err != nil {
			t.Fatal(err)
		}
		if err := f.Sync(hold); err != nil {
			t.Fatal(err)
		}
	}
	if err := file.Sync(); err != nil { // so that any other has ended
		t.Fatal(err)
	}
	clear(aio.timeout[:])
	if n, _, _ := unix.Syscall6(unix.SYS_IO_GETEVENTS, aio.handle(), 0, 1, unsafex.Address(aio.event[:]), unsafex.Address(aio.timeout[:]), 0); n == 1 {
		t.Error("a sync returned before its event")
	}
	if f.Close() != nil || f.Sync(time.Millisecond) == nil {
		t.Error("a closed file was synced")
	}
}
