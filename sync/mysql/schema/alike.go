package schema

import (
	"context"
	"regexp"
	"strings"
	"sync"

	"github.com/tiercel-cache/tiercel/sync/source"
)

// maxAlike bounds the definitions that an Alike keeps.
const maxAlike = 32

// Alike reads tables many of which are defined alike, as shards are. Where SHOW CREATE TABLE gives a text that it has
// met, it leaves out the queries of information_schema, which take MySQL five times as long. A nil Alike keeps nothing.
// It does not notice that the user may read fewer columns of one table than of another; a query of those does.
type Alike struct {
	mu     sync.Mutex
	byBody map[string]*Table
}

var (
	nextAutoIncrement = regexp.MustCompile(`(\n\) ENGINE=\w+) AUTO_INCREMENT=\d+`)
	columnLine        = regexp.MustCompile("\n  [`\"]")
)

// bodyOf returns a table's definition without its name and counter, or "" if sql_mode has left out its options.
func bodyOf(created string) string {
	_, body, _ := strings.Cut(created, " (\n")
	if !strings.HasPrefix(created, "CREATE TABLE ") || !strings.Contains(body, "\n) ENGINE=") {
		return ""
	}
	return nextAutoIncrement.ReplaceAllString("\n"+body, "$1")
}

// find returns the definition of a table that is created as an earlier one was, or nil. It takes the result of SHOW CREATE TABLE, if any.
func (a *Alike) find(name source.TableName, shown [][]string) *Table {
	if a == nil || len(shown) == 0 {
		return nil
	}
	created := shown[0][1]
	body := bodyOf(created)
	a.mu.Lock()
	model := a.byBody[body]
	a.mu.Unlock()
	if model == nil {
		return nil
	}
	t := *model
	t.Name, t.Columns = name, nil
	for _, column := range model.Columns {
		t.Columns = append(t.Columns, new(*column)) // a column's address is its identity
	}
	t.ForeignKeys, _ = parseForeignKeys(created, name.Database) // the model's could be read
	return &t
}

// keep takes a definition that was read after its text, unless DDL came between or some columns were hidden.
func (a *Alike) keep(ctx context.Context, db Querier, t *Table, created string) {
	if a == nil {
		return
	}
	body := bodyOf(created)
	if body == "" || len(columnLine.FindAllStringIndex(body, -1)) != len(t.Columns) {
		return
	}
	if again, err := showCreate(ctx, db, t.Name, 0); err != nil || bodyOf(again[0][1]) != body {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byBody == nil || len(a.byBody) == maxAlike {
		a.byBody = map[string]*Table{}
	}
	a.byBody[body] = t
}
