package policy

import (
	"fmt"
	"slices"
	"strings"
)

// Format is how a loaded value departs from the database's own names and types.
type Format struct {
	CamelCase     bool // type_id is typeId
	Booleans      bool // a BOOLEAN or BIT(1) is true or false
	BigintStrings bool // a BIGINT is a JSON string, since JavaScript would round it
}

// setFormat also tidies the list, so that its order and case do not change the fingerprint.
func (p *Policy) setFormat() error {
	var words []string
	for _, written := range p.Config.Format {
		var applies bool
		var needs string
		word := strings.ToLower(written)
		switch word {
		case "camel_case":
			p.Format.CamelCase, applies, needs = true, p.Load.IsJSON() || p.Load == LoadHash, "json, rows or hash"
		case "booleans":
			p.Format.Booleans, applies, needs = true, p.Loads() && p.Load != LoadZSet, "any but zset"
		case "bigint_strings":
			p.Format.BigintStrings, applies, needs = true, p.Load.IsJSON(), "json or rows"
		default:
			return fmt.Errorf("format: want camel_case, booleans or bigint_strings, got %q", written)
		}
		if !applies {
			return fmt.Errorf("format: %s needs load: %s", word, needs)
		}
		words = append(words, word)
	}
	slices.Sort(words)
	p.Config.Format = slices.Compact(words)
	return nil
}
