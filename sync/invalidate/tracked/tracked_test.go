package tracked

import (
	"slices"
	"testing"
)

func TestTrackedReads(t *testing.T) {
	var table Reads
	a, b, c := Read{1, "user:Ann"}, Read{2, "user:ANN"}, Read{1, "user:bob"}
	limit := 3 * a.size()
	if !table.Add(7, a, 10, limit) || !table.Add(7, b, 20, limit) || !table.Add(8, c, 20, limit) {
		t.Fatal("a read within the limit was refused")
	}
	if table.Add(9, Read{3, "user:eve"}, 20, limit) {
		t.Error("a read past the limit was taken")
	}
	if !table.Add(7, a, 30, limit) {
		t.Error("a read that is held already needs no room")
	}
	expect := func(got []Read, want ...Read) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	expect(table.TakeEnded(10), a) // the first reply may be the one that the client holds
	expect(table.TakeRows([]uint64{7, 9}), b)
	expect(table.TakeRows([]uint64{7}))
	expect(table.TakeEnded(20), c)
	if table.bytes != 0 || len(table.byRow) != 0 {
		t.Errorf("%d bytes and %d rows are left", table.bytes, len(table.byRow))
	}
}
