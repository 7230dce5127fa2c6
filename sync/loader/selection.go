package loader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/schema"
)

// The most keys in one query.
const (
	maxTableBatch  = 256
	maxFoldedBatch = 64 // the server compares each row with each key
	maxQueryBatch  = 16 // the server plans the query once for each key
)

// A selection is the query that loads a policy's keys. Each row of its result starts
// with columns that say which keys it belongs to, in one of three ways.
type selection struct {
	routing routing
	leading int            // how many columns come before the fields
	params  []int          // which placeholder each of one key's arguments is
	texts   map[int]string // by number of keys
	most    int
	unique  bool
	fields  []field
}

type routing uint8

const (
	bySpelling routing = iota // the key's columns
	byFlags                   // the key's columns, then a digit for each key: 1 if the collation finds it equal
	byNumber                  // the key's position in the batch
)

// batchSize rounds a number of keys up to a power of four, so that few statements serve all batches.
func batchSize(keys int) int {
	size := 1
	for size < keys {
		size *= 4
	}
	return size
}

// MaxBatch is the most keys that one call of Load takes.
func (p *Plan) MaxBatch() int { return p.read.most }

// Query returns the statement that loads one key, or "" for cache-aside.
func (p *Plan) Query() string {
	if p.read == nil {
		return ""
	}
	return strings.Replace(p.read.texts[1], p.loader.limited(), "SELECT ", 1)
}

func (p *Plan) planRead(ctx context.Context) (err error) {
	switch {
	case !p.policy.Loads():
		return nil
	case p.policy.Query != nil:
		err = p.planQuery(ctx)
	default:
		err = p.planTable(ctx)
	}
	if err != nil {
		return err
	}
	if n := len(p.read.fields); p.policy.Load == policy.LoadValue && n != 1 {
		return refuse("load: value needs a query that selects one column, not %d", n)
	}
	for _, f := range p.read.fields {
		p.Signature += string(f.member) + strconv.Itoa(int(f.encoding))
	}
	return nil
}

func (s *selection) write(text func(keys int) string) {
	s.texts = map[int]string{}
	for size := 1; size <= s.most; size *= 4 {
		s.texts[size] = text(size)
	}
}

func (p *Plan) planTable(ctx context.Context) (err error) {
	table := p.tables[0]
	s := &selection{leading: len(p.keys), most: maxTableBatch, unique: p.isUnique()}
	p.read = s
	var selected, conditions []string
	for _, column := range table.Columns {
		if !column.Invisible && len(p.policy.Config.Columns) == 0 {
			selected = append(selected, schema.Quote(column.Name))
		}
	}
	for _, name := range p.policy.Config.Columns {
		if _, err := table.Column(name); err != nil {
			return err
		}
		if slices.Contains(selected, schema.Quote(name)) {
			return refuse("columns lists %s twice", name)
		}
		selected = append(selected, schema.Quote(name))
	}
	for i, column := range p.keys {
		s.params = append(s.params, i)
		conditions = append(conditions, schema.Quote(column.Name)+" = "+column.Placeholder())
	}
	condition, order := "("+strings.Join(conditions, " AND ")+")", ""
	if p.policy.Load == policy.LoadRows && len(table.Unique) > 0 {
		order = " ORDER BY " + joinQuoted(table.Unique[0])
	}
	switch {
	case len(p.keys) == 0:
		s.most, condition = 1, "TRUE"
	case p.Grouped:
		s.routing, s.most, s.leading = byFlags, maxFoldedBatch, s.leading+1
	}
	opening := p.loader.limited()
	if s.unique {
		// The server's timer would add a tenth to such a query. It can be slow only by
		// waiting for a table's lock, and the session has a limit on that.
		opening = "SELECT "
	}
	s.write(func(keys int) string {
		leading, where := p.keyExpressions(), repeat(condition, " OR ", keys)
		if s.routing == byFlags {
			leading = append(leading, "CONCAT("+repeat(condition, ", ", keys)+")")
		}
		if len(p.keys) == 1 {
			where = schema.Quote(p.keys[0].Name) + " IN (" + repeat(p.keys[0].Placeholder(), ",", keys) + ")"
		}
		return opening + strings.Join(append(leading, selected...), ", ") + " FROM " + table.Name.SQL() + " WHERE " + where + order
	})
	s.fields, err = p.describeFields(ctx, 1)
	return err
}

