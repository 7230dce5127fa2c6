package derivation

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const (
	queriesPerWorld = 20
	plainJoins      = 4 // of those
	tablePolicies   = 2
	eachRareShape   = 2 // beside those
)

// A world is all that one seed makes in a database: tables, views, rows, policies and changes.
type world struct {
	dice
	t        *testing.T
	db       *testenv.Database
	writer   *sql.Conn
	tables   []table
	views    []relation
	policies []*policy
	schema   []string // the statements that have defined it, for reports
}

func newWorld(t *testing.T, flavor testenv.Flavor, seed uint64) *world {
	w := &world{dice: dice{rand.New(rand.NewPCG(seed, 0))}, t: t, db: testenv.SharedDatabase(t, flavor)}
	var err error
	if w.writer, err = w.db.DB.Conn(t.Context()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { w.writer.Close() })

	w.tables, w.schema = newTables(w.dice)
	w.db.Exec(strings.Join(w.schema, ";"))
	rows := []string{"BEGIN"}
	for _, table := range w.tables {
		for id := range ids - 2 {
			rows = append(rows, "INSERT "+table.insert(w.dice, id+1))
		}
	}
	w.apply(append(rows, "COMMIT"))
	w.makeViews()
	for len(w.policies) < plainJoins {
		w.add(w.joinPolicy())
	}
	for len(w.policies) < queriesPerWorld {
		w.add(w.queryPolicy())
	}
	for range tablePolicies {
		w.add(w.tablePolicy())
	}
	// These have dice of their own, so that another shape leaves the rest of a seed's world as it is.
	defer func(shared dice) { w.dice = shared }(w.dice)
	w.dice = dice{rand.New(rand.NewPCG(seed, 1))}
	for _, shape := range rareShapes {
		for wanted := len(w.policies) + eachRareShape; len(w.policies) < wanted; {
			w.add(shape(w))
		}
	}
	return w
}

func (w *world) grammar(budget int) *grammar {
	g := &grammar{dice: w.dice, budget: budget, lateral: w.db.Flavor == testenv.MySQL}
	for _, t := range w.tables {
		g.relations = append(g.relations, t.relation)
	}
	g.relations = append(g.relations, w.views...)
	return g
}

// makeViews makes v0, which changes will redefine, and v1, which may read it.
func (w *world) makeViews() {
	for w.apply([]string{w.redefinableView()}) == nil {
		continue
	}
	w.views = []relation{{"v0", []column{{sql: "id", kind: integer}, {sql: "a", kind: integer}, {sql: "b", kind: integer}}}}
	for len(w.views) < 2 {
		if s := w.grammar(2).query(demand{width: 4}); w.apply([]string{"CREATE VIEW v1 AS " + s.sql}) != nil {
			w.views = append(w.views, relation{"v1", s.columns})
		}
	}
	// Without the grant, Tiercel cannot tell what a view reads.
	w.db.Exec(fmt.Sprintf("GRANT SHOW VIEW ON `%s`.* TO '%s'@'%%'", w.db.Schema, w.db.User))
}

// add keeps a policy whose query the server accepts. Most must have keys that differ, or changes would seldom reach them.
func (w *world) add(p *policy) {
	p.makeKeys(w.dice, fmt.Sprint("k", len(w.policies)))
	_, err := p.selectAll(w.db.DB)
	values := map[string]bool{}
	for _, k := range p.keys {
		values[k.want] = true
	}
	if err == nil && (len(values) > 2 || w.chance(10)) {
		w.policies = append(w.policies, p)
	}
}

// apply runs statements, and returns those that the server accepted.
func (w *world) apply(statements []string) (accepted []string) {
	for _, statement := range statements {
		if _, err := w.writer.ExecContext(w.t.Context(), statement); isRefusal(err) {
			continue
		} else if err != nil {
			w.t.Fatal(err)
		}
		accepted = append(accepted, statement)
		if strings.HasPrefix(statement, "CREATE") || strings.HasPrefix(statement, "ALTER") {
			w.schema = append(w.schema, statement)
		}
	}
	return accepted
}

// config returns the settings of a sidecar. Nothing expires or loses its freshness during a run, so only invalidation renews a key.
func (w *world) config() string {
	text := fmt.Sprintf("max_lag: 10m\nfill_window: 1ms\nmysql: {url: %q, query_timeout: 30s}\npolicies:\n", w.db.URL())
	for _, p := range w.policies {
		text += fmt.Sprintf("  - %s\n", p)
	}
	return text
}
