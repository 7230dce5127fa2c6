package stream

import (
	"math"
	"strconv"
)

// ID names an entry: a time in Unix milliseconds, and a sequence number within it.
type ID struct{ Millis, Seq uint64 }

// MaxID is the greatest ID. The least is the zero ID, which no entry has.
var MaxID = ID{math.MaxUint64, math.MaxUint64}

func (id ID) Before(other ID) bool {
	return id.Millis < other.Millis || id.Millis == other.Millis && id.Seq < other.Seq
}

// Next returns the ID that follows, unless id is the greatest.
func (id ID) Next() (next ID, ok bool) {
	if id.Seq == math.MaxUint64 {
		return ID{id.Millis + 1, 0}, id != MaxID
	}
	return ID{id.Millis, id.Seq + 1}, true
}

// Previous returns the ID that comes before, unless id is the least.
func (id ID) Previous() (previous ID, ok bool) {
	if id.Seq == 0 {
		return ID{id.Millis - 1, math.MaxUint64}, id.Millis != 0
	}
	return ID{id.Millis, id.Seq - 1}, true
}

// Append appends the ID's text, such as 1700000000000-3.
func (id ID) Append(text []byte) []byte {
	return strconv.AppendUint(append(strconv.AppendUint(text, id.Millis, 10), '-'), id.Seq, 10)
}
