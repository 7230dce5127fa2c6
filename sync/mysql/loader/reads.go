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

func qualify(name sqltext.Name, database string) source.TableName {
	return source.TableName{Database: cmp.Or(name.Database, database), Table: name.Name}
}

// checkReads refuses a query that reads anything whose changes the policy would miss.
// within names the view that the query defines, if it does, and definition is that view's text.
func (p *plan) checkReads(ctx context.Context, query *sqltext.Query, database, within, definition string) error {
	for _, mention := range query.Tables {
		if err := p.checkTable(ctx, qualify(mention, database), within); err != nil {
			return err
		}
	}
	checked := map[source.TableName]bool{}
	for _, mention := range query.Functions {
		name := qualify(mention, database)
		if checked[name] {
			continue
		}
		checked[name] = true
		// In a definition the server quotes the names of stored functions, and of no others.
		isStored := strings.Contains(definition, schema.Quote(mention.Name)+"(")
		if err := p.checkFunction(ctx, name, within, isStored); err != nil {
			return err
		}
	}
	return nil
}

// checkFunction passes a name that is no stored function's. The server lists only those on which
// the user has a privilege, but a view may call others, which isStored vouches for.
func (p *plan) checkFunction(ctx context.Context, name source.TableName, within string, isStored bool) error {
	var definition string // NULL if it may not be read
	grant := "EXECUTE ON FUNCTION " + schema.QuoteTable(name) + " and "
	err := p.loader.each(ctx, func(row [][]byte) error {
		isStored, definition, grant = true, string(row[0]), ""
		return nil
	}, "SELECT ROUTINE_DEFINITION FROM information_schema.ROUTINES WHERE ROUTINE_TYPE = 'FUNCTION' AND ROUTINE_SCHEMA = ? AND ROUTINE_NAME = ?",
		name.Database, name.Table)
	if err != nil || !isStored {
		return err
	}
	if !p.isDeclared(name) {
		return source.Misfit("the query calls the stored function %s%s, whose tables are not declared; "+
			"list each under invalidate_on, with via: [%s]", name, within, name.Table)
	}
	what := "the function " + name.String()
	p.mayConvert(what)
	if definition == "" {
		return p.checkUnreadable(what, grant+"SHOW_ROUTINE ON *.* (on MariaDB, SELECT ON mysql.proc)")
	}
	return p.checkVolatile(sqltext.Volatile(definition), what)
}

// checkUnreadable takes a definition that may not be read as volatile.
func (p *plan) checkUnreadable(what, grant string) error {
	if p.policy.Config.TTL != nil {
		return nil
	}
	return source.Denied("the definition of %s may not be read, so its result may change while no row does; "+
		"set ttl to how long that may be served, or GRANT %s to the user in mysql.url", what, grant)
}

func (p *plan) checkTable(ctx context.Context, name source.TableName, within string) error {
	if slices.Contains(p.Views, name) || p.isSource(name) {
		return nil
	}
	if strings.EqualFold(name.Database, "information_schema") { // MySQL takes its names in any case, but lists them in one
		name = source.TableName{Database: "information_schema", Table: strings.ToUpper(name.Table)}
	}
	var found, isView bool
	var definition string
	err := p.loader.each(ctx, func(row [][]byte) error {
		// The server says how it spells the name, which matters where it ignores case.
		if stored := (source.TableName{Database: string(row[0]), Table: string(row[1])}); !found || stored == name {
			found, isView, name = true, strings.HasSuffix(string(row[2]), "VIEW"), stored
		}
		return nil
	}, "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE FROM information_schema.TABLES WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?", name.Database, name.Table)
	switch {
	case err != nil, p.isSource(name), !found && within == "":
		return err // a name that is not found is a common table expression, or fails the query itself
	case !found && strings.EqualFold(name.Table, "dual"):
		return nil
	case !isView:
		return source.Misfit("the query reads %s%s, which invalidate_on does not cover; add `- table: %s` with match, keys or all", name, within, name.Table)
	}
	p.Views = append(p.Views, name)
	err = p.loader.each(ctx, func(row [][]byte) error {
		definition = string(row[0])
		return nil
	}, "SELECT VIEW_DEFINITION FROM information_schema.VIEWS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?", name.Database, name.Table)
	if err != nil {
		return err
	}
	if err := p.checkVolatile(sqltext.Volatile(definition), "the view "+name.String()); err != nil {
		return err
	}
	p.mayConvert("the view " + name.String())
	inner, err := sqltext.Parse(definition)
	p.opaque = p.opaque || err != nil || inner.InnerOrder || inner.Ordered && !inner.Limited
	switch {
	case err == nil:
		inner.EscapesQuote = false // the server has read it already
		if err := p.checkExpressions(inner, func(string) bool { return false }); err != nil {
			return err
		}
		// The server qualifies every table in a definition, so a bare name is not one.
		inner.Tables = slices.DeleteFunc(inner.Tables, func(n sqltext.Name) bool { return n.Database == "" })
		return p.checkReads(ctx, inner, name.Database, " through the view "+name.String(), definition)
	case p.isDeclared(name) && definition == "":
		return p.checkUnreadable("the view "+name.String(), "SHOW VIEW ON "+schema.QuoteTable(name))
	case p.isDeclared(name):
		return nil
	}
	return source.Denied("the query reads the view %s%s, whose tables are not declared; list each under invalidate_on, with via: [%s], "+
		"or GRANT SHOW VIEW ON %s so that they can be checked", name, within, name.Table, schema.QuoteTable(name))
}

func (p *plan) isSource(name source.TableName) bool {
	return slices.ContainsFunc(p.tables, func(t *schema.Table) bool { return t.Name == name })
}

// isDeclared reports whether some source is said to be read via a view or function.
func (p *plan) isDeclared(name source.TableName) bool {
	return slices.ContainsFunc(p.policy.Sources, func(src policy.Source) bool {
		return slices.ContainsFunc(src.Via, func(text string) bool {
			via, err := p.loader.Table(text)
			return err == nil && strings.EqualFold(via.String(), name.String())
		})
	})
}
