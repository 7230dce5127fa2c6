package policy

import (
	"regexp"
	"strings"
)

// An Outline describes a column's spellings to a Lua script in an upstream, which cannot ask a Spelling.
// Text is no value if it misses Shape or a limit. It is one if it matches Certain too, and otherwise it may be.
type Outline struct {
	// Shape is a Lua pattern that holds however the column is widened. Empty, it takes any text.
	Shape string `json:"shape,omitempty"`
	// Certain is a Lua pattern. Empty, it takes no text.
	Certain string `json:"certain,omitempty"`
	// Min and Max limit an integer, which has only its shortest spelling.
	Min string `json:"min,omitempty"`
	Max string `json:"max,omitempty"`
	// MinBytes and MaxChars limit the length, unless they are 0.
	MinBytes uint64 `json:"min_bytes,omitempty"`
	MaxChars uint64 `json:"max_chars,omitempty"`
	// Labels, if there are any, are all the values.
	Labels []string `json:"labels,omitempty"`
	// Others are Lua patterns. Text that matches one in lower case may be a value in another spelling, whatever the rest says.
	Others []string `json:"others,omitempty"`
}

// AnyText is the Lua pattern that takes every text.
const AnyText = "^"

var punctuation = regexp.MustCompile(`[[:punct:]]`)

// WordPattern returns the one of Outline.Others that takes a word in any case.
func WordPattern(word string) string {
	return "^" + punctuation.ReplaceAllString(strings.ToLower(word), "%$0") + "$"
}

// Outlines returns one for each placeholder.
func (p *Policy) Outlines() []Outline {
	if p.Sharding != nil {
		return p.Sharding.outlines()
	}
	outlines := make([]Outline, len(p.Pattern.names))
	for i, column := range p.spellings.Load()[:len(outlines)] {
		outlines[i].Certain = AnyText
		if column != nil {
			outlines[i] = column.Outline()
		}
	}
	return outlines
}
