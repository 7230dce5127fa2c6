package loader

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// checkVolatile refuses what sqltext.Volatile has found somewhere, unless the policy says how long its result may be kept.
func (p *plan) checkVolatile(found, where string) error {
	if err := p.policy.CheckVolatile(found, where); err != nil {
		return source.Misfit("%v", err)
	}
	return nil
}

var textBuilder = regexp.MustCompile(`CONCAT|^JSON_(ARRAY|OBJECT|MERGE|SET|INSERT)|^(REPEAT|REPLACE|[LR]PAD|INSERT|SPACE|HEX|TO_BASE64|UNCOMPRESS)$`)

// checkExpressions looks at what a query computes. isInstant tells which of its placeholders stand for a TIMESTAMP.
func (p *plan) checkExpressions(query *sqltext.Query, isInstant func(param string) bool) error {
	if query.EscapesQuote && strings.Contains(p.settings.sqlMode, "NO_BACKSLASH_ESCAPES") {
		return source.Misfit("the query has a backslash before a quote, and the server's sql_mode has NO_BACKSLASH_ESCAPES; write the quote twice, or the backslash as CHAR(92)")
	}
	for _, function := range query.Functions {
		name := strings.ToUpper(function.Name)
		p.buildsText = p.buildsText || textBuilder.MatchString(name)
		if name == "FROM_UNIXTIME" || name == "UNIX_TIMESTAMP" {
			p.converts = name + "()"
		}
	}
	for _, table := range p.tables {
		for _, column := range table.Columns {
			if column.Kind == schema.Timestamp && slices.ContainsFunc(query.Mentions, func(m sqltext.Mention) bool {
				return strings.EqualFold(m.Name, column.Name) && (m.Computed || m.Param != "" && !isInstant(m.Param))
			}) {
				p.converts = "the TIMESTAMP " + column.Name
			}
			if !query.Star && !query.Names(column.Name) {
				continue
			}
			if err := p.checkVirtual(table, column); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkVirtual looks at a column that is read, in case it is computed then.
func (p *plan) checkVirtual(table *schema.Table, column *schema.Column) error {
	for _, operand := range table.Columns {
		if column.Expression == "" || operand == column || !strings.Contains(column.Expression, sqltext.Quote(operand.Name)) {
			continue
		}
		if operand.Kind == schema.Timestamp {
			p.converts = "the TIMESTAMP " + operand.Name
		}
		if operand.Index >= column.Index {
			continue // only an earlier one can be virtual too
		}
		if err := p.checkVirtual(table, operand); err != nil {
			return err
		}
	}
	return p.checkVolatile(sqltext.Volatile(column.Expression), "the virtual column "+column.Name)
}

// checkViews looks at what the views and stored functions compute, once all the tables are known.
func (p *plan) checkViews(context.Context) error {
	for _, name := range p.Views {
		p.mayConvert("the view " + name.String())
		inner, err := sqltext.Parse(p.reads.relations[name].definition)
		p.opaque = p.opaque || err != nil || inner.InnerOrder || inner.Ordered && !inner.Limited
		if err != nil {
			inner = &sqltext.Query{Shape: sqltext.Shape{Star: true}}
			p.buildsText = true
		}
		inner.EscapesQuote = false // the server has read it already
		if err := p.checkExpressions(inner, func(string) bool { return false }); err != nil {
			return err
		}
	}
	for _, name := range p.reads.called {
		p.mayConvert("the function " + name.String())
	}
	return nil
}

// mayConvert notes a view or a stored function, which may do anything with a TIMESTAMP.
func (p *plan) mayConvert(what string) {
	for _, table := range p.tables {
		if slices.ContainsFunc(table.Columns, func(c *schema.Column) bool { return c.Kind == schema.Timestamp }) {
			p.converts = what + ", which may read a TIMESTAMP"
		}
	}
}

func (p *plan) checkZone(context.Context) error {
	if zone := p.settings.zone; zone.Name() == "" && zone.Varies() && p.converts != "" {
		return source.Misfit("it computes with %s, for which the server must know the zone %s; "+
			"load its zone tables with mysql_tzinfo_to_sql, or set mysql.time_zone to an offset", p.converts, p.settings.zoneName)
	}
	return nil
}
