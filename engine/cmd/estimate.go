package cmd

import (
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// An Estimate is about the most that a command may take beyond the size of its arguments: in the arena,
// and for a moment on the heap. Arguments that the command will refuse have none.
type Estimate struct{ Data, Scratch int64 }

// An Estimator looks at the keys of a command without using them.
type Estimator func(tx *keyspace.Tx, args [][]byte) Estimate

// ScratchPerElement covers an element's place in a slice and in a map, and their growth.
const ScratchPerElement = 128

// BytesPerMember is what a member of a large sorted set takes beside its name.
const BytesPerMember = 32

// A Size is the memory that a value takes, and the number of its elements.
type Size struct{ Bytes, Elements int64 }

// Measure looks at a key without using it.
func Measure(tx *keyspace.Tx, key []byte) Size {
	e := tx.DB.Keys.Find(key)
	if !e.Exists() {
		return Size{}
	}
	m := Size{Bytes: int64(tx.Keyspace.BytesOf(e))}
	if !e.Boxed() {
		m.Elements = m.Bytes / 16 // near enough, for so few
	} else if counted, ok := tx.Keyspace.Objects.Of(e).(interface{ Len() int }); ok {
		m.Elements = int64(counted.Len())
	}
	return m
}

// MeasureUnion bounds the union of collections. A large one counts once, however often it is named.
func MeasureUnion(tx *keyspace.Tx, keys [][]byte) (sum Size) {
	seen := map[string]bool{}
	for _, key := range keys {
		m := Measure(tx, key)
		if m.Bytes > keyspace.BulkyBytes {
			if seen[string(key)] {
				continue
			}
			seen[string(key)] = true
		}
		sum.Bytes, sum.Elements = sum.Bytes+m.Bytes, sum.Elements+m.Elements
	}
	return sum
}

// MeasureSmallest bounds their intersection.
func MeasureSmallest(tx *keyspace.Tx, keys [][]byte) Size {
	least := Measure(tx, keys[0])
	for _, key := range keys[1:] {
		if m := Measure(tx, key); m.Bytes < least.Bytes {
			least = m
		}
	}
	return least
}

// MeasureFirst bounds their difference.
func MeasureFirst(tx *keyspace.Tx, keys [][]byte) Size { return Measure(tx, keys[0]) }

// StringAt looks at a string without using it. Any other type reads as missing.
func StringAt(tx *keyspace.Tx, key []byte) []byte {
	e, _ := keyspace.OfKind(tx.DB.Keys.Find(key), keyspace.KindString)
	return value.Of(e)
}

// EstimateExtension is for a string that is to have at least a length.
func EstimateExtension(tx *keyspace.Tx, key []byte, length int64) Estimate {
	if length <= keyspace.BulkyBytes || length > resp.MaxBulk {
		return Estimate{}
	}
	e := tx.DB.Keys.Find(key)
	if e.Exists() && int64(tx.Keyspace.Arena.Size(e.Ref())-e.ValueOffset()) >= length {
		return Estimate{}
	}
	return Estimate{Data: int64(hashtable.RoomToGrow(len(value.Of(e)), int(length)))}
}
