package loader

import (
	"context"
	"database/sql/driver"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/mysql/derive"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// maxRoutines bounds the calls of stored routines that are followed for one policy.
const maxRoutines = 1000

// routines holds what is known of the stored functions that a policy calls, and of those that they call.
type routines struct {
	waiting []calls
	called  []source.TableName
	// rules are for the tables that they read. Nothing is known of which rows.
	rules []derive.Rule
}

// A caller is a query, a view or a routine.
type caller struct {
	database string
	view     *relation
	// chain is the routines through which it is reached, and then itself.
	chain []source.TableName
}

// calls holds all the names that one caller calls in one database. Most are built in.
type calls struct {
	caller
	in    string
	names []string
}

func (r *routines) noteCalls(names []sqltext.Name, by caller) {
	first := len(r.waiting)
	for _, mention := range names {
		name := qualify(mention, by.database)
		i := slices.IndexFunc(r.waiting[first:], func(c calls) bool { return c.in == name.Database })
		if i < 0 {
			i, r.waiting = len(r.waiting)-first, append(r.waiting, calls{caller: by, in: name.Database})
		}
		if c := &r.waiting[first+i]; !slices.Contains(c.names, name.Table) {
			c.names = append(c.names, name.Table)
		}
	}
}

func (r *reads) findRoutines(ctx context.Context) error {
	for len(r.waiting) > 0 {
		c := r.waiting[0]
		r.waiting = r.waiting[1:]
		args, definitions := []driver.Value{c.in}, map[string]string{}
		for _, name := range c.names {
			args = append(args, name)
		}
		// The server lists only those on which the user has a privilege, with NULL for a definition that may not be read.
		err := r.plan.loader.each(ctx, func(row [][]byte) error {
			if name := strings.ToLower(string(row[0])); row[1] == nil || definitions[name] == unreadable {
				definitions[name] = unreadable
			} else {
				definitions[name] += string(row[1]) + "\n;" // a function and a procedure may share a name
			}
			return nil
		}, "SELECT ROUTINE_NAME, ROUTINE_DEFINITION FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = ? AND ROUTINE_NAME IN ("+
			repeat("?", ",", len(c.names))+")", args...)
		for _, name := range c.names {
			definition, listed := definitions[strings.ToLower(name)]
			// In a view the server quotes the names of stored functions, and of no others.
			if err == nil && (listed || c.view != nil && strings.Contains(c.view.definition, sqltext.Quote(name)+"(")) {
				err = r.readRoutine(ctx, source.TableName{Database: c.in, Table: name}, definition, c.caller)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// unreadable stands for the definition of a routine that is listed, but not shown. One that is not even listed has "".
const unreadable = "\x00"

func (r *reads) readRoutine(ctx context.Context, name source.TableName, definition string, by caller) error {
	if slices.Contains(by.chain, name) {
		return nil
	}
	if r.called = append(r.called, name); len(r.called) > maxRoutines {
		return source.Misfit("the query leads to more than %d calls of stored routines", maxRoutines)
	}
	p, what, chain := r.plan, "the function "+name.String(), append(slices.Clone(by.chain), name)
	p.Indirect = true
	undeclared := func(why string) error {
		if slices.ContainsFunc(chain, p.isDeclared) {
			return nil
		}
		return source.Denied("the query calls the stored function %s, whose tables are not declared, and %s; "+
			"list each under invalidate_on, with via: [%s]", name, why, chain[0].Table)
	}
	body, err := sqltext.ParseBody(definition)
	if definition == "" || definition == unreadable || err != nil {
		grant := "SHOW_ROUTINE ON *.* (on MariaDB, SELECT ON mysql.proc)"
		if definition == "" {
			grant = "EXECUTE ON FUNCTION " + schema.QuoteTable(name) + " and " + grant
		}
		if err := undeclared("whose definition takes " + grant); err != nil {
			return err
		}
		return p.checkUnreadable(what, grant)
	}
	if err := p.checkVolatile(sqltext.Volatile(definition), what); err != nil {
		return err
	}
	tables, absent, err := r.findAll(ctx, body.Tables, name.Database)
	if i := slices.IndexFunc(absent, func(n sqltext.Name) bool { return !slices.Contains(body.Defined, n) }); i >= 0 {
		err = undeclared("which reads " + absent[i].String() + ", a table that does not exist or may not be read")
	}
	for _, table := range tables {
		if !p.isListedVia(table, chain) {
			r.rules = append(r.rules, derive.Rule{Table: table, Why: what + " reads it"})
		}
	}
	r.noteCalls(body.Routines, caller{database: name.Database, chain: chain})
	return err
}

// isListedVia reports whether the policy says how a table that one of some routines reads leads to keys.
func (p *plan) isListedVia(table *schema.Table, routines []source.TableName) bool {
	for s, src := range p.policy.Sources {
		if p.tables[s] == table && slices.ContainsFunc(routines, func(name source.TableName) bool { return p.isReadVia(src, name) }) {
			return true
		}
	}
	return false
}
