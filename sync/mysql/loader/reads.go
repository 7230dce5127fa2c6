package loader

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// reads finds what a policy's SQL reads. It goes by tokens, so it needs no parser to take the SQL.
type reads struct {
	plan  *plan
	known Definitions
	// relations holds each name that has been looked up, with nil for one that stands for nothing.
	relations map[source.TableName]*relation
	// tables holds those that each query reads, itself or through views.
	tables map[*sqltext.Query][]*schema.Table
	routines
}

// A relation is a table or a view.
type relation struct {
	table      *schema.Table   // nil for one of the server's own
	definition string          // a view's, if it may be read
	tables     []*schema.Table // itself, or those under the view
}

func qualify(name sqltext.Name, database string) source.TableName {
	return source.TableName{Database: cmp.Or(name.Database, database), Table: name.Name}
}

// findReads adds to the plan's tables and views all that the policy's queries read.
func (p *plan) findReads(ctx context.Context, known Definitions) error {
	p.reads = &reads{plan: p, known: known, relations: map[source.TableName]*relation{}, tables: map[*sqltext.Query][]*schema.Table{}}
	queries := []*sqltext.Query{p.policy.Query}
	for _, src := range p.policy.Sources {
		queries, p.Indirect = append(queries, src.Lookup), p.Indirect || len(src.Via) > 0
	}
	for _, query := range queries {
		if query == nil {
			continue
		}
		// A name that is not found is a common table expression, or fails the query itself.
		tables, _, err := p.reads.findAll(ctx, query.Tables, p.loader.dsn.Database)
		if err != nil {
			return err
		}
		p.reads.tables[query] = tables
		p.reads.noteCalls(query.Functions, caller{database: p.loader.dsn.Database})
	}
	err := p.reads.findRoutines(ctx)
	p.Queries = p.textOf(queries)
	return err
}

// textOf returns source.Plan.Queries, which is empty unless the policy itself shows all that it reads.
func (p *plan) textOf(queries []*sqltext.Query) string {
	if len(p.Views) > 0 || p.Indirect || p.policy.Query == nil && len(p.policy.Config.Columns) == 0 {
		return ""
	}
	texts := slices.Clone(p.policy.Config.Columns)
	for _, query := range queries {
		if query != nil {
			texts = append(texts, query.Parts...)
		}
	}
	return strings.Join(texts, " ")
}

// findAll returns the tables that some names stand for, and the names that stand for none.
func (r *reads) findAll(ctx context.Context, names []sqltext.Name, database string) (tables []*schema.Table, absent []sqltext.Name, _ error) {
	for _, name := range names {
		if name.Database == "" && strings.EqualFold(name.Name, "dual") {
			continue
		}
		found, err := r.find(ctx, qualify(name, database))
		if err != nil {
			return nil, nil, err
		}
		if found == nil {
			absent = append(absent, name)
			continue
		}
		for _, table := range found.tables {
			if !slices.Contains(tables, table) {
				tables = append(tables, table)
			}
		}
	}
	return tables, absent, nil
}

func (r *reads) find(ctx context.Context, name source.TableName) (*relation, error) {
	if found, asked := r.relations[name]; asked {
		return found, nil
	}
	p := r.plan
	if slices.Contains([]string{"information_schema", "performance_schema", "sys"}, strings.ToLower(name.Database)) {
		r.relations[name] = &relation{}
		return r.relations[name], p.checkVolatile(name.String(), "the query")
	}
	if r.known[name] == nil {
		stored, exists, err := r.spelling(ctx, name)
		if err != nil || !exists {
			r.relations[name] = nil
			return nil, err
		}
		if stored != name {
			r.relations[name], err = r.find(ctx, stored)
			return r.relations[name], err
		}
	}
	table, err := p.readTable(ctx, name, r.known)
	if err != nil {
		return nil, err
	}
	found := &relation{table: table}
	r.relations[name] = found
	if table.View {
		return found, r.readView(ctx, found)
	}
	if found.tables = []*schema.Table{table}; !slices.Contains(p.tables, table) {
		p.tables = append(p.tables, table)
	}
	return found, nil
}

