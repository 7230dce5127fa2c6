package rdb

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
)

const (
	// UsualWindow is how much of a file to read at a time.
	UsualWindow = 256 << 10
	// maxExpanded bounds what one compressed string may claim to hold: Redis's largest listpack.
	maxExpanded = 1 << 30
)

// Decoder reads a file or a payload. Bytes that it returns are valid until its next call.
// After the first fault it returns only zero values, so a caller checks Err once, at the end.
type Decoder struct {
	// Afford, if set, is asked before each element, and with its size before a string is
	// decompressed, since little input can make much data. Its error is a fault.
	Afford func(bytes int) error

	window []byte
	at     int
	passed int64 // the window's offset
	sum    uint64
	source io.Reader
	unread int64
	// A string longer than windowSize is long.
	windowSize int
	lent       bool // keep has handed out a part of the window
	mapping    mapping

	version Version
	current Type
	db      int
	err     error

	expanded, key, name, value []byte
	elements                   elementReader
}

// Err returns the first fault, which names its offset.
func (d *Decoder) Err() error { return d.err }

func (d *Decoder) ok() bool { return d.err == nil }

// Fail stops the decoder at its current offset, unless it has stopped already.
func (d *Decoder) Fail(format string, args ...any) {
	if d.ok() {
		d.err = fmt.Errorf("offset %d: %w", d.passed+int64(d.at), fmt.Errorf(format, args...))
		d.window, d.at, d.unread = nil, 0, 0
	}
}

func (d *Decoder) left() int64 { return int64(len(d.window)-d.at) + d.unread }

// take returns the next n bytes, or nil.
func (d *Decoder) take(n uint64) []byte {
	if n > uint64(len(d.window)-d.at) && !d.fill(n) {
		return nil
	}
	start := d.at
	d.at += int(n)
	return d.window[start:d.at:d.at]
}

func (d *Decoder) fill(n uint64) bool {
	if n > uint64(d.left()) {
		d.Fail("the data ends early: %d bytes are wanted and %d are left", n, d.left())
		return false
	}
	d.Shed()
	size, rest := int(min(max(int64(n), int64(d.windowSize)), d.left())), d.window[d.at:]
	d.sum, d.passed, d.at = checksum(d.sum, d.window[:d.at]), d.passed+int64(d.at), 0
	if size > cap(d.window) || size < cap(d.window)/4 || d.lent {
		d.window, d.lent = make([]byte, size), false
	}
	if cap(d.expanded) > UsualWindow {
		d.expanded = nil // the rest of the data may need its room
	}
	d.window = d.window[:size]
	read, err := io.ReadFull(d.source, d.window[copy(d.window, rest):])
	d.unread -= int64(read)
	if err != nil {
		d.Fail("%w", err)
	}
	return err == nil
}

var zeros [16]byte

// fixed is take for a few bytes, which are zero after a fault.
func (d *Decoder) fixed(n uint64) []byte {
	if taken := d.take(n); taken != nil {
		return taken
	}
	return zeros[:n]
}

func (d *Decoder) byte() byte { return d.fixed(1)[0] }

func (d *Decoder) millis() int64 { return int64(binary.LittleEndian.Uint64(d.fixed(8))) }

func (d *Decoder) double() float64 { return math.Float64frombits(uint64(d.millis())) }

func (d *Decoder) length() uint64 { return d.lengthFrom(d.byte()) }

func (d *Decoder) lengthFrom(first byte) uint64 {
	switch {
	case first < 0x40:
		return uint64(first)
	case first < 0x80:
		return uint64(first&0x3f)<<8 | uint64(d.byte())
	case first == 0x80:
		return uint64(binary.BigEndian.Uint32(d.fixed(4)))
	case first == 0x81:
		return binary.BigEndian.Uint64(d.fixed(8))
	}
	d.Fail("0x%02x starts no length", first)
	return 0
}

// each reads a count and calls read that often, which must consume something or fail.
func (d *Decoder) each(read func()) {
	for n := d.length(); n > 0 && d.ok(); n-- {
		read()
	}
}

// Bytes reads a string.
func (d *Decoder) Bytes() []byte {
	const firstInteger, compressed = 0xc0, 0xc3
	switch first := d.byte(); {
	case first == compressed:
		return d.decompress()
	case firstInteger <= first && first < compressed:
		d.expanded = strconv.AppendInt(d.expanded[:0], signed(d.fixed(1<<(first-firstInteger))), 10)
		return d.expanded
	default:
		n := d.lengthFrom(first)
		if n > uint64(d.windowSize) {
			return d.takeLong(n)
		}
		return d.take(n)
	}
}

// keep makes what Bytes has returned outlast the next read. It copies a short string to buf.
// A long one stays where it is, and the decoder takes new buffers.
func (d *Decoder) keep(buf *[]byte, text []byte) []byte {
	if len(text) > UsualWindow {
		d.lent, d.expanded = true, nil
		return text
	}
	*buf = append((*buf)[:0], text...)
	return *buf
}

// signed reads a little-endian integer of one to eight bytes.
func signed(bytes []byte) int64 {
	var wide [8]byte
	copy(wide[8-len(bytes):], bytes)
	return int64(binary.LittleEndian.Uint64(wide[:])) >> (64 - 8*len(bytes))
}

func (d *Decoder) decompress() []byte {
	const bestRatio = 88 // three bytes repeat 264
	stored, size := d.length(), d.length()
	in := d.take(stored)
	if size > min(bestRatio*uint64(len(in)), maxExpanded) {
		d.Fail("%d compressed bytes claim to hold %d", len(in), size)
		return nil
	}
	if !d.afford(int(size)) {
		return nil
	}
	d.expanded = slices.Grow(d.expanded[:0], int(size))[:size]
	if !expandLZF(d.expanded, in) {
		d.Fail("a compressed string is damaged")
		return nil
	}
	return d.expanded
}

func (d *Decoder) afford(bytes int) bool {
	if d.Afford != nil {
		if err := d.Afford(bytes); err != nil {
			d.Fail("%w", err)
		}
	}
	return d.ok()
}

// expandLZF reports whether in fills out exactly.
func expandLZF(out, in []byte) bool {
	at := 0
	for len(in) > 1 {
		control := int(in[0])
		n := control>>5 + 2
		in = in[1:]
		if control < 32 {
			n = control + 1
			if n > len(in) || n > len(out)-at {
				return false
			}
			at, in = at+copy(out[at:], in[:n]), in[n:]
			continue
		}
		if n == 9 {
			n, in = n+int(in[0]), in[1:]
			if len(in) == 0 {
				return false
			}
		}
		from := at - (control&31<<8 | int(in[0])) - 1
		in = in[1:]
		if from < 0 || n > len(out)-at {
			return false
		}
		for end := at + n; at < end; { // a repeat may overlap what it writes
			at += copy(out[at:end], out[from:at])
		}
	}
	return len(in) == 0 && at == len(out)
}

// Value reads the type that starts a payload.
func (d *Decoder) Value() Kind { return d.begin(Type(d.byte())) }

func (d *Decoder) begin(t Type) Kind {
	d.current = t
	if kinds[t] == unknown || d.version >= firstValkey && t > typeHashTTLsEarly {
		d.Fail("type %d is not one that Tiercel has", t)
	}
	if !d.ok() {
		return unknown
	}
	return kinds[t]
}
