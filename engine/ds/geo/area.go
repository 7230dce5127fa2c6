package geo

import (
	"math"
	"slices"
)

const (
	earthRadius      = 6372797.560856 // metres
	halfEquator      = 20037726.37
	radiansPerDegree = math.Pi / 180
)

func radians(degrees float64) float64 { return degrees * radiansPerDegree }

func northSouthDistance(a, b Point) float64 {
	return earthRadius * math.Abs(radians(b.Latitude)-radians(a.Latitude))
}

// Distance is the way between two points on a sphere, in metres.
func Distance(a, b Point) float64 {
	v := math.Sin((radians(b.Longitude) - radians(a.Longitude)) / 2)
	if v == 0 {
		return northSouthDistance(a, b)
	}
	from, to := radians(a.Latitude), radians(b.Latitude)
	u, cosFrom := math.Sin((to-from)/2), math.Cos(from)
	cosTo := cosFrom
	if to != from {
		cosTo = math.Cos(to)
	}
	return 2 * earthRadius * math.Asin(math.Sqrt(min(1, u*u+cosFrom*cosTo*v*v)))
}

// Area is a circle or a box.
type Area struct {
	Center Point
	Box    bool
	// In metres. A circle's are both its radius.
	HalfWidth, HalfHeight float64

	cosine float64 // of the center's latitude, once Cover has run
}

// Holds reports whether a point is in the area. If it is and the caller wants that measured, it also says how far from the center.
func (a *Area) Holds(p Point, measured bool) (distance float64, inside bool) {
	switch {
	case !a.Box && a.isPlainlyOutside(p):
		return 0, false
	case !a.Box:
		distance = Distance(a.Center, p)
		return distance, distance <= a.HalfWidth
	case northSouthDistance(p, a.Center) > a.HalfHeight || !a.isWideEnough(p):
		return 0, false
	case measured:
		distance = Distance(a.Center, p)
	}
	return distance, true
}

// slack is well above any rounding, in metres.
const slack = 1

func leastSine(x float64) float64 { return max(0, x-x*x*x*(1.0/6)) }

// anglesTo returns how far a point is from the center in latitude and in longitude, in radians.
func (a *Area) anglesTo(p Point) (north, east float64) {
	return math.Abs(radians(p.Latitude - a.Center.Latitude)), math.Abs(radians(p.Longitude - a.Center.Longitude))
}

// isWideEnough reports whether a box reaches a point's longitude at that point's latitude. The distance lies
// between the chord and the way along the parallel, so only a point near the edge needs trigonometry.
func (a *Area) isWideEnough(p Point) bool {
	switch north, east := a.anglesTo(p); {
	case earthRadius*(a.cosine+north)*east < a.HalfWidth-slack:
		return true
	case 2*earthRadius*(a.cosine-north)*leastSine(east/2) > a.HalfWidth+slack:
		return false
	}
	return Distance(p, Point{a.Center.Longitude, p.Latitude}) <= a.HalfWidth
}

// isPlainlyOutside rules most points out of a circle without trigonometry: it is Distance with a
// lower bound for each sine and cosine.
func (a *Area) isPlainlyOutside(p Point) bool {
	north, east := a.anglesTo(p)
	u, v, reach := leastSine(north/2), leastSine(east/2), (a.HalfWidth+slack)*(0.5/earthRadius)
	return u*u+a.cosine*max(0, a.cosine-north)*v*v > reach*reach
}

// Span is the scores from Low up to, but not including, High.
type Span struct{ Low, High float64 }

// Cover appends up to nine spans that hold the whole area: the center's cell, then those around it
// in the order in which Redis searches them, since an unsorted reply shows it.
func (a *Area) Cover(spans []Span) []Span {
	a.cosine = math.Cos(radians(a.Center.Latitude))
	southWest, northEast := a.bounds()
	middle := cellOf(a.Center, a.depth(), maxLatitude)
	_, north := middle.moved(0, 1).corners()
	south, _ := middle.moved(0, -1).corners()
	_, east := middle.moved(1, 0).corners()
	west, _ := middle.moved(-1, 0).corners()
	if middle.depth > 1 && (north.Latitude < northEast.Latitude || south.Latitude > southWest.Latitude ||
		east.Longitude < northEast.Longitude || west.Longitude > southWest.Longitude) {
		middle = cellOf(a.Center, middle.depth-1, maxLatitude)
	}
	low, high := middle.corners()
	for _, step := range [...]struct{ east, north int }{{0, 0}, {0, 1}, {0, -1}, {1, 0}, {-1, 0}, {1, 1}, {-1, 1}, {1, -1}, {-1, -1}} {
		needless := step.north < 0 && low.Latitude < southWest.Latitude || step.north > 0 && high.Latitude > northEast.Latitude ||
			step.east < 0 && low.Longitude < southWest.Longitude || step.east > 0 && high.Longitude > northEast.Longitude
		if needless && middle.depth >= 2 {
			continue
		}
		bits, shift := middle.moved(step.east, step.north).bits(), 2*(fullDepth-middle.depth)
		if span := (Span{float64(bits << shift), float64((bits + 1) << shift)}); !slices.Contains(spans, span) {
			spans = append(spans, span)
		}
	}
	return spans
}

// moved wraps around the edges of the grid.
func (c cell) moved(east, north int) cell {
	mask := uint32(1)<<c.depth - 1
	if east != 0 {
		c.column = (c.column + uint32(east)) & mask
	}
	if north != 0 {
		c.row = (c.row + uint32(north)) & mask
	}
	return c
}

func (a *Area) bounds() (southWest, northEast Point) {
	height := a.HalfHeight / earthRadius / radiansPerDegree
	// The edge nearer to a pole spans more degrees.
	width := a.HalfWidth / earthRadius / math.Cos(radians(math.Abs(a.Center.Latitude)+height)) / radiansPerDegree
	return Point{a.Center.Longitude - width, a.Center.Latitude - height}, Point{a.Center.Longitude + width, a.Center.Latitude + height}
}

// depth picks a grid whose cells are a little larger than the area's reach.
func (a *Area) depth() int {
	reach := a.HalfWidth
	if a.Box {
		reach = math.Hypot(a.HalfWidth, a.HalfHeight)
	}
	if reach == 0 {
		return fullDepth
	}
	depth := -1
	for ; reach < halfEquator; reach *= 2 {
		depth++
	}
	for _, latitude := range [...]float64{66, 80} { // cells narrow towards the poles
		if math.Abs(a.Center.Latitude) > latitude {
			depth--
		}
	}
	return min(max(depth, 1), fullDepth)
}
