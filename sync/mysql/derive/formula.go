package derive

import (
	"slices"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// A variable is a placeholder, a column of an occurrence, or a column of a subquery's result.
type variable struct {
	id     int
	column *schema.Column // its type; for a placeholder, nil until types are chosen
	of     *occurrence    // nil unless it is a table's own column
}

// A span is the variables that were made while one part of the query was read.
type span struct{ from, to int }

func (s span) has(v *variable) bool { return s.from <= v.id && v.id < s.to }

// An occurrence is one mention of a table.
type occurrence struct {
	table   *schema.Table
	alias   string
	columns []column // as the table's
	// needs holds for a changed row, and for each row that it changes in the part of the query read so far.
	needs *formula
	// readsAll says that any column may matter, and ranked that each row bears on the relevance of all others.
	readsAll, ranked bool
	// mismatch describes an equality of one of its columns that does not carry.
	mismatch string
}

func (o *occurrence) isIn(s span) bool { return s.has(o.columns[0].variable) }

// A formula is a condition made of equalities. The nil formula always holds.
type formula struct {
	kind  formulaKind
	a, b  *variable
	parts []*formula
	span  span
}

type formulaKind uint8

const (
	equal formulaKind = iota // a = b, so neither is NULL
	same                     // a is a copy of b, which may be NULL
	allOf
	anyOf
	// ifPresent holds its part once a variable of the span is known not to be NULL, as after an outer join.
	ifPresent
	// witness holds its part for some row of a subquery. That says nothing of a changed row in the span.
	witness
)

func and(parts ...*formula) *formula {
	parts = slices.DeleteFunc(slices.Clone(parts), func(f *formula) bool { return f == nil })
	switch len(parts) {
	case 0:
		return nil
	case 1:
		return parts[0]
	}
	return &formula{kind: allOf, parts: parts}
}

func or(parts ...*formula) *formula {
	if len(parts) == 0 || slices.Contains(parts, nil) {
		return nil
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return &formula{kind: anyOf, parts: parts}
}

func within(kind formulaKind, s span, part *formula) *formula {
	if part == nil {
		return nil
	}
	return &formula{kind: kind, span: s, parts: []*formula{part}}
}

// over returns what a formula says of the variables that pass a test, and of no others.
func (f *formula) over(keep func(*variable) bool) *formula {
	if f == nil || f.kind == equal && keep(f.a) && keep(f.b) {
		return f
	}
	var parts []*formula
	for _, part := range f.parts {
		parts = append(parts, part.over(keep))
	}
	switch f.kind {
	case allOf:
		return and(parts...)
	case anyOf:
		return or(parts...)
	default:
		return nil
	}
}

// mentions reports whether some variable of a formula passes a test.
func (f *formula) mentions(test func(*variable) bool) bool {
	return f.a != nil && (test(f.a) || test(f.b)) || slices.ContainsFunc(f.parts, func(part *formula) bool { return part.mentions(test) })
}

func (b *builder) newVariable(column *schema.Column) *variable {
	v := &variable{id: len(b.variables), column: column}
	b.variables = append(b.variables, v)
	return v
}

func (b *builder) isPlaceholder(v *variable) bool { return v.id < len(b.names) }

// here is where the next span starts.
func (b *builder) here() int { return len(b.variables) }

func (b *builder) since(from int) span { return span{from, b.here()} }

// restrict adds to what the occurrences in a span need.
func (b *builder) restrict(s span, parts ...*formula) {
	f := and(parts...)
	for _, o := range b.occurrences {
		if o.isIn(s) {
			o.needs = and(o.needs, f)
		}
	}
}

// equal returns x = y, if that carries. For a placeholder that is known only once it has its type.
func (b *builder) equal(x, y *variable) *formula {
	switch {
	case x == nil || y == nil || b.isPlaceholder(x) && b.isPlaceholder(y):
		return nil
	case b.isPlaceholder(x) || b.isPlaceholder(y):
	case !comparesAlike(x.column, y.column):
		noteMismatch(x, y.column.Name, y.column)
		noteMismatch(y, x.column.Name, x.column)
		return nil
	case x.column.Kind == schema.Timestamp: // two instants of a repeated hour are equal as wall times
		return nil
	}
	return &formula{kind: equal, a: x, b: y}
}
