//go:build !linux

package arena

func preferHugePages([]byte, bool) {}
