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

func TestLog10IsTheNearest(t *testing.T) {
	want := map[float64]float64{3: 0.47712125471966243730, 5: 0.69897000433601880479, 9: 0.95424250943932487459, 11: 1.04139268515822504075}
	for n := -307; n <= 308; n++ {
		want[math.Pow10(n)] = float64(n)
	}
	for x, nearest := range want {
		if Log10(x) != nearest {
			t.Errorf("of %v: %v, want %v", x, Log10(x), nearest)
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
		if !near(Exp(x), math.Exp(x)) || !near(Log(x), math.Log(x)) || !near(Log10(x), math.Log10(x)) {
			t.Errorf("of %v: exp %v, log %v, log10 %v", x, Exp(x), Log(x), Log10(x))
		}
		for _, y := range edges {
			if !near(Pow(x, y), math.Pow(x, y)) {
				t.Errorf("%v^%v is %v", x, y, Pow(x, y))
			}
		}
	}
}
