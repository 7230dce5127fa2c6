// Package precise computes powers and logarithms to the nearest float64, as the C library under Redis
// all but always does. Go's can be several units off in the last place, so that 8^(1/3) is less than 2.
package precise

import "math"

// Pow is math.Pow, rounded correctly.
func Pow(x, y float64) float64 {
	rough := math.Pow(x, y)
	isExact := y == 0 || y == 2 || y == 0.5 || math.Abs(x) == 1 ||
		y > 0 && x == math.Trunc(x) && y == math.Trunc(y) && math.Abs(rough) < 1<<53
	if isExact || isSpecial(rough) {
		return rough
	}
	return math.Copysign(exp(log(math.Abs(x)).mul(pair{y, 0})), rough)
}

// Exp is math.Exp, rounded correctly.
func Exp(x float64) float64 {
	const beyondRange = 750
	if math.Abs(x) < beyondRange {
		return exp(pair{x, 0})
	}
	return math.Exp(x)
}

// Log is math.Log, rounded correctly.
func Log(x float64) float64 {
	if x < 0 || isSpecial(x) {
		return math.Log(x)
	}
	return log(x).hi
}

// Log10 is math.Log10, rounded correctly.
func Log10(x float64) float64 {
	if x < 0 || isSpecial(x) {
		return math.Log10(x)
	}
	return log(x).div(ln10).hi
}

func isSpecial(x float64) bool { return x == 0 || math.IsInf(x, 0) || math.IsNaN(x) }

var (
	ln2  = pair{math.Ln2, math.Ln2 - 0x1.62e42fefa39efp-1}
	ln10 = pair{math.Ln10, math.Ln10 - 0x1.26bb1bbb55516p+1}
)

// The coefficients of two series: 1/n! for the exponential, and 1/(2n+1) for the inverse hyperbolic tangent.
var expSeries, atanhSeries = func() (e, a [17]pair) {
	factorial := 1.0
	for n := range e {
		factorial *= float64(max(n, 1))
		e[n], a[n] = pair{1, 0}.div(pair{factorial, 0}), pair{1, 0}.div(pair{float64(2*n + 1), 0})
	}
	return e, a
}()

// evaluate sums a series whose terms from the eighth on are too small to need more than a float64.
func evaluate(series *[17]pair, x pair) (sum pair) {
	const preciseTerms = 7
	for n := len(series) - 1; n >= preciseTerms; n-- {
		sum.hi = sum.hi*x.hi + series[n].hi
	}
	for n := preciseTerms - 1; n >= 0; n-- {
		sum = sum.mul(x).add(series[n])
	}
	return sum
}

func exp(x pair) float64 {
	k := math.Round(x.hi / math.Ln2)
	return math.Ldexp(evaluate(&expSeries, x.add(ln2.mul(pair{-k, 0}))).hi, int(k))
}

// log uses that log m is 2 atanh((m-1)/(m+1)), for an m near 1.
func log(x float64) pair {
	m, k := math.Frexp(x)
	if m < math.Sqrt2/2 {
		m, k = 2*m, k-1
	}
	s := pair{m - 1, 0}.div(sum(m, 1))
	return evaluate(&atanhSeries, s.mul(s)).mul(s.add(s)).add(ln2.mul(pair{float64(k), 0}))
}

// A pair is a double-double: the sum of a float64 and what that leaves out.
type pair struct{ hi, lo float64 }

func sum(a, b float64) pair {
	hi := a + b
	ofB := hi - a
	return pair{hi, (a - (hi - ofB)) + (b - ofB)}
}

func (a pair) add(b pair) pair {
	s := sum(a.hi, b.hi)
	return sum(s.hi, s.lo+a.lo+b.lo)
}

func (a pair) mul(b pair) pair {
	hi := float64(a.hi * b.hi) // the conversion keeps it from being fused with a later sum
	return sum(hi, math.FMA(a.hi, b.hi, -hi)+a.hi*b.lo+a.lo*b.hi)
}

func (a pair) div(b pair) pair {
	hi := a.hi / b.hi
	return sum(hi, a.add(b.mul(pair{-hi, 0})).hi/b.hi)
}
