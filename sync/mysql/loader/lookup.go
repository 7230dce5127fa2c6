package loader

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/mysql/derive"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// maxFound is the most rows that a generated lookup may find. Long before, it is cheaper to drop every key.
const maxFound = 50_000

// A lookup is a query that leads from changed rows to keys: a source's `keys`, or one that is generated.
type lookup struct {
	// params are the first of the rule's Columns. The others go straight into the keys.
	params []*schema.Column
	found  []*schema.Column
	// flagged says that each row found ends with a digit for each changed row: 1 if that leads to it.
	flagged bool
	// text is what follows SELECT in the query for so many changed rows.
	text func(rows int) string
}

func joinLookup(rule *derive.Rule) *lookup {
	l := &lookup{flagged: len(rule.Ties) > 0}
	for _, link := range rule.Hops[0].On {
		l.params = append(l.params, link.From)
	}
	for _, t := range rule.Found {
		l.found = append(l.found, t.Column)
	}
	found, from, condition := rule.Lookup()
	l.text = func(rows int) string {
		selected := strings.Join(found, ", ")
		if l.flagged {
			selected += ", CONCAT(" + repeat(condition, ", ", rows) + ")"
		}
		return "DISTINCT " + selected + " FROM " + from + " WHERE " + repeat(condition, " OR ", rows) + " LIMIT " + strconv.Itoa(maxFound)
	}
	return l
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
	l := &lookup{found: p.keys}
	for _, name := range query.Params {
		column, err := p.tables[src].KeyColumn(name)
		if err != nil {
			return err
		}
		l.params = append(l.params, column)
	}
	inner := query.SQL(func(i int) string { return l.params[i].Placeholder() })
	columns, err := p.describe(ctx, "SELECT * FROM ("+inner+") q LIMIT 0", make([]driver.Value, len(l.params)))
	if err != nil {
		return err
	}
	names := p.policy.Pattern.Names()
	if len(columns) != len(names) {
		return source.Misfit("it selects %d columns; want one for each of the key's placeholders (%s)", len(columns), strings.Join(names, ", "))
	}
	selects := make([]int, len(columns)) // by name, in whatever order, or else by position
	for i, column := range columns {
		selects[i] = p.policy.Pattern.Index(column.name)
	}
	if slices.Contains(selects, -1) {
		for i := range selects {
			selects[i] = i
		}
	}
	expressions := make([]string, len(names))
	for i, at := range selects {
		if p.keys[at] == nil {
			p.keys[at], p.keysIn[at], err = p.findColumn(query, columns[i].name)
			if err != nil {
				return err
			}
		}
		expressions[at] = p.keys[at].Select("q." + sqltext.Quote(columns[i].name))
	}
	l.text = func(rows int) string {
		return repeat(strings.Join(expressions, ", ")+" FROM ("+inner+") q", " UNION ALL SELECT ", rows)
	}
	p.lookups[src] = l
	err = p.checkExpressions(query, func(param string) bool { return l.params[slices.Index(query.Params, param)].Kind == schema.Timestamp })
	if err != nil || p.Derived {
		return err
	}
	// It runs after the change, so a row that it follows may have gone or moved by then. That row's own change must find the key.
	_, err = p.derive(query, selects)
	return err
}

// findColumn returns the named column of a table or view that the query reads, and that table.
func (p *plan) findColumn(query *sqltext.Query, name string) (*schema.Column, source.TableName, error) {
	for _, mention := range query.Tables {
		if table, _, _ := p.reads.Table(qualify(mention, p.loader.dsn.Database)); table != nil {
			if column, err := table.KeyColumn(name); err == nil {
				return column, table.Name, nil
			}
		}
	}
	return nil, source.TableName{}, source.Misfit("the type of %s is unknown; select a table's column under its own name", name)
}

var (
	errRepeatedHour = errors.New("a TIMESTAMP lies in the hour that the clocks repeat")
	errTooManyFound = errors.New("the changed rows lead to too many keys")
)

func (p *plan) Lookup(ctx context.Context, rule int, changed [][][]byte, visit func(values [][]byte) error) error {
	l, size, zone := p.lookups[rule], batchSize(len(changed)), p.usualZone()
	args, err := l.arguments(changed, size, zone)
	if err != nil {
		return err
	}
	p.loader.queries.Add(1)
	values, rows := make([][]byte, len(p.Rules[rule].Placeholders)), 0
	return p.loader.eachIn(ctx, p.session(zone), func(row [][]byte) error {
		rows++
		switch known, repeated := canonicalValuesOf(l.found, values, row, zone); {
		case rows == maxFound:
			return errTooManyFound
		case repeated:
			return errRepeatedHour
		case !known:
			return nil
		case !l.flagged:
			return visit(values)
		}
		for i, flags := 0, row[len(l.found)]; i < len(changed); i++ {
			if i < len(flags) && flags[i] == '0' {
				continue
			}
			copy(values[len(l.found):], changed[i][len(l.params):])
			if err := visit(values); err != nil {
				return err
			}
		}
		return nil
	}, p.loader.limited()+l.text(size), args...)
}

// arguments binds changed rows, and the last again up to size.
func (l *lookup) arguments(changed [][][]byte, size int, zone *schema.Zone) (args []driver.Value, _ error) {
	for i := range size {
		for j, column := range l.params {
			text := changed[min(i, len(changed)-1)][j]
			if !column.Accepts(text) {
				return nil, source.Misfit("the column %s holds a value that its type does not, or has changed its type", column.Name)
			}
			arg, repeated := bindIn(zone, column, text)
			if repeated {
				return nil, errRepeatedHour
			}
			args = append(args, arg)
		}
	}
	if l.flagged {
		args = append(args, args...)
	}
	return args, nil
}
