package packed

import "testing"

type borrower struct {
	warnings int
	inherit  func()
}

func (b *borrower) WillWrite([]byte) { b.warnings++ }
func (b *borrower) Inherit()         { b.inherit() }

func TestAFreedBlockLastsUntilItsLastBorrowerReturnsIt(t *testing.T) {
	a := NewArena()
	defer a.Close()
	block := a.Alloc(2 * LeastLent)
	var borrowers [3]borrower
	for i := range borrowers {
		b := &borrowers[i]
		b.inherit = func() { a.Return(block, b) }
		a.Lend(block, b)
	}
	keeper := &borrowers[1]
	keeper.inherit = func() {}
	a.WillWrite(block, a.Bytes(block)[:1])
	for i, b := range borrowers {
		if b.warnings != 1 {
			t.Errorf("borrower %d had %d warnings", i, b.warnings)
		}
	}
	if a.Free(block); a.Used() == 0 {
		t.Fatal("the block went while it was lent")
	}
	if a.Return(block, keeper); a.Used() != 0 {
		t.Errorf("%d bytes are still used", a.Used())
	}
}
