package rdb

import (
	"os"

	"golang.org/x/sys/unix"
)

// A mapping is the file in memory. Its pages come in as they are read and can be dropped at any time,
// so a long element need not be resident both there and where it is stored.
type mapping struct {
	file  *os.File
	size  int64
	bytes []byte // nil until a long string needs them
}

// Map has long strings be returned from a mapping of the file that the decoder reads, until unmap.
// One who copies such a string calls Shed meanwhile.
func (d *Decoder) Map(file *os.File) (unmap func()) {
	d.mapping = mapping{file: file, size: d.passed + int64(d.at) + d.left()}
	return func() {
		if d.mapping.bytes != nil {
			_ = unix.Munmap(d.mapping.bytes) // fails only for memory that Mmap did not return
		}
		d.mapping = mapping{}
	}
}

// Shed gives back the memory that long strings take. They stay valid.
func (d *Decoder) Shed() {
	if d.mapping.bytes != nil {
		_ = unix.Madvise(d.mapping.bytes, unix.MADV_DONTNEED) // if refused, it merely stays resident
	}
}

// takeLong is take for a long string. It reads the string through the window too, for the checksum and to meet any
// error of the disk there.
func (d *Decoder) takeLong(n uint64) []byte {
	m := &d.mapping
	if m.file != nil && m.bytes == nil {
		m.bytes, _ = unix.Mmap(int(m.file.Fd()), 0, int(m.size), unix.PROT_READ, unix.MAP_SHARED) // or it goes on the heap
	}
	if m.bytes == nil || n > uint64(d.left()) {
		return d.take(n)
	}
	start := uint64(d.passed) + uint64(d.at)
	for left := n; left > 0 && d.ok(); {
		left -= uint64(len(d.take(min(left, uint64(d.windowSize)))))
	}
	if !d.ok() {
		return nil
	}
	return m.bytes[start : start+n : start+n]
}
