package precise

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestWholePowersAreTheNearest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 1000 {
		x, n := random.NormFloat64()*3, 3+random.IntN(60)
		exact := big.NewFloat(1).SetPrec(4000)
		for range n {
			exact.Mul(exact, big.NewFloat(x))
		}
		if want, _ := exact.Float64(); Pow(x, float64(n)) != want {
			t.Errorf("%v^%d is %v, want %v", x, n, Pow(x, float64(n)), want)
		}
	}
}

func TestEdgesAreGos(t *testing.T) {
	near := func(a, b float64) bool {
		return math.IsNaN(a) && math.IsNaN(b) || math.Signbit(a) == math.Signbit(b) && (a == b || math.Abs(a/b-1) < 1e-12)
	}
	edges := []float64{0, 1e-300, 0.5, 1, 2, 3, 700, 1e300, math.MaxFloat64, math.Inf(1), math.NaN()}
	for _, x := range edges {
		edges = append(edges, -x)
	}
	for _, x := range edges {
		if !near(Exp(x), math.Exp(x)) || !near(Log(x), math.Log(x)) {
			t.Errorf("of %v: exp %v, log %v", x, Exp(x), Log(x))
		}
		for _, y := range edges {
			if !near(Pow(x, y), math.Pow(x, y)) {
				t.Errorf("%v^%v is %v", x, y, Pow(x, y))
			}
		}
	}
}
