package hll

import (
	"math"
	"sync"
)

// A harmonicSum is all that the estimate needs of registers up to sumScale: the number that are empty, above
// the exact sum of 2^-value over the others. Sums add up as integers.
type harmonicSum uint64

const (
	sumScale             = maxSparseValue
	oneEmpty harmonicSum = 1 << 48
)

func termOf(value uint8) harmonicSum {
	if value == 0 {
		return oneEmpty
	}
	return 1 << sumScale >> value
}

// pairCount covers two registers side by side, of which the second has no top bit.
const pairCount = 1 << (2*registerBits - 1)

var pairSums = sync.OnceValue(func() *[pairCount]harmonicSum {
	var pairs [pairCount]harmonicSum
	for pair := range pairs {
		pairs[pair] = termOf(uint8(pair&registerMask)) + termOf(uint8(pair>>registerBits))
	}
	return &pairs
})

// A histogram counts the registers of each value.
type histogram [registerMask + 1]int32

// estimate is Ertl's improved estimator, as in Redis. Each register is in one of its arguments.
func estimate(small harmonicSum, rest *histogram) int64 {
	const m = float64(registerCount)
	z := m * tau(1-float64(rest[rankBits+1])/m)
	for rank := rankBits; rank > 0; rank-- {
		z = (z + float64(rest[rank])) / 2
	}
	z += float64(small%oneEmpty) / (1 << sumScale)
	z += m * sigma(float64(int32(small/oneEmpty)+rest[0])/m)
	if estimate := math.Round(m * m / (2 * math.Ln2) / z); estimate < math.MaxInt64 {
		return int64(estimate)
	}
	return math.MaxInt64 // only forged registers get here
}

// sigma corrects for the share of registers that are empty.
func sigma(x float64) float64 {
	if x == 1 {
		return math.Inf(1)
	}
	sum := x
	for weight, before := 1.0, -1.0; sum != before; weight *= 2 {
		x *= x
		before, sum = sum, sum+x*weight
	}
	return sum
}

// tau corrects for saturated registers; x is the share of the others.
func tau(x float64) float64 {
	if x == 0 || x == 1 {
		return 0
	}
	sum := 1 - x
	for weight, before := 0.5, -1.0; sum != before; weight /= 2 {
		x = math.Sqrt(x)
		before, sum = sum, sum-(1-x)*(1-x)*weight
	}
	return sum / 3
}
