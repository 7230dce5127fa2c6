package policy

import (
	"math/bits"
	"strings"
)

// A Subset is some of a pattern's placeholders, with a bit for each position.
type Subset uint16

// Everything is a Subset that has every placeholder of any pattern.
const Everything = ^Subset(0)

// SubsetOf returns the Subset of some positions.
func SubsetOf(positions ...int) (s Subset) {
	for _, i := range positions {
		s |= 1 << i
	}
	return s
}

// Has reports whether the placeholder at a position is in the Subset.
func (s Subset) Has(i int) bool { return s>>i&1 != 0 }

// Len returns the number of placeholders.
func (s Subset) Len() int { return bits.OnesCount16(uint16(s)) }

// All returns the Subset of exactly the pattern's placeholders.
func (p *Pattern) All() Subset { return Everything >> (MaxPlaceholders - len(p.names)) }

var globEscaper = strings.NewReplacer(`\`, `\\`, "?", `\?`, "[", `\[`, "*", `\*`)

// GlobOf returns a pattern for KEYS in which some placeholders have values, and each of the others is *.
func (p *Pattern) GlobOf(values [][]byte, of Subset) string {
	var glob strings.Builder
	for i, literal := range p.literals {
		glob.WriteString(globEscaper.Replace(string(literal)))
		if i < len(p.names) && of.Has(i) {
			glob.WriteString(globEscaper.Replace(string(values[i])))
		} else if i < len(p.names) || p.wildcard {
			glob.WriteByte('*')
		}
	}
	return glob.String()
}
