package wal

import (
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestReplacedSnapshotIsFreedInStepsUnlessABackupHasIt(t *testing.T) {
	const size = 5 << 20
	path := t.TempDir()
	l, _, err := restart(t, path, Origin{})
	if err != nil {
		t.Fatal(err)
	}
	replace := func() (steps int) {
		t.Helper()
		if _, err := l.Compact(func(to io.Writer, _ Origin, begin func()) error {
			begin()
			_, err := to.Write(make([]byte, size))
			return err
		}, func() bool { steps++; return true }); err != nil {
			t.Fatal(err)
		}
		return steps
	}
	replace()

	snapshot, linked := filepath.Join(path, SnapshotName), filepath.Join(path, "backup")
	if err := os.Link(snapshot, linked); err != nil {
		t.Fatal(err)
	}
	replace()
	if data, err := os.ReadFile(linked); len(data) != size {
		t.Errorf("a link to the old snapshot has %d bytes: %v", len(data), err)
	}

	reading, err := os.Open(snapshot)
	if err != nil {
		t.Fatal(err)
	}
	defer reading.Close()
	replace()
	if data, err := io.ReadAll(reading); len(data) != size {
		t.Errorf("a reader of the old snapshot got %d bytes: %v", len(data), err)
	}

	// Not every file system has leases.
	probe, err := os.CreateTemp(path, "")
	if err != nil || os.Remove(probe.Name()) != nil {
		t.Fatal("making a file without a name:", err)
	}
	defer probe.Close()
	if steps := replace(); isOursAlone(probe) && steps != 2 {
		t.Errorf("a snapshot that nobody has was freed in %d steps", steps)
	}
}
