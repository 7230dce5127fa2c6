package value

import (
	"encoding/binary"

	"github.com/tiercel-cache/tiercel/engine/ds/listpack"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
)

// A packedHash is the value of a small hash's entry. It is empty until there is a field.
//
//	2 bytes         the number of fields, and timedFlag once any has had an expiry time
//	6 bytes         if timed: the soonest expiry time, or 0 for none
//	6 bytes each    if timed: each field's expiry time, or 0
//	the rest        names and values in turn
type packedHash []byte

const (
	hashHeader    = 2
	timedFlag     = 1 << 15
	expireAtBytes = 6
	// soonestIndex is where the soonest expiry time lies among those of the fields.
	soonestIndex = -1

	// A hash stays packed, and so in order of insertion, wherever Redis's does. A long field or value
	// alone does not unpack it while the whole is small, as a cached row usually is.
	packedHashBytes = 4 << 10
)

func packedFields(l *keyspace.Limits) int { return min(l.HashEntries, timedFlag-1) }

func (p packedHash) header() int {
	if len(p) < hashHeader {
		return 0
	}
	return int(binary.LittleEndian.Uint16(p))
}

func (p packedHash) setHeader(header int) { binary.LittleEndian.PutUint16(p, uint16(header)) }

func (p packedHash) len() int    { return p.header() % timedFlag }
func (p packedHash) timed() bool { return p.header() >= timedFlag }

func expireAtOffset(index int) int { return hashHeader + (index-soonestIndex)*expireAtBytes }

func (p packedHash) listOffset() int {
	if header := p.header(); header >= timedFlag {
		return expireAtOffset(header - timedFlag)
	}
	return min(hashHeader, len(p))
}

func (p packedHash) list() listpack.List { return listpack.List(p[p.listOffset():]) }

func (p packedHash) expireAt(index int) int64 {
	if !p.timed() {
		return 0
	}
	return int64(binary.LittleEndian.Uint64(p[expireAtOffset(index+1)-8:]) >> (64 - 8*expireAtBytes))
}

func (p packedHash) putExpireAt(index int, expireAt int64) {
	copy(p[expireAtOffset(index):][:expireAtBytes], binary.LittleEndian.AppendUint64(make([]byte, 0, 8), uint64(expireAt)))
}

// setExpireAt needs a timed hash, unless it changes nothing.
func (p packedHash) setExpireAt(index int, expireAt int64) {
	old := p.expireAt(index)
	if old == expireAt {
		return
	}
	soonest := p.expireAt(soonestIndex)
	p.putExpireAt(index, expireAt)
	if old == soonest && old != 0 {
		soonest = 0
		for i := 0; i < p.len() && soonest != old; i++ {
			soonest = sooner(soonest, p.expireAt(i))
		}
	}
	p.putExpireAt(soonestIndex, sooner(soonest, expireAt))
}

// sooner takes 0 for never.
func sooner(a, b int64) int64 { return int64(min(uint64(a-1), uint64(b-1)) + 1) }

// each shows the fields, dead ones too, until told to stop.
func (p packedHash) each(visit func(field, value []byte, expireAt int64) bool) {
	for list, offset, index := p.list(), 0, 0; offset < len(list); index++ {
		field, next := list.At(offset)
		var value []byte
		value, offset = list.At(next)
		if !visit(field, value, p.expireAt(index)) {
			return
		}
	}
}

func (h *Hash) packed() packedHash { return Of(h.Entry) }

func (h *Hash) writePacked(field, value []byte, keepTTL bool) (added, fits bool) {
	p := h.packed()
	list := p.list()
	pair, index, found := list.FindPair(field)
	cut, gap := 0, listpack.ElementSize(field)+listpack.ElementSize(value)
	if found {
		cut = pair.End - pair.Name
	}
	limits, size := &h.DB.Keyspace.Limits, len(list)-cut+gap
	long := max(len(field), len(value)) > limits.HashValue
	if index >= packedFields(limits) || long && size > packedHashBytes || size > maxPackedBytes {
		return false, false
	}
	if !found {
		h.extend(gap, 1).Append(field).Append(value)
		return true, true
	}
	if p.timed() {
		added = h.isDead(p.expireAt(index))
		if added || !keepTTL {
			p.setExpireAt(index, 0)
		}
	}
	if cut == gap {
		list[:pair.Value].Append(value)
	} else {
		h.splice(p.listOffset()+pair.Value, pair.End-pair.Value, listpack.ElementSize(value)).Append(value)
	}
	return added, true
}

// splice replaces cut bytes of the value, from at on, with a gap, and returns that to be appended to.
func (h *Hash) splice(at, cut, gap int) listpack.List {
	h.Entry = h.DB.Keys.Splice(h.Entry, at, cut, gap)
	return h.Entry.Value()[at:at]
}

// extend makes room for more fields, without expiry times, and returns the place in the list to append them to.
func (h *Hash) extend(bytes, fields int) listpack.List {
	p := h.packed()
	if len(p) == 0 {
		h.Entry = h.DB.Put(h.Key, h.Entry, keptShape(h.Entry, keyspace.KindHash), hashHeader+bytes)
		p = h.Entry.Value()
		p.setHeader(fields)
		return listpack.List(p[hashHeader:hashHeader])
	}
	if p.timed() {
		clear(h.splice(p.listOffset(), 0, fields*expireAtBytes)[:fields*expireAtBytes])
		p = h.Entry.Value()
	}
	p.setHeader(p.header() + fields)
	return h.splice(len(p), 0, bytes)
}

// fill gives an empty hash a list of so many distinct fields.
func (h *Hash) fill(list listpack.List, fields int) {
	copy(h.extend(len(list), fields)[:len(list)], list)
}

func (h *Hash) setPackedExpireAt(index int, expireAt int64) {
	if p := h.packed(); !p.timed() {
		column := expireAtOffset(p.len()) - hashHeader
		p.setHeader(p.len() + timedFlag)
		clear(h.splice(hashHeader, 0, column)[:column])
	}
	h.packed().setExpireAt(index, expireAt)
	h.DB.Keyspace.ExpectFieldExpiry(fieldExpiry{})
}

func (h *Hash) deletePacked(field []byte) (found bool) {
	p := h.packed()
	pair, index, found := p.list().FindPair(field)
	if !found || h.isDead(p.expireAt(index)) {
		return false
	}
	start, timed := p.listOffset(), p.timed()
	p.setExpireAt(index, 0)
	p.setHeader(p.header() - 1)
	h.splice(start+pair.Name, pair.End-pair.Name, 0)
	if timed {
		h.splice(expireAtOffset(index), expireAtBytes, 0)
	}
	return true
}

// expirePacked removes all dead fields in one pass, and returns their number.
func (h *Hash) expirePacked() int {
	p, dead := h.packed(), make([][]byte, 0, 16)
	p.each(func(field, _ []byte, expireAt int64) bool {
		if h.isDead(expireAt) {
			dead = append(dead, field)
		}
		return true
	})
	h.DB.WillExpireFields(h.Entry, dead)
	rest, kept, soonest := p.list()[:0], 0, int64(0)
	p.each(func(field, value []byte, expireAt int64) bool { // it overwrites only what it has read
		if !h.isDead(expireAt) {
			p.putExpireAt(kept, expireAt)
			rest, kept, soonest = rest.Append(field).Append(value), kept+1, sooner(soonest, expireAt)
		}
		return true
	})
	p.putExpireAt(soonestIndex, soonest)
	p.setHeader(timedFlag + kept)
	end := p.listOffset() + copy(p[p.listOffset():], rest)
	h.splice(end, len(p)-end, 0)
	return len(dead)
}
