package keeper

import (
	"slices"
	"testing"
)

func TestTrackedReads(t *testing.T) {
	var table trackedReads
	a, b, c := trackedRead{1, "user:Ann"}, trackedRead{2, "user:ANN"}, trackedRead{1, "user:bob"}
	limit := 3 * a.size()
	if !table.add(7, a, 10, limit) || !table.add(7, b, 20, limit) || !table.add(8, c, 20, limit) {
		t.Fatal("a read within the limit was refused")
	}
	if table.add(9, trackedRead{3, "user:eve"}, 20, limit) {
		t.Error("a read past the limit was taken")
	}
	if !table.add(7, a, 30, limit) {
		t.Error("a read that is held already needs no room")
	}
	expect := func(got []trackedRead, want ...trackedRead) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	expect(table.takeEnded(10), a) // the first reply may be the one that the client holds
	expect(table.takeRows([]uint64{7, 9}), b)
	expect(table.takeRows([]uint64{7}))
	expect(table.takeEnded(20), c)
	if table.bytes != 0 || len(table.byRow) != 0 {
		t.Errorf("%d bytes and %d rows are left", table.bytes, len(table.byRow))
	}
}
