package loader

import (
	"context"
	"database/sql/driver"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/mysql/derive"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// The most keys in one query.
const (
	maxTableBatch  = 256
	maxFoldedBatch = 64 // the server compares each row with each key
	maxQueryBatch  = 16 // the server plans the query once for each key
)

const noRows = " LIMIT 0"

// A selection is the query that loads a policy's keys. Each row of its result starts
// with columns that say which keys it belongs to, unless there is only one.
type selection struct {
	routing routing
	leading int            // how many columns come before the fields
	params  []int          // which placeholder each of one key's arguments is
	blank   []driver.Value // one key's arguments, where there is no key
	columns []string       // the table's columns that it reads, unless the policy has a query
	texts   map[int]string // by number of keys
	probe   string         // has the columns of the text for one key, and with blank finds next to nothing
	most    int
	unique  bool
	// parents are the cascading foreign keys of child, in which a key names one row by childKey.
	// In a result, their columns follow the key's columns or its number.
	parents  []parent
	child    *schema.Table
	childKey []*schema.Column
	fields   []field
}

type routing uint8

const (
	byKeyColumns routing = iota // the key's columns
	byFlags                     // the key's columns, then a digit for each key: 1 if the collation finds it equal
	byNumber                    // the key's position in the batch
	unrouted                    // nothing: the policy's query is sent as it was written
)

// batchSize rounds a number of keys up to a power of four, so that few statements serve all batches.
func batchSize(keys int) int {
	size := 1
	for size < keys {
		size *= 4
	}
	return size
}

func (p *plan) planRead(ctx context.Context) (err error) {
	switch {
	case !p.policy.Loads() && p.policy.Query != nil:
		return p.tryQuery(ctx)
	case !p.policy.Loads():
		return nil
	case p.policy.Query != nil:
		if p.policy.Format.Booleans {
			p.aliases = derive.AliasesIn(p.policy.Query, p.settings.sqlMode)
		}
		err = p.planQuery(ctx)
	default:
		err = p.planTable(ctx)
	}
	if err == nil {
		err = p.checkFields(p.read.fields)
	}
	if err != nil {
		return err
	}
	p.Query = strings.TrimPrefix(strings.Replace(p.read.texts[1], p.loader.limited(), "SELECT ", 1), p.loader.limitedOnMariaDB())
	p.MaxBatch, p.MayBeSlow = p.read.most, !p.read.unique
	for _, f := range p.read.fields {
		p.Signature += string(f.member) + strconv.Itoa(int(f.encoding))
		if f.hidden {
			p.Hidden = append(p.Hidden, string(f.name))
		}
	}
	return nil
}

func (s *selection) write(text func(keys int) string) {
	s.texts = map[int]string{}
	for size := 1; size <= s.most; size *= 4 {
		s.texts[size] = text(size)
	}
	s.probe = s.texts[1] + noRows
}

func (p *plan) planTable(ctx context.Context) error {
	table := p.tables[0]
	s := &selection{leading: len(p.keys), most: maxTableBatch, unique: p.isUnique(), blank: make([]driver.Value, len(p.keys))}
	p.read = s
	selected, err := p.chooseColumns(table)
	if err != nil {
		return err
	}
	if s.unique {
		s.chooseParents(table, p.keys)
		s.leading += len(s.parentExpressions())
	}
	var conditions []string
	for i, column := range p.keys {
		s.params = append(s.params, i)
		conditions = append(conditions, sqltext.Quote(column.Name)+" = "+column.Placeholder())
	}
	condition, order := "("+strings.Join(conditions, " AND ")+")", ""
	index := orderingIndex(table)
	if p.policy.Load.IsOrdered() && index != nil {
		order, s.columns = " ORDER BY "+schema.QuoteList(index), append(s.columns, index...)
	}
	switch {
	case len(p.keys) == 0:
		s.most, condition = 1, "TRUE"
	case p.hasFolds():
		s.routing, s.most, s.leading = byFlags, maxFoldedBatch, s.leading+1
	}
	if p.policy.Load.IsOrdered() && !s.unique && !isTotalOrder(table, index) {
		s.most = 1 // rows come in the order of the index that the server picks, which depends on the number of keys
	}
	opening := p.loader.limited()
	if s.unique {
		// The server's timer would add a tenth to such a query. It can be slow only by
		// waiting for a table's lock, and the session has a limit on that.
		opening = "SELECT "
	}
	s.write(func(keys int) string {
		leading, where := append(p.keyExpressions(), s.parentExpressions()...), repeat(condition, " OR ", keys)
		if s.routing == byFlags {
			leading = append(leading, "CONCAT("+repeat(condition, ", ", keys)+")")
		}
		if len(p.keys) == 1 {
			where = sqltext.Quote(p.keys[0].Name) + " IN (" + repeat(p.keys[0].Placeholder(), ",", keys) + ")"
		}
		return opening + strings.Join(append(leading, selected...), ", ") + " FROM " + schema.QuoteTable(table.Name) + " WHERE " + where + order
	})
	columns, err := p.describeRead(ctx, 1)
	s.fields = p.fieldsOf(columns)
	return err
}

// chooseColumns returns what a policy without a query selects, quoted.
func (p *plan) chooseColumns(table *schema.Table) (selected []string, err error) {
	names := p.policy.Config.Columns
	for _, column := range table.Columns {
		switch {
		case column.Invisible || len(p.policy.Config.Columns) > 0:
		case p.hides(table, column):
			p.Hidden = append(p.Hidden, column.Name)
		default:
			names = append(names, column.Name)
		}
	}
	if len(names) == 0 {
		return nil, source.Misfit("every column of %s looks secret; list those to serve under columns", table.Name)
	}
	for _, name := range names {
		column, err := table.Column(name)
		if err == nil {
			err = p.checkVirtual(table, column)
		}
		if err != nil {
			return nil, err
		}
		if slices.Contains(selected, sqltext.Quote(name)) {
			return nil, source.Misfit("columns lists %s twice", name)
		}
		selected, p.read.columns = append(selected, sqltext.Quote(name)), append(p.read.columns, name)
	}
	return selected, nil
}

// orderingIndex returns the first unique index that is made of columns, or nil.
func orderingIndex(table *schema.Table) []string {
	if i := slices.IndexFunc(table.Unique, func(index []string) bool { return !slices.Contains(index, "") }); i >= 0 {
		return table.Unique[i]
	}
	return nil
}

// isTotalOrder reports whether no two rows are equal in a unique index, as they can be with NULL.
func isTotalOrder(table *schema.Table, index []string) bool {
	return index != nil && !slices.ContainsFunc(table.Columns, func(c *schema.Column) bool { return c.Nullable && slices.Contains(index, c.Name) })
}

// arguments is how many arguments the query for some keys takes.
func (s *selection) arguments(keys int) int {
	if s.routing == byFlags {
		return 2 * keys * len(s.params)
	}
	return keys * len(s.params)
}

// describeRead returns the columns that make up the values, in the statement for some keys.
func (p *plan) describeRead(ctx context.Context, keys int) ([]resultColumn, error) {
	text := p.read.texts[keys] + noRows
	if keys == 1 {
		text = p.read.probe
	}
	columns, err := p.describe(ctx, text, slices.Repeat(p.read.blank, p.read.arguments(keys)/max(1, len(p.read.params))))
	if err != nil {
		return nil, err
	}
	return columns[p.read.leading:], nil
}

func (p *plan) fieldsOf(columns []resultColumn) []field {
	fields := make([]field, 0, len(columns))
	for _, column := range columns {
		holdsJSON := slices.ContainsFunc(p.tables, func(t *schema.Table) bool {
			c, err := t.Column(column.name)
			return err == nil && c.HoldsJSON
		})
		fields = append(fields, newField(column, holdsJSON, p.settings.zone))
	}
	p.hideUnnamed(fields)
	p.applyFormat(fields, columns)
	return fields
}

// describe returns the columns of a query that selects no rows.
func (p *plan) describe(ctx context.Context, query string, args []driver.Value) (columns []resultColumn, err error) {
	err = p.loader.read(ctx, p.session(p.usualZone()), query, args, nil, func(rows schema.Rows) error {
		columns = columnsOf(rows)
		return nil
	})
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok && !schema.IsTransient(e) {
		err = &source.MisfitError{Message: "the server refuses the query: " + e.Message, Denied: schema.IsDenied(e)}
		if e.Number == erDupFieldName {
			err = sameNamesError{err}
		}
	}
	return columns, err
}

const erDupFieldName = 1060

// A sameNamesError says that two columns of a derived table have one name, as those of a result may.
type sameNamesError struct{ error }

func (e sameNamesError) Unwrap() error { return e.error }

func repeat(text, separator string, n int) string { return strings.Repeat(text+separator, n-1) + text }
