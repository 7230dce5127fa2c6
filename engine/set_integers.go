package engine

import (
	"encoding/binary"
	"math"
	"sort"
)

// sortedInts is distinct integers in order, each in as many bytes as the widest needs.
type sortedInts struct {
	bytes []byte
	width int
}

func intWidth(n int64) int {
	switch {
	case math.MinInt16 <= n && n <= math.MaxInt16:
		return 2
	case math.MinInt32 <= n && n <= math.MaxInt32:
		return 4
	}
	return 8
}

func (s sortedInts) len() int { return len(s.bytes) / s.width }

func (s sortedInts) at(i int) int64 {
	switch s.width {
	case 2:
		return int64(int16(binary.LittleEndian.Uint16(s.bytes[2*i:])))
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(s.bytes[4*i:])))
	}
	return int64(binary.LittleEndian.Uint64(s.bytes[8*i:]))
}

func (s sortedInts) put(i int, n int64) {
	var wide [8]byte
	binary.LittleEndian.PutUint64(wide[:], uint64(n))
	copy(s.bytes[i*s.width:], wide[:s.width])
}

// search returns where a number is, or belongs.
func (s sortedInts) search(n int64) (i int, found bool) {
	count := s.len()
	i = sort.Search(count, func(i int) bool { return s.at(i) >= n })
	return i, i < count && s.at(i) == n
}
