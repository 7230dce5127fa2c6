package stream

import (
	"encoding/binary"
	"iter"
	"math/bits"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/listpack"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A block is a run of entries in the arena, indexed by the ID of the first that it ever held. It opens
// with that entry's field names, as one packed element that holds a list. Each entry is then:
//
//	1 byte    flags
//	varint    milliseconds since the block's ID
//	varint    sequence number
//	varint    length of the rest
//	list      values, or names and values in turn where the names are not the block's
//
// A deleted entry keeps its place until the whole block goes. Like a Redis listpack, a block stays under 4 GB.
type block struct {
	ref        arena.Ref
	last       ID
	start, end uint32 // the offsets of the first live entry and of the free space
	lastAt     uint32 // that of the last entry
	live, dead int32
	weight     uint32
}

const (
	flagDeleted = 1 << iota
	flagOwnNames
)

// Entry is an entry in place. It is good until the stream changes.
type Entry struct {
	ID    ID
	names listpack.List // nil if they are in body
	body  listpack.List
}

// Len is the number of names and values together.
func (e Entry) Len() int { return e.names.Len() + e.body.Len() }

// Apart returns the entry's names and values. The names are nil unless they are those of its block.
func (e Entry) Apart() (names, values listpack.List) { return e.names, e.body }

// Bytes is at least the length of those names and values.
func (e Entry) Bytes() int { return len(e.names) + len(e.body) }

func (e Entry) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for nameAt, at := 0, 0; at < len(e.body); {
			var name, value []byte
			if e.names == nil {
				name, at = e.body.At(at)
			} else {
				name, nameAt = e.names.At(nameAt)
			}
			value, at = e.body.At(at)
			if !yield(name, value) {
				return
			}
		}
	}
}

// A reader decodes the entries of one block.
type reader struct {
	bytes, names listpack.List
	baseMillis   uint64
}

func (s *Stream) reader(b *item[block]) reader {
	bytes := listpack.List(s.arena.Bytes(b.value.ref)[:b.value.end])
	names, _ := bytes.At(0)
	return reader{bytes, names, b.id.Millis}
}

func (r *reader) isLive(offset int) bool { return r.bytes[offset]&flagDeleted == 0 }

// headAt returns an entry's ID, and the offsets of its body and of the next entry.
func (r *reader) headAt(offset int) (id ID, body, next int) {
	millis, millisSize := binary.Uvarint(r.bytes[offset+1:])
	seq, seqSize := binary.Uvarint(r.bytes[offset+1+millisSize:])
	list, next := r.bytes.At(offset + 1 + millisSize + seqSize)
	return ID{r.baseMillis + millis, seq}, next - len(list), next
}

func (r *reader) at(offset int) (e Entry, next int) {
	if r.bytes[offset]&flagOwnNames == 0 {
		e.names = r.names
	}
	id, body, next := r.headAt(offset)
	e.ID, e.body = id, r.bytes[body:next]
	return e, next
}

// seek returns the offset of the first live entry at or after id, or that of the block's end.
func (r *reader) seek(offset int, id ID) int {
	for offset < len(r.bytes) {
		found, _, next := r.headAt(offset)
		if r.isLive(offset) && !found.Before(id) {
			break
		}
		offset = next
	}
	return offset
}

func hasNames(fields [][]byte, names listpack.List) bool {
	offset := 0
	for i := 0; i < len(fields); i += 2 {
		if offset == len(names) {
			return false
		}
		var name []byte
		name, offset = names.At(offset)
		if string(name) != string(fields[i]) {
			return false
		}
	}
	return offset == len(names)
}

func varintSize(n uint64) int { return (bits.Len64(n|1) + 6) / 7 }

// measure returns the packed size and the weight of every step-th element.
func measure(elements [][]byte, step int) (size, weight int) {
	for i := 0; i < len(elements); i += step {
		size += listpack.ElementSize(elements[i])
		weight += textWeight(elements[i])
	}
	return size, weight
}

// appendNested writes every step-th element into to's spare capacity, as one list of a size that measure gave.
func (s *Stream) appendNested(to listpack.List, size int, elements [][]byte, step int) {
	to = binary.AppendUvarint(to, uint64(size))
	for i := 0; i < len(elements); i += step {
		to = binary.AppendUvarint(to, uint64(len(elements[i])))
		end := len(to) + len(elements[i])
		s.arena.Copy(to[len(to):end], elements[i])
		to = to[:end]
	}
}

// Approximate trimming removes whole blocks, so clients can see where blocks end. Ours end where
// Redis's do: a weight is the number of bytes that the same thing takes in a Redis listpack.

func textWeight(text []byte) int {
	if len(text) > 0 && text[0] <= '9' && len(text) <= 20 {
		if n, ok := resp.ParseInt(text); ok {
			return numberWeight(n)
		}
	}
	size := len(text) + 5
	if len(text) < 1<<6 {
		size = len(text) + 1
	} else if len(text) < 1<<12 {
		size = len(text) + 2
	}
	return size + varintSize(uint64(size))
}

func numberWeight(n int64) int {
	switch magnitude := bits.Len64(uint64(n ^ n>>63)); {
	case n >= 0 && magnitude <= 7:
		return 2
	case magnitude <= 12:
		return 3
	case magnitude <= 31:
		return 3 + magnitude/8
	}
	return 10
}
