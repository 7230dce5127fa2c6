package derive

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// A Type is the column whose values a placeholder stands for. Table is zero for a column that is made up.
type Type struct {
	Column *schema.Column
	Table  source.TableName
}

// A use is one comparison of a placeholder.
type use struct {
	compared *variable
	// equal says that a condition wants the two equal, and optional that it is one of several branches.
	equal, optional bool
	// asText says that it is compared with a string such as 'all', or is a pattern or a function's argument.
	asText bool
	// withNumber says that it is compared with a number such as -1, which need not be a value of any column.
	withNumber bool
}

// comparesAlike reports whether equality between two columns is the equality that each has with its own kind, so that it is transitive.
func comparesAlike(a, b *schema.Column) bool {
	switch {
	case a == nil || b == nil || a.Kind != b.Kind || a.Collation != b.Collation || !hasCanonicalForm(a):
		return false
	case a.Kind == schema.Integer || a.Kind == schema.Text:
		return true
	}
	return a.Exact() && (a.Type == b.Type || strings.HasPrefix(a.Type, "varbinary") && strings.HasPrefix(b.Type, "varbinary"))
}

func hasCanonicalForm(c *schema.Column) bool { return c.Kind != schema.Opaque && c.Kind != schema.JSON }

// Spells reports whether a column's value names every key whose placeholder is equal to it, alone or by its collation.
func Spells(column, placeholder *schema.Column) bool {
	return column == placeholder || comparesAlike(column, placeholder) && (column.Exact() || !placeholder.Exact())
}

// Mismatch says that a column is compared with another, whose type keeps the equality from carrying.
func Mismatch(column *schema.Column, otherName string, other *schema.Column) string {
	describe := func(c *schema.Column) string { return strings.TrimSpace(c.Type + " " + c.Collation) }
	return fmt.Sprintf("its %s (%s) and %s (%s) differ in type or collation", column.Name, describe(column), otherName, describe(other))
}

func noteMismatch(v *variable, otherName string, other *schema.Column) {
	if v.of != nil && v.of.mismatch == "" && other != nil {
		v.of.mismatch = Mismatch(v.column, otherName, other)
	}
}

func (b *builder) noteComparison(left, right ast.ExprNode, equal bool, s *scope) {
	lefts, rights := operands(left), operands(right)
	for i := range min(len(lefts), len(rights)) {
		x, _ := b.plainValue(lefts[i], s)
		y, _ := b.plainValue(rights[i], s)
		b.noteUse(x.variable, comparison(y, rights[i], equal))
		b.noteUse(y.variable, comparison(x, lefts[i], equal))
	}
}

func comparison(with value, written ast.ExprNode, equal bool) use {
	u := use{compared: with.variable, equal: equal}
	if signed, ok := bare(written).(*ast.UnaryOperationExpr); ok {
		written = signed.V
	}
	if literal, ok := bare(written).(ast.ValueExpr); ok {
		_, u.asText = literal.GetValue().(string)
		_, u.withNumber = literal.GetValue().(int64)
	}
	return u
}

func (b *builder) noteText(arguments []ast.ExprNode, s *scope) {
	for _, e := range arguments {
		v, _ := b.plainValue(e, s)
		b.noteUse(v.variable, use{asText: true})
	}
}

func (b *builder) noteUse(v *variable, u use) {
	if u.compared != nil && (b.isPlaceholder(u.compared) || !hasCanonicalForm(u.compared.column)) {
		u.compared = nil
	}
	if v != nil && b.isPlaceholder(v) && (u.compared != nil || u.asText || u.withNumber) {
		u.optional = b.branches > 0
		b.uses[v.id] = append(b.uses[v.id], u)
	}
}

// chooseTypes gives a type to each placeholder that has none, as far as its uses show one.
func (b *builder) chooseTypes(given []*schema.Column) []Type {
	types := make([]Type, len(b.names))
	for i := range types {
		if types[i].Column = given[i]; given[i] == nil {
			types[i].Column = chooseType(b.names[i], b.uses[i])
		}
		b.variables[i].column = types[i].Column
		if at := slices.IndexFunc(b.occurrences, func(o *occurrence) bool { return slices.Contains(o.table.Columns, types[i].Column) }); at >= 0 {
			types[i].Table = b.occurrences[at].table.Name
		}
	}
	return types
}

// chooseType must leave out no key that could find rows: a bound need not be a value that its column can hold.
func chooseType(name string, uses []use) *schema.Column {
	first := func(test func(use) bool) *schema.Column {
		if i := slices.IndexFunc(uses, func(u use) bool { return u.compared != nil && test(u) }); i >= 0 {
			return uses[i].compared.column
		}
		return nil
	}
	chosen := first(func(u use) bool { return u.equal && !u.optional })
	if chosen == nil {
		chosen = cmp.Or(first(func(u use) bool { return u.equal && u.compared.column.Kind == schema.Text }), first(func(u use) bool { return u.equal }))
		kind := schema.Integer
		if chosen != nil {
			kind = chosen.Kind
		}
		differs := func(u use) bool {
			return u.asText || u.withNumber && kind != schema.Integer || u.compared != nil && u.compared.column.Kind != kind
		}
		if first(func(use) bool { return true }) == nil || kind != schema.Text && slices.ContainsFunc(uses, differs) {
			return nil
		}
		if kind == schema.Integer && slices.ContainsFunc(uses, func(u use) bool { return !u.equal || u.withNumber }) {
			return schema.BigInteger(name, first(func(u use) bool { return u.compared.column.Accepts([]byte("18446744073709551615")) }) != nil)
		}
	}
	for _, u := range uses {
		if u.compared != nil && comparesAlike(u.compared.column, chosen) && isWider(u.compared.column, chosen) {
			chosen = u.compared.column
		}
	}
	return chosen
}

func isWider(a, b *schema.Column) bool {
	x, y := a.Outline(), b.Outline()
	return x.MaxChars > y.MaxChars || len(x.Max) > len(y.Max)
}
