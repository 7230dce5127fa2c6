package geo

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestAnAreaEndsAtItsEdge(t *testing.T) {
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

		width := Distance(p, Point{center.Longitude, p.Latitude})
		for _, scale := range []float64{0.5, 0.99, 1, 1.01, 2} {
			box := Area{Center: center, Box: true, HalfWidth: scale * width, HalfHeight: halfEquator}
			box.Cover(nil)
			if _, inside := box.Holds(p, false); inside != (box.HalfWidth >= width) {
				t.Fatalf("%v is %v m to the side of %v, and inside %v m is %t", p, width, center, box.HalfWidth, inside)
			}
		}
	}
}
