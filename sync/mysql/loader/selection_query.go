package loader

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// boundQuery returns the policy's query with a marker for each placeholder, and arguments for which it finds next to nothing.
func (p *plan) boundQuery() (text string, blank []driver.Value) {
	query := p.policy.Query
	blank = make([]driver.Value, len(query.Params))
	return query.SQL(func(i int) string {
		if isCount(query, i) {
			blank[i] = int64(0)
		}
		if column := p.keys[p.policy.Pattern.Index(query.Params[i])]; column != nil {
			return column.InQuery()
		}
		return "?"
	}), blank
}

func (p *plan) checkQuery() error {
	return p.checkExpressions(p.policy.Query, func(param string) bool {
		column := p.keys[p.policy.Pattern.Index(param)]
		return column != nil && column.Kind == schema.Timestamp
	})
}

// tryQuery has the server check a query that is never run, since it only says what the application's values depend on.
func (p *plan) tryQuery(ctx context.Context) error {
	written, blank := p.boundQuery()
	if _, err := p.describe(ctx, "SELECT 1 FROM DUAL WHERE FALSE AND EXISTS ("+written+") LIMIT 0", blank); err != nil {
		return err
	}
	return p.checkQuery()
}

// planQuery makes a batch a UNION of the query for each key, where that is sure to give what the query gives alone.
func (p *plan) planQuery(ctx context.Context) error {
	query := p.policy.Query
	written, blank := p.boundQuery()
	s := &selection{routing: byNumber, leading: 1, most: maxQueryBatch, blank: blank}
	p.read = s
	for _, name := range query.Params {
		s.params = append(s.params, p.policy.Pattern.Index(name))
	}
	derived := "(" + written + ") q"
	if query.Ordered && !query.Limited {
		// Without a limit, the server is free to ignore the order of a derived table.
		derived = "(" + written + " LIMIT 9223372036854775807) q"
	}
	if query.Ordered && p.settings.hasRownum {
		// MariaDB's temporary table puts a short row wherever it fits, unless the statement numbers rows.
		derived += " WHERE ROWNUM() > 0"
	}
	p.chooseQueryParents()
	selected, own := append(p.parentSubqueries(), "q.*"), len(s.params)
	for range selected[1:] {
		for i := range slices.Backward(p.keys) {
			s.params, s.blank = slices.Insert(s.params, 0, i), slices.Insert(s.blank, 0, nil)
		}
	}
	s.leading = len(selected)
	s.write(func(keys int) string {
		parts := make([]string, keys)
		for i := range parts {
			parts[i] = fmt.Sprintf("%d, %s FROM %s", i, strings.Join(selected, ", "), derived)
		}
		return p.loader.limited() + strings.Join(parts, " UNION ALL SELECT ")
	})
	sendAsWritten := func() {
		s.routing, s.leading, s.most = unrouted, 0, 1
		s.parents, s.params, s.blank = nil, s.params[len(s.params)-own:], s.blank[len(s.blank)-own:]
		s.texts = map[int]string{1: p.loader.limitedOnMariaDB() + sqltext.AddHint(written, p.loader.limitHint())}
	}
	columns, err := p.describeRead(ctx, 1)
	if _, ok := errors.AsType[sameNamesError](err); ok {
		sendAsWritten()
		s.probe = s.texts[1] // MariaDB would wrap it too, to add a second LIMIT
		columns, err = p.describeRead(ctx, 1)
	}
	if err != nil {
		return err
	}
	s.fields = p.fieldsOf(columns)
	if err := p.checkQuery(); err != nil {
		return err
	}

	// An order that the outermost query does not state is kept only by a statement that reads nothing else.
	borrowsOrder := p.policy.Load.IsOrdered() && !query.Ordered && (query.InnerOrder || p.opaque)
	losesOrder := p.policy.Load.IsOrdered() && query.Ordered && (query.Compound || !p.settings.hasRownum)
	// MySQL takes a derived table that groups one row for a constant, and drops the rows that ROLLUP adds.
	rollsUp := sqltext.CountWords(written)["ROLLUP"] > 0
	switch {
	case s.routing == unrouted:
	case rollsUp || p.settings.mariaDB && (borrowsOrder || losesOrder):
		sendAsWritten()
		s.probe = "SELECT * FROM " + derived + noRows
	case borrowsOrder || query.SelectsParam || len(s.params) == 0:
		s.most = 1
	default:
		// A UNION also multiplies the tables towards the server's limits.
		batched, err := p.describeRead(ctx, s.most)
		if source.IsOutage(schema.Classify(err)) {
			return err
		}
		if !slices.EqualFunc(columns, batched, p.survivesUnion) {
			s.most = 1
		}
	}
	return nil
}

// survivesUnion reports whether a column's values are the same in a UNION, which stores them first:
// that rounds a float of fixed scale, and turns bits into digits.
func (p *plan) survivesUnion(alone, batched resultColumn) bool {
	fields := []field{newField(alone, true, nil), newField(batched, true, nil)}
	p.applyFormat(fields, []resultColumn{alone, batched})
	a, b := fields[0], fields[1]
	if alone.kind == "FLOAT" || alone.kind == "DOUBLE" {
		return alone == batched && alone.scale == math.MaxInt64
	}
	return a.encoding == b.encoding && alone.kind != "BIT" && alone.scale == batched.scale
}
