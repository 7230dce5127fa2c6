package wal

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var silent = slog.New(slog.DiscardHandler)

// restart returns the records that follow an origin, each frame's ended by a semicolon.
func restart(t testing.TB, path string, from Origin) (l *Log, records string, err error) {
	t.Helper()
	dir, err := Lock(path)
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Unlock()
	l, err = dir.Recover(from, silent, func(frame []byte) error {
		records += string(frame) + ";"
		return nil
	})
	if err == nil {
		t.Cleanup(func() { _ = l.Close() }) // its files may have been moved
	}
	return l, records, err
}

func write(t testing.TB, l *Log, batches ...string) {
	t.Helper()
	for _, records := range batches {
		l.Append(append(NewBatch(), records...))
	}
	if err := l.Write(l.Appended()); err != nil {
		t.Fatal(err)
	}
}

// midSwitch leaves a directory as a kill does just after a compaction has begun.
func midSwitch(t testing.TB) (path string) {
	t.Helper()
	path = t.TempDir()
	l, _, err := restart(t, path, Origin{})
	if err != nil {
		t.Fatal(err)
	}
	write(t, l, "a", "b")
	write(t, l, "c")
	killed := errors.New("killed")
	if _, err := l.Compact(func(_ io.Writer, _ Origin, begin func()) error {
		begin()
		write(t, l, "d")
		return killed
	}, nil); !errors.Is(err, killed) {
		t.Fatal(err)
	}
	return path
}

func TestRecoveryFromTheMiddleOfASwitch(t *testing.T) {
	const first, second = "00000001.log", "00000002.log"
	losesEnd := func(path string) error {
		return os.Truncate(filepath.Join(path, first), fileHeaderSize+frameOverhead+int64(len("ab"))+3)
	}
	confirmed := func(path string) error {
		return os.Rename(filepath.Join(path, second+provisionalSuffix), filepath.Join(path, second))
	}
	for name, c := range map[string]struct {
		event         func(path string) error
		records, fail string
	}{
		"a kill":                       {event: func(string) error { return nil }, records: "ab;c;d;"},
		"a kill after the sync":        {event: confirmed, records: "ab;c;d;"},
		"a power cut before the sync":  {event: losesEnd, records: "ab;"},
		"a synced log that is cut":     {event: func(p string) error { return errors.Join(confirmed(p), losesEnd(p)) }, fail: first + ": offset 51: it is cut short"},
		"the loss of the newer log":    {event: func(p string) error { return os.Remove(filepath.Join(p, second+provisionalSuffix)) }, fail: second + " is missing"},
		"the loss of the older of two": {event: func(p string) error { return errors.Join(confirmed(p), os.Remove(filepath.Join(p, first))) }, fail: first + " is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			path := midSwitch(t)
			if err := c.event(path); err != nil {
				t.Fatal(err)
			}
			l, records, err := restart(t, path, Origin{})
			if c.fail != "" {
				if err == nil || !strings.Contains(err.Error(), c.fail) {
					t.Fatalf("got %v, want %s", err, c.fail)
				}
				return
			}
			if err != nil || records != c.records {
				t.Fatalf("got %q and %v, want %q", records, err, c.records)
			}
			write(t, l, "e")
			_, records, err = restart(t, path, Origin{})
			if err != nil || records != c.records+"e;" {
				t.Fatalf("then got %q and %v", records, err)
			}
		})
	}
}

func TestABatchInPartsComesBackWholeOrNotAtAll(t *testing.T) {
	path := t.TempDir()
	l, _, err := restart(t, path, Origin{})
	if err != nil {
		t.Fatal(err)
	}
	more := slices.Values([][]byte{[]byte("2"), []byte("3")})
	write(t, l, "a")
	batch := l.AppendPart(append(NewBatch(), "b1"...), more)
	file := l.current.file
	l.current.file = unwritable{file}
	l.Append(l.AppendPart(append(batch, "c1"...), more))
	if l.Write(l.Appended()) == nil || !l.HasLooseParts() {
		t.Fatal("the failure went unnoticed")
	}
	l.current.file = file
	write(t, l)
	whole := int(l.current.written - fileHeaderSize)
	write(t, l, "d")
	if l.HasLooseParts() {
		t.Error("parts are still said to be loose")
	}
	data, err := os.ReadFile(filepath.Join(path, logName(1)))
	if err != nil {
		t.Fatal(err)
	}
	data = data[fileHeaderSize:]
	const first = frameOverhead + 1
	for size := first; size <= len(data); size++ {
		want, wantEnd := "a;", first
		if size == len(data) {
			want, wantEnd = "a;b123;c123;d;", size
		} else if size >= whole {
			want, wantEnd = "a;b123;c123;", whole
		}
		var got string
		end, continued, err := readFrames(bytes.NewReader(data), int64(size), nil, func(records []byte) error {
			got += string(records) + ";"
			return nil
		})
		if got != want || end != int64(wantEnd) || continued || err != nil {
			t.Errorf("cut at %d: got %q up to %d, %v and %v", size, got, end, continued, err)
		}
	}
}

type unwritable struct{ File }

func (unwritable) WriteAt([]byte, int64) (int, error) { return 0, errors.New("the disk has failed") }
