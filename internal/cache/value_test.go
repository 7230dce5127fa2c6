package cache

import (
	"bytes"
	"testing"
)

func TestEqualMindsOrderOnlyInAList(t *testing.T) {
	for _, c := range []struct {
		kind Type
		a, b string
		want bool
	}{
		{Set, "a b", "b a", true}, {Set, "a b", "a c", false}, {List, "a b", "a b", true}, {List, "a b", "b a", false},
		{Hash, "a 1 b 2", "b 2 a 1", true}, {SortedSet, "a 1 b 2", "b 1 a 2", false}, {Hash, "a 1", "a 1 b 2", false},
	} {
		a, b := Value{Type: c.kind, Fields: bytes.Fields([]byte(c.a))}, Value{Type: c.kind, Fields: bytes.Fields([]byte(c.b))}
		if a.Equal(b) != c.want || b.Equal(a) != c.want {
			t.Errorf("%v: want %t for %s and %s", c.kind, c.want, c.a, c.b)
		}
	}
}
