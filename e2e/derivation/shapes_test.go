package derivation

import (
	"fmt"
	"slices"
	"strings"
)

// rareShapes make the queries that need one particular rule, which the grammar seldom writes.
var rareShapes = []func(*world) *policy{(*world).topRowsPolicy, (*world).collationsPolicy, (*world).pagePolicy}

// sortedBy returns a total order of the integers that these queries select.
func (w *world) sortedBy(first string) string {
	terms := []string{first, "id", "a", "b"}
	for i := range terms {
		terms[i] += pick(w.dice, "", " DESC")
	}
	return " ORDER BY " + strings.Join(terms, ", ")
}

// topRowsPolicy filters the first rows of a table, so that a row of one key can push out another key's.
func (w *world) topRowsPolicy() *policy {
	t := pick(w.dice, w.tables...)
	top := fmt.Sprintf("SELECT id, a, b FROM %s%s LIMIT %s", t.name, w.sortedBy(pick(w.dice, t.stored[:4]...).sql), pick(w.dice, "3", "4", "3 OFFSET 1"))
	form := pick(w.dice, "SELECT * FROM (%s) x WHERE x.%s = <p>", "WITH x AS (%s) SELECT * FROM x WHERE x.%s = <p>")
	return &policy{load: "rows", query: fmt.Sprintf(form, top, pick(w.dice, "id", "id", "a", "b"))}
}

// collationsPolicy compares a placeholder first with the strictest text that there is, and then with text that equals more spellings.
func (w *world) collationsPolicy() *policy {
	var strict, loose []string
	for _, t := range w.tables {
		for _, c := range t.stored {
			selection := fmt.Sprintf("SELECT id, a, b, %s AS own FROM %s WHERE %s = <s>", t.stored[2].sql, t.name, c.sql)
			switch c.kind {
			case binary:
				strict = append(strict, selection)
			case general, unicode, long:
				loose = append(loose, selection)
			}
		}
	}
	if strict == nil {
		strict = loose
	}
	return &policy{load: "rows", query: strings.Join([]string{pick(w.dice, strict...), pick(w.dice, loose...), pick(w.dice, loose...)}, " UNION ALL ")}
}

// pagePolicy returns pages or a ranking of one table, of which a change drops only those that it can alter.
func (w *world) pagePolicy() *policy {
	t := pick(w.dice, w.tables...)
	where := pick(w.dice, "a = <q>", "b = <q>", "note = <s>")
	if slices.Contains(t.stored, column{sql: "d", kind: date}) && w.chance(60) {
		where = "d = <d>" // it has the fewest values, and so the longest groups
	}
	own := t.stored[2].sql
	if w.chance(30) {
		where += " AND " + pick(w.dice, own, "b") + " > 1"
	}
	return &policy{load: "rows", ordered: true, query: fmt.Sprintf("SELECT id, a, b, %s FROM %s WHERE %s%s, %[1]s LIMIT %[5]s",
		own, t.name, where, w.sortedBy(pick(w.dice, own, "id", "a", "b")), pick(w.dice, "1", "2", "<o>, 1", "<o>, 1", "2 OFFSET <o>"))}
}
