package cache

import (
	"bytes"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Value is what the database holds for a key.
type Value struct {
	Type Type
	Text []byte
	// Fields are a collection's elements. A hash has names and values in turn, and a sorted set members and
	// scores, which resp.AppendFloat has written. Only a list repeats an element. None reads as Nil.
	Fields [][]byte
	TTL    time.Duration
}

// Exists reports whether the value makes a key. Redis has no empty collections.
func (v Value) Exists() bool { return v.Type == String || len(v.Fields) > 0 }

// Equal reports whether two values read alike, whatever their TTLs and, but in a list, the order of their elements.
func (v Value) Equal(other Value) bool {
	if v.Type != other.Type || !bytes.Equal(v.Text, other.Text) || len(v.Fields) != len(other.Fields) {
		return false
	}
	if same := slices.EqualFunc(v.Fields, other.Fields, bytes.Equal); same || v.Type == List {
		return same
	}
	width := v.Type.Width()
	elements := make(map[string][]byte, len(v.Fields)/width)
	for element := range slices.Chunk(v.Fields, width) {
		elements[string(element[0])] = element[width-1]
	}
	for element := range slices.Chunk(other.Fields, width) {
		if text, found := elements[string(element[0])]; !found || !bytes.Equal(text, element[width-1]) {
			return false
		}
	}
	return true
}

// Checksum is the same for values that are Equal, in every process.
func (v Value) Checksum() uint64 {
	sum := xxhash.Sum64(v.Text)
	for element := range slices.Chunk(v.Fields, v.Type.Width()) {
		switch first := xxhash.Sum64(element[0]); {
		case len(element) == 2:
			sum += (first | 1) * (xxhash.Sum64(element[1]) + 1)
		case v.Type == List:
			sum = sum*0x9e3779b97f4a7c15 + first
		default:
			sum += first
		}
	}
	return sum
}

// Type is the Redis type of a Value.
type Type uint8

// The types. Nil means that there is no such row.
const (
	Nil Type = iota
	String
	Hash
	Set
	SortedSet
	List
)

// String returns what TYPE answers.
func (t Type) String() string { return [...]string{"none", "string", "hash", "set", "zset", "list"}[t] }

// Width is how many of a Value's Fields make one element.
func (t Type) Width() int {
	if t == Hash || t == SortedSet {
		return 2
	}
	return 1
}
