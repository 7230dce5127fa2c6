package memory

import "testing"

func TestAFullHeapLeavesRoomToFinishASmallWrite(t *testing.T) {
	b := New(1) // as after CONFIG SET maxmemory 1
	b.change(func() { b.heap.code, b.heap.steady, b.heap.latest = 26<<20, 15<<20, 15<<20 })
	if room := b.DataRoom(); room > 0 {
		t.Errorf("new writes have %d bytes of room", room)
	}
	if ceiling := b.DataCeiling(); ceiling < 1<<20 || ceiling > b.margin() {
		t.Errorf("a script's writes have %d bytes, want from 1 MB to the margin of %d", ceiling, b.margin())
	}
}
