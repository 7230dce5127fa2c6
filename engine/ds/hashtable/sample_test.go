package hashtable

import (
	"strconv"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
)

func TestEvictionDoesNotSpreadATableOut(t *testing.T) {
	const segments, keys = 32, 32 * 790
	mem := arena.New()
	defer mem.Close()
	table := New(mem)
	var sample []Entry
	var key []byte
	for i := range 15 * keys {
		key = strconv.AppendInt(key[:0], int64(i), 10)
		table.Insert(key, Shape{}, 0)
		if table.Len() > keys {
			sample = table.Sample(sample[:0], Any)
			table.Remove(sample[i%len(sample)])
		}
	}
	t.Logf("%d segments", len(table.segments))
	if len(table.segments) > segments*3/2 {
		t.Errorf("%d keys took %d segments", keys, len(table.segments))
	}
}
