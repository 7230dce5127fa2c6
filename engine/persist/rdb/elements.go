package rdb

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Element is a list's element, a member of a set or sorted set, or a hash's field.
type Element struct {
	Name, Value []byte
	Score       float64
	ExpireAt    int64 // a field's; 0 is none
}

// maxFieldExpireAt is the most that Redis stores.
const maxFieldExpireAt = 1<<48 - 1

// Elements reads a List, Set, SortedSet or Hash. Add reports whether an element is new.
func (d *Decoder) Elements(add func(*Element) bool) {
	r := &d.elements
	r.d, r.Element = d, Element{}
	switch t := d.current; t {
	case typeListZiplist, typeSortedSetZiplist, typeHashZiplist:
		r.packed(true, add)
	case typeHashListpackTTLs:
		d.millis()
		r.packed(false, add)
	case typeSetListpack, typeSortedSetListpack, typeHashListpack, typeHashListpackEarly:
		r.packed(false, add)
	case typeListZiplists:
		d.each(func() { r.packed(true, add) })
	case typeListListpacks:
		d.each(func() { r.listNode(add) })
	case typeSetIntset:
		r.intset(add)
	case TypeHashTTLs:
		r.soonest = d.millis()
		d.each(func() { r.plain(add) })
	default:
		r.soonest = 1
		d.each(func() { r.plain(add) })
	}
}

// ShortLength is the most that a string in ShortHash has.
const ShortLength = 1<<6 - 1

// ShortHash is a shortcut for the usual small Hash. If it has no long or encoded string, it offers
// its names and values in turn, each after one byte of length. Unless they are taken, nothing is read.
func (d *Decoder) ShortHash(take func(texts []byte, fields int) bool) (taken bool) {
	rest := d.window[d.at:]
	if d.current != TypeHash || len(rest) < 2 || rest[0] == 0 || rest[0] >= 0x80 {
		return false
	}
	fields, start := int(rest[0]), 1
	if fields > ShortLength {
		fields, start = fields&ShortLength<<8|int(rest[1]), 2
	}
	end := start
	for range 2 * fields {
		if end >= len(rest) || rest[end] > ShortLength {
			return false
		}
		end += 1 + int(rest[end])
	}
	taken = fields > 0 && end <= len(rest) && take(rest[start:end], fields)
	if taken {
		d.at += end
	}
	return taken
}

// An adder is passed along and never stored, so that a caller's closure need not be allocated.
type adder = func(*Element) bool

type elementReader struct {
	Element
	d       *Decoder
	soonest int64
	digits  [2][20]byte
}

func (r *elementReader) emit(add adder) {
	switch {
	case math.IsNaN(r.Score):
		r.d.Fail("a score is not a number")
	case r.ExpireAt < 0 || r.ExpireAt > maxFieldExpireAt:
		r.d.Fail("a field has the deadline %d", r.ExpireAt)
	case !r.d.afford(0): // a small element can take many times its size
	case !add(&r.Element):
		r.d.Fail("a collection holds the same element twice")
	}
	r.Name, r.Value = nil, nil // they may refer to a large window
}

func (r *elementReader) plain(add adder) {
	d, t := r.d, r.d.current
	expireAtLast := t == typeHashTTLsEarly && d.version >= firstValkey
	if t == TypeHashTTLs || t == typeHashTTLsEarly && !expireAtLast {
		r.ExpireAt = int64(d.length())
		if r.ExpireAt != 0 {
			r.ExpireAt += r.soonest - 1
		}
	}
	r.Name = d.Bytes()
	if t != TypeList && t != TypeSet {
		r.Name = d.keep(&d.name, r.Name)
	}
	switch {
	case t == TypeSortedSet:
		r.Score = d.double()
	case t == typeSortedSetText:
		r.Score = d.textScore()
	case expireAtLast:
		r.Value, r.ExpireAt = d.keep(&d.value, d.Bytes()), d.millis()
		if r.ExpireAt == -1 {
			r.ExpireAt = 0
		}
	case kinds[t] == Hash:
		r.Value = d.Bytes()
	}
	r.emit(add)
}

func (d *Decoder) textScore() float64 {
	switch length := d.byte(); length {
	case 253:
		return math.NaN()
	case 254:
		return math.Inf(1)
	case 255:
		return math.Inf(-1)
	default:
		return parseScore(d.take(uint64(length)))
	}
}

func parseScore(text []byte) float64 {
	if score, ok := resp.ParseFloat(text); ok {
		return score
	}
	return math.NaN()
}

func (r *elementReader) packed(ziplist bool, add adder) {
	t := r.d.current
	for p := r.d.openPack(ziplist); p.more(); r.emit(add) {
		r.Name = p.text(r.digits[0][:0])
		switch kinds[t] {
		case Hash:
			r.Value = p.text(r.digits[1][:0])
			if t == typeHashListpackTTLs || t == typeHashListpackEarly {
				r.ExpireAt = p.number()
			}
		case SortedSet:
			text, number := p.next()
			r.Score = float64(number)
			if text != nil {
				r.Score = parseScore(text)
			}
		}
	}
}

func (r *elementReader) listNode(add adder) {
	const oneElement, listpack = 1, 2
	switch container := r.d.length(); container {
	case oneElement:
		r.Name = r.d.Bytes()
		r.emit(add)
	case listpack:
		r.packed(false, add)
	default:
		r.d.Fail("a list has a node of kind %d", container)
	}
}

func (r *elementReader) intset(add adder) {
	const header = 8
	blob := r.d.Bytes()
	if len(blob) < header {
		r.d.Fail("a set of integers has no header")
		return
	}
	width, count := int64(binary.LittleEndian.Uint32(blob)), int64(binary.LittleEndian.Uint32(blob[4:]))
	if width != 2 && width != 4 && width != 8 || width*count != int64(len(blob)-header) {
		r.d.Fail("a set of integers has a wrong size")
		return
	}
	for integer := range slices.Chunk(blob[header:], int(width)) {
		r.Name = strconv.AppendInt(r.digits[0][:0], signed(integer), 10)
		r.emit(add)
	}
}
