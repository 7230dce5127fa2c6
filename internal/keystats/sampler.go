package keystats

import (
	"math"
	"math/rand/v2"

	"github.com/tiercel-cache/tiercel/internal/command"
)

// smallestBulky is the size of a request or reply above which its key may be a big one.
const smallestBulky = 1 << 10

// A Sampler picks which of one connection's requests a Tracker sees. Only that connection uses it.
type Sampler struct {
	skip int64 // requests before the next sample
	// bulky is the largest size reported since the last sample, so that a run of large values costs only a few reports.
	bulky   int
	weight  int64 // the interval from which skip was drawn
	tracker *Tracker
}

// Sampler starts the sampling of a connection.
func (t *Tracker) Sampler() Sampler {
	s := Sampler{tracker: t}
	s.draw()
	return s
}

// draw gives every request the same chance, so neither a short connection nor a cycle of requests skews the counts.
func (s *Sampler) draw() {
	s.skip, s.bulky, s.weight = 0, smallestBulky, s.tracker.interval.Load()
	if s.weight > 1 {
		s.skip = int64(rand.ExpFloat64() / -math.Log1p(-1/float64(s.weight)))
	}
}

// Due counts a request of size bytes, and reports whether it must be passed to Request.
func (s *Sampler) Due(size int) bool {
	s.skip--
	return s.skip < 0 || size > s.bulky
}

// Request takes a request that is Due.
func (s *Sampler) Request(db int, spec *command.Spec, args [][]byte, size int) {
	if s.IsBulky(size) {
		s.Bulky(db, spec, args, size)
	}
	if s.skip < 0 {
		s.tracker.count(db, spec, args, size, s.weight)
		s.draw()
	}
}

// IsBulky reports whether a reply of size bytes must be passed to Bulky.
func (s *Sampler) IsBulky(size int) bool { return size > s.bulky }

// Bulky takes a request that is large, or whose reply is.
func (s *Sampler) Bulky(db int, spec *command.Spec, args [][]byte, size int) {
	s.bulky = size
	s.tracker.suspect(db, spec, args, size)
}
