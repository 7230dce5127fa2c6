package cache

import "slices"

// MaxGroups is the most groups that one key is in.
const MaxGroups = 3

// Groups lists the groups of a key, and then zeros. A group is a set of keys that are dropped together, in constant time.
type Groups [MaxGroups]uint64

// IsEmpty reports whether there is none.
func (g Groups) IsEmpty() bool { return g[0] == 0 }

// List returns the groups, in place.
func (g *Groups) List() []uint64 {
	if n := slices.Index(g[:], 0); n >= 0 {
		return g[:n]
	}
	return g[:]
}

// Add appends a group. There must be fewer than MaxGroups.
func (g *Groups) Add(group uint64) { g[len(g.List())] = group }

// A GroupDrop names some groups of one policy.
type GroupDrop struct {
	Policy PolicyID
	// Rows are those of keys that are also dropped by name, and Ranges the others that a lease can be in.
	Rows, Ranges []uint64
	// Parents are those that only Fill puts a key in. They must be dropped after the others, of which one revokes the leases.
	Parents []uint64
}

// All returns the groups in the order in which to drop them.
func (d GroupDrop) All() [3][]uint64 { return [...][]uint64{d.Rows, d.Ranges, d.Parents} }

// A GroupToken is the state in which a lease found one of its groups, for a store that must carry that to Fill.
type GroupToken struct{ Group, Token uint64 }
