//go:build !linux

package journal

// Reserve can promise nothing here, so a full disk shows only when a write fails.
func (diskFile) Reserve(_, _ int64) error { return nil }

func (*Dir) forget(string) {}
