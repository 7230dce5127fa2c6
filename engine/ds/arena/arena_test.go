package arena

import "testing"

func TestFreedPagesServeOtherSizesAndGoBack(t *testing.T) {
	a := New()
	defer a.Close()
	const total = 8 << 20
	for _, size := range []int{24, 1000, 72, MaxSlot} {
		var blocks []Ref
		for range total / size {
			blocks = append(blocks, a.Alloc(size))
		}
		if a.Reserved() > total*9/8 {
			t.Fatalf("blocks of %d bytes: %d reserved for %d", size, a.Reserved(), total)
		}
		for _, block := range blocks {
			a.Free(block)
		}
	}
	a.Trim(1 << 20)
	if a.Reserved() > 2<<20 {
		t.Fatalf("%d bytes still reserved", a.Reserved())
	}
}
