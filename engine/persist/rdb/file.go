package rdb

import (
	"bytes"
	"io"
	"math"
	"strconv"
)

// OpenFile returns a decoder of a file of size bytes, which it reads a window at a time.
func OpenFile(source io.Reader, size int64, window int) *Decoder {
	d := &Decoder{source: source, unread: size, windowSize: window}
	header := d.fixed(9)
	digits, known := bytes.CutPrefix(header, []byte("REDIS"))
	if !known {
		digits, known = bytes.CutPrefix(header, []byte("VALKEY"))
	}
	number, err := strconv.ParseUint(string(digits), 10, 16)
	d.version = Version(number)
	if !known || err != nil {
		d.Fail("it is not an RDB file")
	} else if !d.version.isKnown() {
		d.Fail("RDB version %d is newer than this Tiercel reads", number)
	}
	return d
}

// Item is what comes before a value in a file. That of a Function or an Aux is a string.
type Item struct {
	Kind Kind
	DB   int
	// Key, which is also an Aux's name, is valid until the next item.
	Key      []byte
	ExpireAt int64 // 0 is none
}

// Next reads up to the next value, which the caller must then read. It returns false at a fault
// and at the end, where it compares the checksum.
func (d *Decoder) Next(item *Item) bool {
	const checksummedFrom = 5
	*item = Item{} // its key may refer to a large window
	for d.ok() {
		switch op := d.byte(); op {
		case opEnd:
			d.sum = checksum(d.sum, d.window[:d.at])
			d.window, d.passed, d.at = d.window[d.at:], d.passed+int64(d.at), 0
			if d.version >= checksummedFrom {
				if stored := uint64(d.millis()); stored != 0 && stored != d.sum { // 0 is "rdbchecksum no"
					d.Fail("the checksum is wrong, so something before it is damaged")
				}
			}
			return false
		case opSelect:
			d.db = int(min(d.length(), math.MaxInt32))
		case opExpireTimeMillis:
			item.ExpireAt = max(d.millis(), 1)
		case opExpireTimeSeconds:
			item.ExpireAt = max(signed(d.fixed(4))*1000, 1)
		case opFrequency:
			d.byte()
		case opIdle:
			d.length()
		case opResize:
			d.skipLengths(2)
		case opSlotInfo:
			d.skipLengths(3)
		case opModuleAux:
			d.skipModuleAux()
		case opFunction:
			item.Kind = Function
			return true
		case opAux:
			item.Kind = Aux
			return d.readKey(item)
		default:
			item.Kind = d.begin(Type(op))
			return d.readKey(item)
		}
	}
	return false
}

func (d *Decoder) readKey(item *Item) bool {
	item.DB, item.Key = d.db, d.keep(&d.key, d.Bytes())
	return d.ok()
}

func (d *Decoder) skipLengths(n int) {
	for range n {
		d.length()
	}
}

// Checksum identifies a file that has been read to its end.
func (d *Decoder) Checksum() uint64 { return d.sum }
