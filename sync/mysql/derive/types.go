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
	// MeetsJSON says that it is compared with JSON, in a way that takes 10 and "10" differently.
	MeetsJSON bool
}

// A use is one comparison of a placeholder.
type use struct {
	compared *variable
	// equal says that a condition wants the two equal, and optional that it is one of several branches.
	equal, optional bool
	// aside says that the query may have rows though the comparison never holds, and withJSON is as a Type's MeetsJSON.
	aside, withJSON bool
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
		b.noteJSON(lefts[i], rights[i], asJSON, s)
	}
}

func (b *builder) noteOrder(left, right ast.ExprNode, s *scope) {
	b.noteComparison(left, right, false, s)
	b.noteJSON(left, right, unquoted, s)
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
	if v != nil && b.isPlaceholder(v) && (u.compared != nil || u.asText || u.withNumber || u.withJSON) {
		u.optional, u.aside = b.branches > 0, b.asides > 0
		b.uses[v.id] = append(b.uses[v.id], u)
	}
}

// chooseTypes gives a type to each placeholder that has none, as far as its uses show one.
func (b *builder) chooseTypes(given []*schema.Column) []Type {
	types := make([]Type, len(b.names))
	for i := range types {
		uses := slices.DeleteFunc(slices.Clone(b.uses[i]), func(u use) bool { return u.withJSON })
		types[i].MeetsJSON = len(uses) < len(b.uses[i])
		if types[i].Column = given[i]; given[i] == nil {
			types[i].Column = chooseType(b.names[i], uses)
		}
		if order := b.uuids[i]; order != schema.NoUUID {
			types[i].Column = types[i].Column.FromUUID(order)
		}
		b.variables[i].column = types[i].Column
		if at := slices.IndexFunc(b.occurrences, func(o *occurrence) bool { return slices.Contains(o.table.Columns, types[i].Column) }); at >= 0 {
			types[i].Table = b.occurrences[at].table.Name
		}
	}
	return types
}

// chooseType must leave out no key that could find rows.
func chooseType(name string, uses []use) *schema.Column {
	chosen := firstCompared(uses, func(u use) bool { return u.equal && !u.optional && !u.aside })
	if chosen == nil {
		return commonType(name, uses)
	}
	for _, u := range uses {
		if u.compared != nil && comparesAlike(u.compared.column, chosen) && isWider(u.compared.column, chosen) {
			chosen = u.compared.column
		}
	}
	return chosen
}

func firstCompared(uses []use, test func(use) bool) *schema.Column {
	if i := slices.IndexFunc(uses, func(u use) bool { return u.compared != nil && test(u) }); i >= 0 {
		return uses[i].compared.column
	}
	return nil
}

// commonType is for a placeholder that need not equal any one column, and so need not be a value that it can hold.
func commonType(name string, uses []use) *schema.Column {
	if firstCompared(uses, func(u use) bool { return u.equal && !u.optional }) != nil {
		uses = slices.DeleteFunc(slices.Clone(uses), func(u use) bool { return !u.equal || u.compared == nil && !u.optional })
	}
	chosen := cmp.Or(
		firstCompared(uses, func(u use) bool { return u.equal && u.compared.column.Kind == schema.Text }),
		firstCompared(uses, func(u use) bool { return u.equal }),
		firstCompared(uses, func(u use) bool { return u.compared.column.Kind == schema.Integer }))
	if chosen == nil {
		return nil
	}
	kind := chosen.Kind
	if kind != schema.Text && slices.ContainsFunc(uses, func(u use) bool {
		return u.asText || u.withNumber && kind != schema.Integer || u.compared != nil && u.compared.column.Kind != kind
	}) {
		return nil
	}
	differs := func(u use) bool { return !u.equal || u.compared == nil || u.compared.column.Type != chosen.Type }
	if kind == schema.Integer && (!chosen.HasOtherSpellings() || slices.ContainsFunc(uses, differs)) {
		return schema.BigInteger(name, firstCompared(uses, func(u use) bool { return u.compared.column.Accepts([]byte("18446744073709551615")) }) != nil)
	}
	for _, u := range uses {
		if chosen != nil && u.equal && u.compared != nil && u.compared.column.Kind == kind {
			chosen = schema.Covering(chosen, u.compared.column)
		}
	}
	return chosen
}

func isWider(a, b *schema.Column) bool {
	x, y := a.Outline(), b.Outline()
	return x.MaxChars > y.MaxChars || len(x.Max) > len(y.Max)
}
