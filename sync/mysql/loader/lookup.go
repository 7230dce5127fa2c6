package loader

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// A lookup is a source's `keys` query.
type lookup struct {
	params []*schema.Column
	text   string // selects what plan.canonicalValues reads
}

func (p *plan) planLookups(ctx context.Context) error {
	for s, src := range p.policy.Sources {
		if src.Lookup == nil {
			continue
		}
		if err := p.planLookup(ctx, s, src.Lookup); err != nil {
			return fmt.Errorf("keys query of %s: %w", src.Table, err)
		}
	}
	return nil
}

func (p *plan) planLookup(ctx context.Context, src int, query *sqltext.Query) error {
	l := &lookup{}
	for _, name := range query.Params {
		column, err := p.tables[src].KeyColumn(name)
		if err != nil {
			return err
		}
		l.params = append(l.params, column)
	}
	inner := query.SQL(func(i int) string { return l.params[i].Placeholder() })
	columns, err := p.describe(ctx, "SELECT * FROM ("+inner+") q LIMIT 0", len(l.params))
	if err != nil {
		return err
	}
	names := p.policy.Pattern.Names()
	if len(columns) != len(names) {
		return source.Misfit("it selects %d columns; want one for each of the key's placeholders (%s)", len(columns), strings.Join(names, ", "))
	}
	selected := make([]string, len(columns))
	for i, column := range columns {
		selected[i] = column.name
	}
	if !slices.ContainsFunc(selected, func(name string) bool { return p.policy.Pattern.Index(name) < 0 }) {
		selected = names // matched by name, in whatever order
	}
	expressions := make([]string, len(names))
	for i, name := range selected {
		if p.keys[i] == nil {
			p.keys[i], p.keysIn[i], err = p.findColumn(ctx, query, name)
			if err != nil {
				return err
			}
		}
		expressions[i] = p.keys[i].Select("q." + schema.Quote(name))
	}
	l.text = strings.Join(expressions, ", ") + " FROM (" + inner + ") q"
	p.lookups[src] = l
	err = p.checkExpressions(query, func(param string) bool { return l.params[slices.Index(query.Params, param)].Kind == schema.Timestamp })
	if err != nil {
		return err
	}
	// A change to a link that it follows moves rows from one key to another.
	return p.checkReads(ctx, query, p.loader.dsn.Database, "", "")
}

// findColumn returns the named column of a table that the query reads, and that table.
func (p *plan) findColumn(ctx context.Context, query *sqltext.Query, name string) (*schema.Column, source.TableName, error) {
	for _, mention := range query.Tables {
		table, err := schema.ReadTable(ctx, p.loader.db, qualify(mention, p.loader.dsn.Database), p.loader.patience())
		if err != nil && !source.IsMisfit(err) {
			return nil, source.TableName{}, err
		}
		if err == nil {
			if column, err := table.KeyColumn(name); err == nil {
				return column, table.Name, nil
			}
		}
	}
	return nil, source.TableName{}, source.Misfit("the type of %s is unknown; select a table's column under its own name", name)
}

var errRepeatedHour = errors.New("a TIMESTAMP lies in the hour that the clocks repeat")

func (p *plan) Lookup(ctx context.Context, src int, changed [][][]byte, visit func(values [][]byte) error) error {
	l := p.lookups[src]
	size, zone := batchSize(len(changed)), p.usualZone()
	var args []driver.Value
	for i := range size {
		for j, text := range changed[min(i, len(changed)-1)] {
			if !l.params[j].Accepts(text) {
				return source.Misfit("the column %s has changed its type", l.params[j].Name)
			}
			arg, repeated := bindIn(zone, l.params[j], text)
			if repeated {
				return errRepeatedHour
			}
			args = append(args, arg)
		}
	}
	p.loader.queries.Add(1)
	values := make([][]byte, len(p.keys))
	return p.loader.eachIn(ctx, p.session(zone), func(row [][]byte) error {
		switch known, repeated := p.canonicalValues(values, row, zone); {
		case repeated:
			return errRepeatedHour
		case !known:
			return nil
		}
		return visit(values)
	}, p.loader.limited()+l.text+strings.Repeat(" UNION ALL SELECT "+l.text, size-1), args...)
}
