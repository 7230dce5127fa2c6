package engine

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"
)

// sortedInts is distinct integers in order, each in as many bytes as the widest needs.
type sortedInts struct {
	bytes []byte
	width int
}

func intWidth(n int64) int {
	return [...]int{2, 2, 3, 4, 6, 6, 8, 8}[bits.Len64(uint64(n^n>>63))/8]
}

func (s sortedInts) len() int { return len(s.bytes) / s.width }

func (s sortedInts) at(i int) int64 {
	switch b := s.bytes[i*s.width:]; s.width {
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

func (s sortedInts) put(i int, n int64) {
	var wide [8]byte
	binary.LittleEndian.PutUint64(wide[:], uint64(n))
	copy(s.bytes[i*s.width:], wide[:s.width])
}

// search returns where a number is, or belongs.
func (s sortedInts) search(n int64) (i int, found bool) {
	for high := s.len(); i < high; {
		middle := (i + high) / 2
		switch there := s.at(middle); {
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

func (s sortedInts) appendTo(numbers []int64) []int64 {
	for i := range s.len() {
		numbers = append(numbers, s.at(i))
	}
	return numbers
}

// filter keeps those of some sorted numbers that s has or, if has is false, lacks.
func (s sortedInts) filter(numbers []int64, has bool) []int64 {
	kept, i, count, there := numbers[:0], 0, s.len(), s.at(0)
	for _, n := range numbers {
		for there < n && i+1 < count {
			i++
			there = s.at(i)
		}
		if (there == n) == has {
			kept = append(kept, n)
		}
	}
	return kept
}

func (l *limits) packsIntegers(count int) bool { return count <= min(l.setIntegers, maxPackedBytes/8) }

func (s *setValue) addInteger(n int64) (fits bool) {
	if !s.db.engine.limits.packsIntegers(s.len() + 1) {
		return false
	}
	width := intWidth(n)
	if s.value == nil {
		s.splice(0, 0, 1+width)[0] = byte(width)
		s.integers().put(0, n)
		return true
	}
	if width > s.integers().width {
		s.widen(width)
	}
	integers := s.integers()
	i, _ := integers.search(n)
	s.splice(1+i*integers.width, 0, integers.width)
	s.integers().put(i, n)
	return true
}

func (s *setValue) widen(width int) {
	count, old := s.len(), s.integers().width
	s.splice(len(s.value), 0, count*(width-old))
	narrow := s.integers()
	s.value[0] = byte(width)
	for i := count - 1; i >= 0; i-- {
		s.integers().put(i, narrow.at(i))
	}
}

// fill gives an empty temporary set distinct numbers in order.
func (s *setValue) fill(numbers []int64) {
	if len(numbers) == 0 {
		return
	}
	if !s.db.engine.limits.packsIntegers(len(numbers)) {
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

// Sets of integers alone are combined as numbers, which spares spelling each out and searching for it.
func allIntegers(operands setOperands) bool {
	return !slices.ContainsFunc(operands, func(s setOperand) bool { return !s.isIntegers() })
}

const usualIntegers = 128

// filterIntegers appends the first set's numbers that all others have or, if has is false, lack.
func filterIntegers(numbers []int64, operands setOperands, has bool) []int64 {
	numbers = operands[0].integers().appendTo(numbers)
	for i := 1; i < len(operands); i++ {
		numbers = operands[i].integers().filter(numbers, has)
	}
	return numbers
}

func uniteIntegers(numbers []int64, operands setOperands) []int64 {
	distinct := 0
	for i := range operands {
		// Dropping repeats now and then keeps the memory in proportion to the result.
		if numbers = operands[i].integers().appendTo(numbers); len(numbers) > 2*(distinct+usualIntegers) || i == len(operands)-1 {
			slices.Sort(numbers)
			numbers = slices.Compact(numbers)
			distinct = len(numbers)
		}
	}
	return numbers
}
