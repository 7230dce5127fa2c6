// Package value is the types of value and their encodings. A small collection lies packed in its key's entry and
// a large one is an object, as in Redis; Hash, List, Set and ZSet hide which. Each is a handle on one key, and is
// valid for one command. The package also saves and loads values in RDB's format. It parses no arguments and writes no replies.
package value

import (
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/listpack"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var unpackedEncodings = [...]string{
	keyspace.KindList: "quicklist", keyspace.KindSet: "hashtable", keyspace.KindSortedSet: "skiplist", keyspace.KindHash: "hashtable", keyspace.KindStream: "stream", keyspace.KindBloom: "raw",
}

// EncodingOf gives the name of the Redis encoding that has the same costs.
func EncodingOf(e hashtable.Entry) string {
	const longestEmbedded = 44
	isInt := func(text []byte) bool { _, ok := resp.ParseInt(text); return ok }
	switch {
	case e.Boxed():
		return unpackedEncodings[e.Kind()]
	case e.Kind() == keyspace.KindHash && packedHash(e.Value()).timed():
		return "listpackex"
	case e.Kind() == keyspace.KindSet && e.Value()[0] != setOfTexts:
		return "intset"
	case e.Kind() == keyspace.KindString && isInt(e.Value()):
		return "int"
	case e.Kind() == keyspace.KindString && len(e.Value()) <= longestEmbedded:
		return "embstr"
	case e.Kind() == keyspace.KindString:
		return "raw"
	}
	return "listpack"
}

// Of is a string's bytes, or none for a missing key.
func Of(e hashtable.Entry) []byte {
	if !e.Exists() {
		return nil
	}
	return e.Value()
}

// keptShape is the shape of a key, before any boxing, whose value changes but not its lifetime.
func keptShape(old hashtable.Entry, kind hashtable.Kind) hashtable.Shape {
	if !old.Exists() {
		return hashtable.Shape{Kind: kind}
	}
	return hashtable.Shape{Kind: kind, ExpireAt: old.ExpireAt(), Tag: old.Tag(), TagTail: old.TagTail()}
}

// maxPackedBytes bounds a packed collection whatever the limits say, since each change may move all of it.
const maxPackedBytes = 64 << 20

// Elements is what scanning and random picking need of a hash, set or sorted set.
// It has one of a table, integers and a list.
type Elements struct {
	Count    int
	Table    *hashtable.Table
	Integers IntSet
	List     listpack.List
	Paired   bool // in the list, a value follows each name
}

// Skip returns the place of the element so many after another. A place is an offset, or an integer's index.
func (from *Elements) Skip(place, count int) int {
	switch {
	case from.Integers.Width > 0:
		return place + count
	case from.Paired:
		count *= 2
	}
	return from.List.Skip(place, count)
}
