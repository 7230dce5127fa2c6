package resp

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestFloatsReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	numbers := []float64{math.MaxFloat64, math.SmallestNonzeroFloat64, 0x1p-1022, 1e23, 0.00001, 0.000001}
	for range 20_000 {
		numbers = append(numbers, math.Float64frombits(random.Uint64()), float64(random.IntN(1000))*math.Pow10(random.IntN(60)-30))
	}
	for _, f := range numbers {
		text := string(AppendFloat(nil, f))
		if back, err := strconv.ParseFloat(text, 64); !math.IsNaN(f) && (err != nil || back != f) {
			t.Fatalf("%v was printed as %s", f, text)
		}
	}
}
