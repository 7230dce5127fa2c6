package wal

import (
	"io"
	"log/slog"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestReserveHoldsRealSpaceAndGivesItBack(t *testing.T) {
	dir, err := Lock(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Unlock()
	l, err := dir.Recover(Origin{}, slog.Default(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	expect := func(name string, megabytes int64) {
		t.Helper()
		var file unix.Stat_t
		if err := unix.Stat(dir.Path(name), &file); err != nil || runtime.GOOS == "linux" && file.Blocks*statBlock>>20 != megabytes {
			t.Fatalf("%s holds %d bytes, want %d MB: %v", name, file.Blocks*statBlock, megabytes, err)
		}
	}
	if isLow, err := l.Reserve(0, 4<<20); isLow || err != nil || !l.IsReserved(1<<20) || l.IsReserved(4<<20) {
		t.Fatal(isLow, err)
	}
	expect(reserveName, 8)
	if l.reserve.release(2<<20, 7<<20) || !l.reserve.release(2<<20, 6<<20) {
		t.Fatal("it must keep what it is told to, and no more")
	}
	expect(reserveName, 6)
	if _, err := l.Reserve(0, 1<<60); !IsOutOfSpace(err) || l.IsReserved(0) {
		t.Fatalf("more than the volume has: %v", err)
	}

	if _, err := l.Compact(func(to io.Writer, _ Origin, begin func()) error {
		begin()
		expect(partialSnapshot, 6)
		_, err := to.Write(make([]byte, 1<<20))
		return err
	}, func() bool { return true }); err != nil {
		t.Fatal(err)
	}
	expect(SnapshotName, 1)
	expect(reserveName, 1)
}

// boundless sets any space aside without asking the volume.
type boundless struct{ File }

func (boundless) Reserve(_, _ int64) error { return nil }

func TestLogLeavesRoomForTheNextSnapshotWhileOneIsWritten(t *testing.T) {
	dir, err := Lock(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Unlock()
	dir.Intercept = func(_ string, file File) File { return boundless{file} }
	l, err := dir.Recover(Origin{}, slog.Default(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	if _, err := l.Compact(func(_ io.Writer, _ Origin, begin func()) error {
		begin()
		for bytes, want := range map[int]bool{0: false, 1 << 60: true} {
			if isLow, err := l.Reserve(bytes, 0); isLow != want || err != nil {
				t.Errorf("for %d bytes: low is %v, %v", bytes, isLow, err)
			}
		}
		return nil
	}, func() bool { return true }); err != nil {
		t.Fatal(err)
	}
}
