package value

import (
	"encoding/binary"
	"math/bits"
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
)

// IntSet is distinct integers in order, each in as many bytes as the widest needs.
type IntSet struct {
	bytes []byte
	Width int
}

func intWidth(n int64) int {
	return [...]int{2, 2, 3, 4, 6, 6, 8, 8}[bits.Len64(uint64(n^n>>63))/8]
}

func (s IntSet) Len() int { return len(s.bytes) / s.Width }

func (s IntSet) At(i int) int64 {
	switch b := s.bytes[i*s.Width:]; s.Width {
	case 2:
		return int64(int16(binary.LittleEndian.Uint16(b)))
	case 3:
		return int64(int8(b[2]))<<16 | int64(binary.LittleEndian.Uint16(b))
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(b)))
	case 6:
		return int64(int16(binary.LittleEndian.Uint16(b[4:])))<<32 | int64(binary.LittleEndian.Uint32(b))
	default:
		return int64(binary.LittleEndian.Uint64(b))
	}
}

func (s IntSet) put(i int, n int64) {
	var wide [8]byte
	binary.LittleEndian.PutUint64(wide[:], uint64(n))
	copy(s.bytes[i*s.Width:], wide[:s.Width])
}

// search returns where a number is, or belongs.
func (s IntSet) search(n int64) (i int, found bool) {
	for high := s.Len(); i < high; {
		middle := (i + high) / 2
		switch there := s.At(middle); {
		case there == n:
			return middle, true
		case there < n:
			i = middle + 1
		default:
			high = middle
		}
	}
	return i, false
}

func (s IntSet) appendTo(numbers []int64) []int64 {
	for i := range s.Len() {
		numbers = append(numbers, s.At(i))
	}
	return numbers
}

// filter keeps those of some sorted numbers that s has or, if has is false, lacks.
func (s IntSet) filter(numbers []int64, has bool) []int64 {
	kept, i, count, there := numbers[:0], 0, s.Len(), s.At(0)
	for _, n := range numbers {
		for there < n && i+1 < count {
			i++
			there = s.At(i)
		}
		if (there == n) == has {
			kept = append(kept, n)
		}
	}
	return kept
}

func packsIntegers(l *keyspace.Limits, count int) bool {
	return count <= min(l.SetIntegers, maxPackedBytes/8)
}

func (s *Set) addInteger(n int64) (fits bool) {
	if !packsIntegers(&s.db.Keyspace.Limits, s.Len()+1) {
		return false
	}
	width := intWidth(n)
	if s.value == nil {
		s.splice(0, 0, 1+width)[0] = byte(width)
		s.integers().put(0, n)
		return true
	}
	if width > s.integers().Width {
		s.widen(width)
	}
	integers := s.integers()
	i, _ := integers.search(n)
	s.splice(1+i*integers.Width, 0, integers.Width)
	s.integers().put(i, n)
	return true
}

func (s *Set) widen(width int) {
	count, old := s.Len(), s.integers().Width
	s.splice(len(s.value), 0, count*(width-old))
	narrow := s.integers()
	s.value[0] = byte(width)
	for i := count - 1; i >= 0; i-- {
		s.integers().put(i, narrow.At(i))
	}
}

// fill gives an empty temporary set distinct numbers in order.
func (s *Set) fill(numbers []int64) {
	if len(numbers) == 0 {
		return
	}
	if !packsIntegers(&s.db.Keyspace.Limits, len(numbers)) {
		var scratch [20]byte
		s.unpackFor(len(numbers))
		for _, n := range numbers {
			s.insert(strconv.AppendInt(scratch[:0], n, 10))
		}
		return
	}
	width := max(intWidth(numbers[0]), intWidth(numbers[len(numbers)-1]))
	s.splice(0, 0, 1+width*len(numbers))[0] = byte(width)
	integers := s.integers()
	for i, n := range numbers {
		integers.put(i, n)
	}
}
