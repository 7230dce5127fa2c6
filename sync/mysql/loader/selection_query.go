package loader

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/sync/mysql/derive"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// planQuery makes a batch a UNION of the query for each key, where that is sure to give what the query gives alone.
func (p *plan) planQuery(ctx context.Context) error {
	query := p.policy.Query
	if err := derive.Check(query, p.settings.sqlMode); err != nil {
		return source.Misfit("%v", err)
	}
	s := &selection{routing: byNumber, leading: 1, most: maxQueryBatch}
	p.read = s
	for _, name := range query.Params {
		s.params = append(s.params, p.policy.Pattern.Index(name))
	}
	written := query.SQL(func(i int) string {
		if column := p.keys[s.params[i]]; column != nil {
			return column.Placeholder()
		}
		return "?"
	})
	derived := "(" + written + ") q"
	if query.Ordered && !query.Limited {
		// Without a limit, the server is free to ignore the order of a derived table.
		derived = "(" + written + " LIMIT 9223372036854775807) q"
	}
	if query.Ordered && p.settings.hasRownum {
		// MariaDB's temporary table puts a short row wherever it fits, unless the statement numbers rows.
		derived += " WHERE ROWNUM() > 0"
	}
	s.write(func(keys int) string {
		parts := make([]string, keys)
		for i := range parts {
			parts[i] = fmt.Sprintf("%d, q.* FROM %s", i, derived)
		}
		return p.loader.limited() + strings.Join(parts, " UNION ALL SELECT ")
	})
	columns, err := p.describeRead(ctx, 1)
	if err != nil {
		return err
	}
	s.fields = p.fieldsOf(columns)
	err = p.checkExpressions(query, func(param string) bool {
		column := p.keys[p.policy.Pattern.Index(param)]
		return column != nil && column.Kind == schema.Timestamp
	})
	if err == nil {
		err = p.checkReads(ctx, query, p.loader.dsn.Database, "", "")
	}
	if err != nil {
		return err
	}

	// An order that the outermost query does not state is kept only by a statement that reads nothing else.
	borrowsOrder := p.policy.Load.IsOrdered() && !query.Ordered && (query.InnerOrder || p.opaque)
	losesOrder := p.policy.Load.IsOrdered() && query.Ordered && (query.Compound || !p.settings.hasRownum)
	switch {
	case p.settings.mariaDB && (borrowsOrder || losesOrder):
		s.routing, s.leading, s.most = unrouted, 0, 1
		s.texts, s.probe = map[int]string{1: p.loader.limitedOnMariaDB() + written}, "SELECT * FROM "+derived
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
