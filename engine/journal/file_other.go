//go:build !linux

package journal

import "os"

// Reserve can promise nothing here, so a full disk shows only when a write fails.
func (diskFile) Reserve(_, _ int64) error { return nil }

// isOursAlone cannot tell here whether a backup is reading the file.
func isOursAlone(*os.File) bool { return false }
