package value

import (
	"math"
	"math/bits"
	"slices"
)

// SortByScore is slices.SortFunc for an order that goes first by a score. It sorts plain integers, each
// the leading bits of a score above an index, which is several times quicker. Only ties are left to compare.
func SortByScore[T any](items []T, score func(T) float64, compare func(a, b T) int) {
	const few = 12
	if len(items) <= few {
		slices.SortFunc(items, compare)
		return
	}
	keys := slices.Grow(make([]uint64, 0, 128), len(items))[:len(items)]
	for i := range items {
		keys[i] = orderedBits(score(items[i]))
	}
	indexes := uint64(1)<<bits.Len(uint(len(items))) - 1
	least := slices.Min(keys)
	unused := bits.LeadingZeros64(slices.Max(keys) - least)
	for i, key := range keys {
		keys[i] = (key-least)<<unused&^indexes | uint64(i)
	}
	if !slices.IsSorted(keys) {
		slices.Sort(keys)
		unsorted := slices.Clone(items)
		for i, key := range keys {
			items[i] = unsorted[key&indexes]
		}
	}
	for start, end := 0, 1; start < len(keys); start, end = end, end+1 {
		for end < len(keys) && keys[end]^keys[start] <= indexes {
			end++
		}
		if end-start > 1 {
			slices.SortFunc(items[start:end], compare)
		}
	}
}

// orderedBits maps numbers to integers in the same order. Both zeros get the same.
func orderedBits(f float64) uint64 {
	if f < 0 {
		return ^math.Float64bits(f)
	}
	return math.Float64bits(f) | 1<<63
}

func SortScored(members []Scored) {
	SortByScore(members, func(s Scored) float64 { return s.Score }, CompareScored)
}
