package derivation

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A kind is a column type. Its values are few, so that rows join, and many are equal only under some comparisons.
type kind struct {
	declaration string
	family      string // kinds of one family are compared with each other
	values      []string
}

var (
	texts = []string{"'a'", "'A'", "'á'", "'a '", "'b'", "'B'", "'ss'", "'ß'"}

	integer  = &kind{"INT", "number", []string{"1", "2", "3", "4"}}
	unsigned = &kind{"BIGINT UNSIGNED", "number", integer.values}
	decimal  = &kind{"DECIMAL(6,2)", "number", []string{"1", "2", "2.5", "3"}}
	double   = &kind{"DOUBLE", "number", decimal.values}
	digits   = &kind{"VARCHAR(8)", "number", []string{"'1'", "'01'", "'2'", "'2.0'", "'3'"}}
	general  = &kind{"VARCHAR(8) COLLATE utf8mb4_general_ci", "text", texts}
	binary   = &kind{"VARCHAR(8) COLLATE utf8mb4_bin", "text", texts}
	unicode  = &kind{"VARCHAR(8) COLLATE utf8mb4_unicode_ci", "text", texts}
	latin    = &kind{"VARCHAR(8) CHARACTER SET latin1", "text", texts}
	long     = &kind{"TEXT COLLATE utf8mb4_general_ci", "text", texts}
	enum     = &kind{"ENUM('b','a','ss') COLLATE utf8mb4_general_ci", "text", []string{"'a'", "'b'", "'ss'"}}
	date     = &kind{"DATE", "time", []string{"'2024-02-28'", "'2024-02-29'"}}
	datetime = &kind{"DATETIME", "time", []string{"'2024-02-28'", "'2024-02-29'", "'2024-02-29 12:00:00'"}}
)

// ids bounds the primary keys.
const ids = 8

// A column is an expression and its type.
type column struct {
	sql  string
	kind *kind
	// ambiguous marks text that stands for a group of equal spellings, of which the server may pick any.
	// It is compared only under its own collation, and is never part of a key's value.
	ambiguous bool
}

// A relation is a table, view or CTE.
type relation struct {
	name    string
	columns []column
}

// A table has the columns id, a, b, n, s, u, d and note, one that no other table has,
// the generated column g, and hits, which no query reads.
type table struct {
	relation
	stored []column // those that statements may write, but for id and hits
	parent string   // the table that b refers to, if any
}

// dice makes every random choice.
type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// value returns a literal of a kind, or NULL.
func (d dice) value(k *kind) string {
	if d.chance(12) {
		return "NULL"
	}
	return pick(d, k.values...)
}

// newTables returns some tables and the statements that make them.
func newTables(d dice) (tables []table, statements []string) {
	for i := range 4 + d.IntN(2) {
		t := table{relation: relation{name: fmt.Sprint("t", i)}, stored: []column{
			{sql: "a", kind: integer},
			{sql: "b", kind: integer},
			{sql: fmt.Sprint("own", i), kind: integer},
			{sql: "n", kind: pick(d, integer, unsigned, decimal, double, digits)},
			{sql: "s", kind: pick(d, general, general, binary, unicode, latin)},
			{sql: "u", kind: pick(d, general, binary, latin, enum)},
			{sql: "d", kind: pick(d, date, date, datetime)},
			{sql: "note", kind: long},
		}}
		t.columns = append([]column{{sql: "id", kind: integer}, {sql: "g", kind: integer}}, t.stored...)
		parts := []string{"id INT NOT NULL"}
		for _, c := range t.stored {
			parts = append(parts, c.sql+" "+c.kind.declaration)
		}
		parts = append(parts, "g INT AS (a + 1) "+pick(d, "VIRTUAL", "STORED"), "hits INT NOT NULL DEFAULT 0")
		// The last table is nobody's parent, so it can do without a key.
		if i < 4 {
			parts = append(parts, "PRIMARY KEY (id)")
		}
		if d.chance(50) {
			parts = append(parts, "KEY ("+pick(d, "a", "s", "a, b", "n")+")")
		}
		if d.chance(45) {
			t.parent = fmt.Sprint("t", d.IntN(min(i, 3)+1))
			parts = append(parts, fmt.Sprintf("FOREIGN KEY (b) REFERENCES %s (id) ON DELETE %s ON UPDATE %s",
				t.parent, pick(d, "CASCADE", "CASCADE", "SET NULL"), pick(d, "CASCADE", "SET NULL", "RESTRICT")))
		}
		tables = append(tables, t)
		statements = append(statements, fmt.Sprintf("CREATE TABLE %s (%s)", t.name, strings.Join(parts, ", ")))
	}
	return tables, statements
}

// insert returns what follows INSERT or REPLACE for a new row.
func (t table) insert(d dice, id int) string {
	names, values := []string{"id"}, []string{fmt.Sprint(id)}
	for _, c := range t.stored {
		names, values = append(names, c.sql), append(values, d.value(c.kind))
	}
	return fmt.Sprintf("INTO %s (%s) VALUES (%s)", t.name, strings.Join(names, ", "), strings.Join(values, ", "))
}
