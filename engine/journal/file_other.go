//go:build !linux

package journal

import (
	"os"
	"time"
)

type diskFile struct{ *os.File }

// Reserve can promise nothing here, so a full disk shows only when a write fails.
func (*diskFile) Reserve(_, _ int64) error { return nil }

func (*diskFile) StartSync() {}

func (f *diskFile) Sync(time.Duration) error { return f.File.Sync() }

// isOursAlone cannot tell here whether a backup is reading the file.
func isOursAlone(*os.File) bool { return false }
