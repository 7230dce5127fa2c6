package cmd

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestLongDoublesAreSpelledExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 3000 {
		mantissa := []uint64{random.Uint64(), random.Uint64() << 44, 1<<64 - 1, 0}[random.IntN(4)] // ties and carries too
		f := new(big.Float).SetUint64(mantissa)
		f.SetMantExp(f, 2-random.IntN(70))
		if random.IntN(2) == 0 {
			f.Neg(f)
		}
		if want, got := f.Text('f', 17), string(spellLongDouble(f)); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func TestShortDecimalsAreReadExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	texts := []string{"1.", ".5", "-0.0", "0.999999999999999999", "-9223372036854775807.5"}
	for range 3000 {
		whole := random.Int64() >> random.IntN(64) * int64(1-2*random.IntN(2))
		texts = append(texts, fmt.Sprintf("%d.%0*d", whole, random.IntN(6), random.Uint64()>>random.IntN(64)))
	}
	for _, text := range texts {
		want, _, err := big.ParseFloat(text, 10, longDoubleBits, big.ToNearestEven)
		got, ok := ParseLongDouble([]byte(text))
		if err != nil || !ok || got.Cmp(want) != 0 || got.Signbit() != want.Signbit() {
			t.Fatalf("%s was read as %v, want %v (%v)", text, got, want, err)
		}
	}
}
