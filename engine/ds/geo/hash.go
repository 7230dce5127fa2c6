// Package geo turns places into the 52-bit scores under which Redis keeps them, and an area into
// the ranges of scores that cover it. The arithmetic is done in Redis's order, so that results
// agree to the last digit wherever the trigonometry does.
package geo

// The limits of the web Mercator projection.
const (
	maxLongitude = 180.0
	maxLatitude  = 85.05112878

	fullDepth = 26 // bits for each coordinate
)

// Point is a place, in degrees.
type Point struct{ Longitude, Latitude float64 }

// Valid reports whether the point can be stored.
func (p Point) Valid() bool {
	return p.Longitude >= -maxLongitude && p.Longitude <= maxLongitude && p.Latitude >= -maxLatitude && p.Latitude <= maxLatitude
}

// A cell is a square of the grid that has 2^depth columns and rows.
type cell struct {
	column, row uint32
	depth       int
}

func cellOf(p Point, depth int, latitudeLimit float64) cell {
	index := func(degrees, limit float64) uint32 {
		return uint32((degrees + limit) / (2 * limit) * float64(int(1)<<depth))
	}
	return cell{index(p.Longitude, maxLongitude), index(p.Latitude, latitudeLimit), depth}
}

// bits interleaves the column and the row, so that the cells within a larger one are a range.
func (c cell) bits() uint64 { return spread(c.column)<<1 | spread(c.row) }

var combs = [...]uint64{0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f, 0x00ff00ff00ff00ff, 0x0000ffff0000ffff}

// spread moves each bit i to 2i.
func spread(n uint32) uint64 {
	bits := uint64(n)
	for i := len(combs) - 1; i >= 0; i-- {
		bits = (bits | bits<<(1<<i)) & combs[i]
	}
	return bits
}

// gather undoes spread, and ignores the odd bits.
func gather(bits uint64) uint32 {
	bits &= combs[0]
	bits = (bits | bits>>1) & combs[1]
	bits = (bits | bits>>2) & combs[2]
	bits = (bits | bits>>4) & combs[3]
	bits = (bits | bits>>8) & combs[4]
	return uint32(bits | bits>>16)
}

func (c cell) corners() (southWest, northEast Point) {
	share := 1 / float64(int(1)<<c.depth) // exact, as a power of two
	edge := func(index, limit float64) float64 { return -limit + float64(index*share*(2*limit)) }
	column, row := float64(c.column), float64(c.row)
	return Point{edge(column, maxLongitude), edge(row, maxLatitude)}, Point{edge(column+1, maxLongitude), edge(row+1, maxLatitude)}
}

// Score returns the score of a valid point.
func Score(p Point) float64 { return float64(cellOf(p, fullDepth, maxLatitude).bits()) }

// At returns the middle of the cell that a score stands for.
func At(score float64) Point {
	bits := uint64(score)
	low, high := cell{gather(bits >> 1), gather(bits), fullDepth}.corners()
	return Point{min((low.Longitude+high.Longitude)/2, maxLongitude), min((low.Latitude+high.Latitude)/2, maxLatitude)}
}

// Hash returns the standard geohash, whose latitudes reach the poles. No bits are left for its last letter.
func (p Point) Hash() (text [11]byte) {
	const alphabet = "0123456789bcdefghjkmnpqrstuvwxyz"
	bits := cellOf(p, fullDepth, 90).bits()
	for i := range 10 {
		text[i] = alphabet[bits>>(2*fullDepth-5*(i+1))%32]
	}
	text[10] = alphabet[0]
	return text
}
