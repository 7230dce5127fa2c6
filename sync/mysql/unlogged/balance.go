package unlogged

import "time"

// Kind groups the statements that can change a table's rows or definition.
type Kind int

// The kinds, and their number.
const (
	Create Kind = iota
	Drop
	Alter
	Truncate
	Rename
	ViewOrFunction
	Kinds
)

// Counts has a number of statements for each kind.
type Counts [Kinds]int64

// outstandingFor is how long a statement that the log has not shown is expected to take effect. It may
// be waiting for a lock.
const outstandingFor = 10 * time.Minute

// Balance compares the statements that the server has counted with those in the log. Only changes
// of the difference mean anything, since the two counts start at different times.
type Balance struct {
	Logged   Counts
	Unlogged Counts // counted less logged, at the last comparison
	Lowest   Counts // what Unlogged would be with no statement outstanding
	roseAt   [Kinds]time.Duration
}

// Less subtracts other from c.
func (c Counts) Less(other Counts) Counts {
	for kind := range c {
		c[kind] -= other[kind]
	}
	return c
}

// Update takes a new comparison.
func (b *Balance) Update(unlogged Counts, now time.Duration) {
	for kind, n := range unlogged {
		if n > b.Unlogged[kind] {
			b.roseAt[kind] = now
		}
		if n < b.Lowest[kind] || now-b.roseAt[kind] > outstandingFor {
			b.Lowest[kind] = n
		}
	}
	b.Unlogged = unlogged
}

// Outstanding reports whether a statement of this kind has lately been counted, and not logged.
func (b *Balance) Outstanding(kind Kind) bool { return b.Unlogged[kind] > b.Lowest[kind] }

// AnyOutstanding is Outstanding for any kind.
func (b *Balance) AnyOutstanding() bool { return b.Unlogged != b.Lowest }
