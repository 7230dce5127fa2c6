// Package metric describes a reading of a counter, gauge or histogram, so that any
// package can report its figures without depending on Prometheus.
//
// It counts nothing itself: each package keeps its own counters, in whatever
// way is cheapest, and turns them into samples only when asked.
package metric

// Kind says how a value moves.
type Kind uint8

// The kinds of sample.
const (
	Counter   Kind = iota // only grows; its name ends in _total
	Gauge                 // goes up and down
	Histogram             // counts observations by size; its Value is their sum
)

// Label tells apart the samples that share a name. Its value may be any text,
// but is never a key's name.
type Label struct{ Name, Value string }

// Sample is one reading. Samples of one name share their Help and Kind.
type Sample struct {
	Name   string // in full, such as tiercel_commands_total
	Help   string
	Kind   Kind
	Labels []Label
	Value  float64
	// Count is all of a Histogram's observations, and Buckets those up to each bound.
	Count   uint64
	Buckets map[float64]uint64
}
