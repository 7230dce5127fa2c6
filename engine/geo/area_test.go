package geo

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestACircleHoldsThePointsOnItsEdge(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	anywhere := func() Point {
		return Point{(2*random.Float64() - 1) * maxLongitude, (2*random.Float64() - 1) * maxLatitude}
	}
	for range 20_000 {
		center, far, share := anywhere(), anywhere(), math.Pow10(-random.IntN(7))
		p := Point{center.Longitude + share*(far.Longitude-center.Longitude), center.Latitude + share*(far.Latitude-center.Latitude)}
		radius := Distance(center, p)
		area := Area{Center: center, HalfWidth: radius, HalfHeight: radius}
		area.Cover(nil)
		if _, inside := area.Holds(p, true); !inside {
			t.Fatalf("%v is not within %v m of %v", p, radius, center)
		}
	}
}
