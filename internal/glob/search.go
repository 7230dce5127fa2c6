package glob

import (
	"bytes"
	"math/bits"
)

// index returns where a part first matches, or -1.
func index(text, part []byte, width int, plain bool) int {
	if plain {
		return bytes.Index(text, part)
	}
	// Most places fail at once. If many do not, the bit-parallel search is worth its tables.
	budget := 1024 * len(part)
	for at := range len(text) - width + 1 {
		left, _, ok := matchStart(part, text[at:])
		if ok {
			return at
		}
		budget -= len(part) - len(left)
		if budget < 0 {
			return shiftOr(text, part, width, at+1)
		}
	}
	return -1
}

// candidates has a bit for each of a window's places.
type candidates [512]uint64

// shiftOr is index from a given place on, by the Shift-Or algorithm. It tests a window of places against 64 items at a time.
func shiftOr(text, part []byte, width, from int) int {
	var failed candidates
	for last := len(text) - width; from <= last; from += 64 * len(failed) {
		places := min(64*len(failed), last-from+1)
		clear(failed[:])
		for rest, offset := part, from; len(rest) > 0; offset += 64 {
			rest = failed.test(places, rest, text[offset:])
		}
		for i, word := range failed {
			if place := 64*i + bits.TrailingZeros64(^word); ^word != 0 && place < places {
				return from + place
			}
		}
	}
	return -1
}

// test marks the places in the text where the first 64 items do not match, and returns the other items.
func (failed *candidates) test(places int, items, text []byte) (rest []byte) {
	var refuses [256]uint64
	count := 0
	for size := 0; count < 64 && len(items) > 0; count, items = count+1, items[size:] {
		for c := range refuses {
			var ok bool
			size, ok = matchOne(items, byte(c))
			if !ok {
				refuses[c] |= 1 << count
			}
		}
	}
	// Bit n of state is set if the n+1 bytes up to here do not match the first n+1 items.
	var state uint64
	for i, c := range text[:places+count-1] {
		state = state<<1 | refuses[c]
		if place := i - (count - 1); place >= 0 {
			failed[place/64] |= (state >> (count - 1) & 1) << (place % 64)
		}
	}
	return items
}
