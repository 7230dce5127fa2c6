package engine

import (
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestLongDoublesAreSpelledExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 3000 {
		mantissa := []uint64{random.Uint64(), random.Uint64() << 44, 1<<64 - 1, 0}[random.IntN(4)] // ties and carries too
		f := new(big.Float).SetUint64(mantissa)
		if f.SetMantExp(f, 2-random.IntN(70)); random.IntN(2) == 0 {
			f.Neg(f)
		}
		if want, got := f.Text('f', 17), string(spellLongDouble(f)); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
