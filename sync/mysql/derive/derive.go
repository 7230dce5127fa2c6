// Package derive works out, from a policy's SELECT, which keys a change to each table reaches.
//
// For each occurrence of a table it collects the equalities that a row must meet to affect the
// result. They lead from the row's columns to the key's placeholders, directly or through other tables.
// Leaving an equality out only drops more keys, so whatever is not understood is left out.
//
// It sends no queries, and does not judge whether the server will take the SELECT.
package derive

import (
	"errors"
	"fmt"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// Past these limits a query is not analysed. They count a view or a common table expression each time that it is used.
const (
	maxText        = 256 << 10
	maxDepth       = 64
	maxOccurrences = 128
	maxSteps       = 100_000 // columns and nodes of expressions
)

// A Catalog resolves the names of tables and views, as a query writes them.
type Catalog interface {
	// Table returns nil for a name that stands for nothing. With a view comes its SELECT, if that may be read.
	Table(name source.TableName) (table *schema.Table, definition string, err error)
}

// A Query is a SELECT and its place in a policy.
type Query struct {
	Text              *sqltext.Query
	Database, SQLMode string
	MariaDB           bool
	// Names are the key's placeholders, and Types the columns that they are known to stand for, or nil.
	Names []string
	Types []*schema.Column
	// Selects, for a query that finds keys, is the placeholder in each column of its result.
	// Its own placeholders are then not the key's.
	Selects []int
}

// A Result is what a query depends on.
type Result struct {
	// Types has one for each placeholder, with a nil Column for one that takes any text.
	Types []Type
	Rules []Rule
	// Window is nil unless the query is a page or a ranking.
	Window *Window
}

// An UnsupportedError says why a query cannot be analysed, though the server may take it.
type UnsupportedError string

func (e UnsupportedError) Error() string { return string(e) }

// Derive returns an UnsupportedError, a *source.MisfitError for a statement that is no SELECT, or an error of the catalog's.
func Derive(q Query, catalog Catalog) (*Result, error) {
	b := &builder{catalog: catalog, names: q.Names, uses: make([][]use, len(q.Names))}
	for range q.Names {
		b.newVariable(nil)
	}
	statement, err := b.parseQuery(q)
	if err != nil {
		return nil, err
	}
	if !q.MariaDB { // where UUID_TO_BIN can only be a stored function
		b.findUUIDs(statement, q.Types)
	}
	result := b.query(statement, &scope{database: q.Database})
	readAll(result.columns)
	if q.Selects != nil && len(q.Selects) != len(result.columns) {
		b.unsupported("its columns cannot be counted")
	}
	if b.err != nil {
		return nil, b.err
	}
	for i, placeholder := range q.Selects {
		b.restrict(b.since(0), b.equal(result.columns[i].variable, b.variables[placeholder]))
	}
	types := b.chooseTypes(q.Types)
	rules := b.rules()
	return &Result{Types: types, Rules: rules, Window: b.window(statement, q.Database, rules)}, nil
}

// IsUnsupported reports whether an error is an UnsupportedError.
func IsUnsupported(err error) bool {
	_, ok := errors.AsType[UnsupportedError](err)
	return ok
}

// A builder walks a query. After an error it returns empty relations, and does little.
type builder struct {
	catalog Catalog
	names   []string
	// placeholderAt gives the placeholder whose marker is at an offset in the query.
	placeholderAt map[int]int
	uuids         map[int]schema.UUIDOrder // by placeholder

	variables   []*variable // the placeholders come first
	occurrences []*occurrence
	uses        [][]use // for each placeholder
	// branches counts the ORs and set operations around what is being read, and
	// asides the outer joins, subqueries and lists, which need find nothing for the query to have rows.
	branches, asides int
	partitioned      bool // some SELECT has a window function

	text, depth, steps int
	err                error
}

func (b *builder) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

func (b *builder) unsupported(format string, args ...any) {
	b.fail(UnsupportedError(fmt.Sprintf(format, args...)))
}

// spend counts work, and reports whether to go on.
func (b *builder) spend(steps int) bool {
	if b.steps += steps; b.steps > maxSteps {
		b.unsupported("it has more than %d columns and operators", maxSteps)
	}
	return b.err == nil
}
