package command

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// finder names the code that finds a command's keys when its options decide
// their places or their access. A function value would move callers' buffers
// to the heap.
type finder uint8

const (
	findBySpecs finder = iota
	findSet
	findBitField
	findDelEx
	findSort
	findGeoStore
	findStreams
	findMigrate
)

// option is a keyword and the number of values behind it. Walking options as the
// command will keeps a value, such as a group named "streams", from passing for one.
type option struct {
	word   string
	values int
}

var (
	setOptions      = []option{{"ifeq", 1}, {"ifne", 1}, {"ifdeq", 1}, {"ifdne", 1}}
	sortOptions     = []option{{"by", 1}, {"get", 1}, {"limit", 2}, {"store", 1}}
	geoOptions      = []option{{"count", 1}, {"store", 1}, {"storedist", 1}}
	streamOptions   = []option{{"count", 1}, {"block", 1}, {"group", 2}}
	migrateOptions  = []option{{"auth", 1}, {"auth2", 2}}
	bitFieldOptions = []option{{"get", 2}, {"overflow", 1}}
)

// skip returns the index behind the option at args[i] and its values.
func skip(args [][]byte, i int, options []option) int {
	for _, o := range options {
		if resp.Is(args[i], o.word) {
			return i + 1 + o.values
		}
	}
	return i + 1
}

// seek returns the index of the first option from start on that is word, or len(args).
func seek(args [][]byte, start int, options []option, word string) int {
	for i := start; i < len(args); i = skip(args, i, options) {
		if resp.Is(args[i], word) {
			return i
		}
	}
	return len(args)
}

// find is AppendKeys for a command with a finder. The arity has been checked.
func (s *Spec) find(dst []Key, args [][]byte) []Key {
	access := s.Keys[0].Access &^ variable
	options := -s.Arity // they follow the required arguments
	switch s.finder {
	case findSet:
		if seek(args, options, setOptions, "get") == len(args) {
			access = OW | Updates
		}
	case findBitField:
		if seek(args, options, bitFieldOptions, "set") == len(args) && seek(args, options, bitFieldOptions, "incrby") == len(args) {
			access = RO | Reads
		}
	case findDelEx:
		if len(args) == options {
			access = RM | Deletes
		}
	case findSort:
		if s.Is(Write) {
			return appendStore(append(dst, Key{1, access}), args, options, sortOptions, false)
		}
	case findGeoStore:
		return appendStore(append(dst, Key{1, access}), args, options, geoOptions, true)
	case findStreams:
		first := seek(args, 1, streamOptions, "streams") + 1
		return appendRun(dst, first, first+(len(args)-first)/2-1, 1, access)
	case findMigrate:
		if i := seek(args, options, migrateOptions, "keys"); i < len(args) {
			return appendRun(dst, i+1, len(args)-1, 1, access)
		}
		return append(dst, Key{s.FirstKey, access})
	case findBySpecs:
	}
	return append(dst, Key{1, access})
}

// appendStore appends the destination of the last STORE option, which is the one that counts.
func appendStore(dst []Key, args [][]byte, start int, options []option, orStoreDist bool) []Key {
	destination := 0
	for i := start; i+1 < len(args); i = skip(args, i, options) {
		if resp.Is(args[i], "store") || (orStoreDist && resp.Is(args[i], "storedist")) {
			destination = i + 1
		}
	}
	if destination == 0 {
		return dst
	}
	return append(dst, Key{destination, OW | Updates})
}

// Amends reports whether a call increments, appends to or patches its key's value, and would start from nothing without one.
func (s *Spec) Amends(args [][]byte) bool {
	switch s {
	case ZAdd:
		// The options end at the first score, and a member may be named like one.
		for _, arg := range args[2:] {
			if !slices.ContainsFunc([]string{"nx", "xx", "gt", "lt", "ch"}, func(option string) bool { return resp.Is(arg, option) }) {
				return resp.Is(arg, "incr")
			}
		}
		return false
	case BitField:
		return slices.ContainsFunc(args[2:], func(arg []byte) bool { return resp.Is(arg, "set") || resp.Is(arg, "incrby") })
	}
	return s.Is(Amending)
}
