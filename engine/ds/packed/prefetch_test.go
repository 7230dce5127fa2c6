package packed

import (
	"strconv"
	"testing"
)

func TestClosingASegmentEndsTheForecast(t *testing.T) {
	arena, table := newTestTable(t)
	keys := make([][]byte, 20_000)
	for i := range keys {
		keys[i] = []byte(strconv.Itoa(i))
		table.Insert(keys[i], Shape{}, 0)
	}
	table.Expect(keys[0])
	table.Prefetch()
	if !table.Find(keys[0]).Exists() || table.foreseen(keys[0]) == 0 {
		t.Fatal("the key was not foreseen twice")
	}
	for i := 0; arena.forecast.count > 0; i++ {
		table.Insert([]byte("more"+strconv.Itoa(i)), Shape{}, 0)
	}
	if table.foreseen(keys[0]) != 0 {
		t.Error("the last key is still foreseen, in what may be freed memory")
	}
}
