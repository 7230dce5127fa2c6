package arena

import "testing"

type holder struct {
	warnings int
	onFree   func()
}

func (b *holder) WillWrite([]byte) { b.warnings++ }
func (b *holder) OnFree()          { b.onFree() }

func TestAFreedBlockLastsUntilItsLastUnpin(t *testing.T) {
	a := New()
	defer a.Close()
	block := a.Alloc(2 * MinPinned)
	var holders [3]holder
	for i := range holders {
		b := &holders[i]
		b.onFree = func() { a.Unpin(block, b) }
		a.Pin(block, b)
	}
	last := &holders[1]
	last.onFree = func() {}
	a.WillWrite(block, a.Bytes(block)[:1])
	for i, b := range holders {
		if b.warnings != 1 {
			t.Errorf("holder %d had %d warnings", i, b.warnings)
		}
	}
	a.Free(block)
	if a.Used() == 0 {
		t.Fatal("the block went while it was pinned")
	}
	a.Unpin(block, last)
	if a.Used() != 0 {
		t.Errorf("%d bytes are still used", a.Used())
	}
}