func (p *Plan) planQuery(ctx context.Context) (err error) {
	query := p.policy.Query
	s := &selection{routing: byNumber, leading: 1, most: maxQueryBatch}
	p.read = s
	for _, name := range query.Params {
		s.params = append(s.params, p.policy.Pattern.Index(name))
	}
	inner := query.SQL(func(i int) string {
		if column := p.keys[s.params[i]]; column != nil {
			return column.Placeholder()
		}
		return "?"
	})
	if query.Ordered && !query.Limited {
		// Without a limit, the server is free to ignore the order of a derived table.
		inner += " LIMIT 9223372036854775807"
	}
	if len(s.params) == 0 {
		s.most = 1
	}
	s.write(func(keys int) string {
		parts := make([]string, keys)
		for i := range parts {
			parts[i] = fmt.Sprintf("%d, q.* FROM (%s) q", i, inner)
		}
		return p.loader.limited() + strings.Join(parts, " UNION ALL SELECT ")
	})
	if s.fields, err = p.describeFields(ctx, 1); err != nil {
		return err
	}
	if s.most > 1 {
		// A UNION can change a column's type, and multiplies the tables towards the server's limits.
		batched, err := p.describeFields(ctx, s.most)
		if IsOutage(err) {
			return err
		}
		if !slices.EqualFunc(s.fields, batched, func(a, b field) bool { return a.encoding == b.encoding && a.encoding != asBits }) {
			s.most = 1
		}
	}
	return p.checkReads(ctx, query, p.loader.database, "")
}

// arguments is how many arguments the query for some keys takes.
func (s *selection) arguments(keys int) int {
	if s.routing == byFlags {
		return 2 * keys * len(s.params)
	}
	return keys * len(s.params)
}

func (p *Plan) describeFields(ctx context.Context, keys int) ([]field, error) {
	columns, err := p.loader.describe(ctx, p.read.texts[keys]+" LIMIT 0", p.read.arguments(keys))
	if err != nil {
		return nil, err
	}
	return p.fieldsOf(columns), nil
}

func (p *Plan) fieldsOf(columns []resultColumn) []field {
	fields := make([]field, 0, len(columns))
	for _, column := range columns[p.read.leading:] {
		holdsJSON := slices.ContainsFunc(p.tables, func(t *schema.Table) bool {
			c, err := t.Column(column.name)
			return err == nil && c.HoldsJSON
		})
		fields = append(fields, newField(column, holdsJSON))
	}
	return fields
}

// describe returns the columns of a query that selects no rows.
func (l *Loader) describe(ctx context.Context, query string, arguments int) (columns []resultColumn, err error) {
	err = l.read(ctx, query, make([]any, arguments), func(rows schema.Rows) error {
		columns = columnsOf(rows)
		return nil
	})
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok && !isTransient(e) {
		return nil, refuse("the server refuses the query: %s", e.Message)
	}
	return columns, err
}

// isTransient reports whether the server might accept the same statement later.
func isTransient(e *mysql.MySQLError) bool {
	const lockWait, mariaDBKilled, mariaDBTimeout, mysqlTimeout = 1205, 1927, 1969, 3024
	return isOverload(e) || slices.Contains([]string{"08", "28", "40", "70"}, sqlStateClass(e)) ||
		slices.Contains([]uint16{lockWait, mariaDBKilled, mariaDBTimeout, mysqlTimeout}, e.Number)
}

func repeat(text, separator string, n int) string { return strings.Repeat(text+separator, n-1) + text }

func joinQuoted(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = schema.Quote(name)
	}
	return strings.Join(quoted, ", ")
}