// spelling asks how the server spells a name, which matters where it ignores case.
func (r *reads) spelling(ctx context.Context, name source.TableName) (stored source.TableName, exists bool, err error) {
	err = r.plan.loader.each(ctx, func(row [][]byte) error {
		if found := (source.TableName{Database: string(row[0]), Table: string(row[1])}); !exists || found == name {
			stored, exists = found, true
		}
		return nil
	}, "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?", name.Database, name.Table)
	return stored, exists, err
}

func (r *reads) readView(ctx context.Context, view *relation) error {
	p, name := r.plan, view.table.Name
	p.Views = append(p.Views, name)
	err := p.loader.each(ctx, func(row [][]byte) error {
		view.definition = string(row[0])
		return nil
	}, "SELECT VIEW_DEFINITION FROM information_schema.VIEWS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?", name.Database, name.Table)
	if err == nil {
		err = p.checkVolatile(sqltext.Volatile(view.definition), "the view "+name.String())
	}
	if err != nil {
		return err
	}
	body, err := sqltext.ParseBody(view.definition)
	if view.definition == "" || err != nil {
		if view.definition = ""; p.isDeclared(name) {
			return p.checkUnreadable("the view "+name.String(), "SHOW VIEW ON "+schema.QuoteTable(name))
		}
		return source.Denied("the query reads the view %s, whose tables are not known; GRANT SHOW VIEW ON %s, "+
			"or list each under invalidate_on, with via: [%s]", name, schema.QuoteTable(name), name.Table)
	}
	// The server qualifies every table in a definition, so a bare name is not one.
	names := slices.DeleteFunc(body.Tables, func(n sqltext.Name) bool { return n.Database == "" })
	var absent []sqltext.Name
	view.tables, absent, err = r.findAll(ctx, names, name.Database)
	if len(absent) > 0 {
		table := qualify(absent[0], "")
		return source.Denied("table %s, which the view %s reads, does not exist or may not be read: check its name, "+
			"then run GRANT SELECT ON %s TO the user in mysql.url", table, name, schema.QuoteTable(table))
	}
	r.noteCalls(body.Routines, caller{database: name.Database, view: view})
	return err
}

// checkStillAbsent refuses a plan whose query was taken for a table that was created after it was looked for.
func (r *reads) checkStillAbsent(ctx context.Context) error {
	for name, found := range r.relations {
		if found != nil {
			continue
		}
		if _, exists, err := r.spelling(ctx, name); err != nil || exists {
			return cmp.Or(err, source.Misfit("table %s has only just been created", name))
		}
	}
	return nil
}

// bareRules names the tables that a plan which failed was looking for, since a change to one may mend it.
func (r *reads) bareRules() (rules []source.Rule) {
	if r == nil {
		return nil
	}
	for name, found := range r.relations {
		if found == nil || found.table != nil {
			rules = append(rules, source.Rule{Table: name})
		}
	}
	slices.SortFunc(rules, func(a, b source.Rule) int { return strings.Compare(a.Table.String(), b.Table.String()) })
	return rules
}

// checkUnreadable takes a definition that may not be read as volatile.
func (p *plan) checkUnreadable(what, grant string) error {
	if p.policy.Config.TTL != nil {
		return nil
	}
	return source.Denied("the definition of %s may not be read, so its result may change while no row does; "+
		"set ttl to how long that may be served, or GRANT %s to the user in mysql.url", what, grant)
}

// isDeclared reports whether some source is said to be read via a view or function.
func (p *plan) isDeclared(name source.TableName) bool {
	return slices.ContainsFunc(p.policy.Sources, func(src policy.Source) bool { return p.isReadVia(src, name) })
}

func (p *plan) isReadVia(src policy.Source, name source.TableName) bool {
	return slices.ContainsFunc(src.Via, func(text string) bool {
		via, err := p.loader.Table(text)
		return err == nil && strings.EqualFold(via.String(), name.String())
	})
}

// Table implements derive.Catalog. A name that the tokens did not show as a table's may hide others too, so it is an error.
func (r *reads) Table(name source.TableName) (*schema.Table, string, error) {
	found, asked := r.relations[name]
	switch {
	case !asked:
		return nil, "", source.Misfit("it is unclear whether the query reads the table %s; write its name in backticks", name)
	case found == nil:
		return nil, "", nil
	}
	return found.table, found.definition, nil
}
