package value

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestSortByScoreAgreesWithAPlainSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	odd := []float64{math.Inf(-1), math.Inf(1), 0, math.Copysign(0, -1), 1, math.Nextafter(1, 2), -1, math.Nextafter(-1, 0)}
	for _, score := range []func() float64{random.NormFloat64, func() float64 { return odd[random.IntN(len(odd))] }, func() float64 { return 7 }} {
		for _, n := range []int{13, 64, 1000} {
			members := make([]Scored, n)
			for i, name := range random.Perm(n) {
				members[i] = Scored{[]byte(strconv.Itoa(name)), score()}
			}
			SortScored(members)
			if !slices.IsSortedFunc(members, CompareScored) || len(slices.CompactFunc(members, func(a, b Scored) bool { return CompareScored(a, b) == 0 })) != n {
				t.Fatalf("%d members come out as %v", n, members)
			}
		}
	}
}
