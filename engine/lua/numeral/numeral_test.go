package numeral

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestQuickPathsAgreeWithStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		n := float64(random.Int64N(int64(math.Pow10(random.IntN(16))))) / math.Pow10(random.IntN(7))
		for _, n := range []float64{n, -n, math.Nextafter(n, 1)} {
			text := strconv.FormatFloat(n, 'g', Precision, 64)
			if got := Format(n); got != text {
				t.Fatalf("%v is written as %s, not %s", n, got, text)
			}
			want, _ := strconv.ParseFloat(text, 64)
			if got, ok := Parse(text); !ok || got != want {
				t.Fatalf("%s is read as %v", text, got)
			}
		}
	}
}
