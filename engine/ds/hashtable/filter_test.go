package hashtable

import (
	"strconv"
	"testing"
)

func TestFilterByPartsTheKeysThatAnotherTableHas(t *testing.T) {
	const keys = 9000
	mem, all := newTestTable(t)
	thirds := New(mem)
	for n := range keys {
		all.Insert([]byte(strconv.Itoa(n)), Shape{}, 0)
		thirds.Insert([]byte(strconv.Itoa(3*n)), Shape{}, 0)
	}
	for has, want := range map[bool]int{true: keys / 3, false: keys - keys/3} {
		seen := 0
		all.FilterBy(thirds, has, func(key []byte) bool {
			if n, _ := strconv.Atoi(string(key)); (n%3 == 0) != has {
				t.Fatalf("%d is among the keys for which has is %v", n, has)
			}
			seen++
			return true
		})
		if seen != want {
			t.Errorf("has is %v for %d keys, want %d", has, seen, want)
		}
	}
}
