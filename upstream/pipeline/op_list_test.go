package pipeline

import (
	"slices"
	"testing"
)

func TestAListThatWasLongKeepsLittleRoom(t *testing.T) {
	var l opList
	for _, count := range []int{3, 1000, 200, 5000, 1} {
		for i := range count {
			l.add().Slot = i + 1
		}
		for i, o := range l.ops {
			if o.Slot != i+1 {
				t.Fatalf("op %d of %d has slot %d", i, count, o.Slot)
			}
		}
		l.reset()
		if room := l.ops[:cap(l.ops)]; len(room) > 3*shortOps || slices.ContainsFunc(room, func(o Op) bool { return o.Slot != 0 }) {
			t.Errorf("after %d ops it has room for %d, or keeps one", count, len(room))
		}
	}
}
