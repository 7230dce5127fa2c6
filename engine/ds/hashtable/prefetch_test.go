package hashtable

import (
	"strconv"
	"testing"
)

func TestClosingASegmentEmptiesThePrefetchQueue(t *testing.T) {
	_, table := newTestTable(t)
	keys := make([][]byte, 20_000)
	for i := range keys {
		keys[i] = []byte(strconv.Itoa(i))
		table.Insert(keys[i], Shape{}, 0)
	}
	table.AddPrefetch(keys[0])
	table.Prefetch()
	if !table.Find(keys[0]).Exists() || table.prefetched(keys[0]) == 0 {
		t.Fatal("the key was not prefetched twice")
	}
	for i := 0; table.queue.count > 0; i++ {
		table.Insert([]byte("more"+strconv.Itoa(i)), Shape{}, 0)
	}
	if table.prefetched(keys[0]) != 0 {
		t.Error("the last key is still prefetched, in what may be freed memory")
	}
}
