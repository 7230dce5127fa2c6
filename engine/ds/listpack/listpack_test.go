package listpack

import (
	"bytes"
	"slices"
	"testing"
)

func TestListHoldsElementsOfAnyLength(t *testing.T) {
	var list List
	var want [][]byte
	for _, size := range []int{0, 1, 127, 128, 129, 255, 256, 16383, 16384, 1 << 21} {
		element, before := bytes.Repeat([]byte{0xff}, size), len(list)
		list, want = list.Append(element), append(want, element)
		if len(list)-before != ElementSize(element) {
			t.Fatalf("%d bytes took %d, ElementSize says %d", size, len(list)-before, ElementSize(element))
		}
	}
	if !slices.EqualFunc(slices.Collect(list.All()), want, bytes.Equal) || list.Len() != len(want) {
		t.Fatal("elements differ")
	}
}
