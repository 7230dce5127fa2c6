package rdb

import (
	"bytes"
	"encoding/binary"
)

// A long string is one larger than the window. It is read straight into its place, as memory may not hold it twice.

const longHeader, longShown = 1 + 4, 64

// PeekLong returns the size and the first bytes of the next string if it is long, or else 0. It consumes nothing.
func (d *Decoder) PeekLong() (size int, start []byte) {
	window := int64(max(d.windowSize, longHeader+longShown))
	if d.at < len(d.window) && d.window[d.at] != 0x80 || d.left() <= window {
		return 0, nil
	}
	peeked := d.take(longHeader + longShown)
	d.at -= len(peeked)
	if peeked == nil || peeked[0] != 0x80 {
		return 0, nil
	}
	if n := int64(binary.BigEndian.Uint32(peeked[1:])); window < n && n <= d.left()-longHeader {
		return int(n), peeked[longHeader:]
	}
	return 0, nil
}

// ReadLong fills memory of the size that PeekLong gave.
func (d *Decoder) ReadLong(into []byte) {
	for d.take(longHeader); len(into) > 0 && d.ok(); {
		into = into[copy(into, d.take(uint64(min(len(into), d.windowSize)))):]
	}
}

// StartsBloom reports whether a payload starts as that of a Bloom filter does.
func StartsBloom(payload []byte) bool {
	return bytes.HasPrefix(payload, AppendLength([]byte{byte(TypeModule)}, moduleID(bloomName, bloomVersion)))
}

// EnterLong has read take the value of the payload that a long string holds from an offset on.
// Only the file's checksum covers it.
func (d *Decoder) EnterLong(size, offset int, read func(Kind)) {
	after := d.left() - int64(longHeader+size)
	d.take(uint64(longHeader + offset))
	read(d.Value())
	d.take(FooterSize)
	if d.left() != after {
		d.Fail("a value does not fill the string that holds it")
	}
}
