package loader

import (
	"context"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/mysql/derive"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// missingIndex returns the statement that adds the first index which a lookup lacks, or "".
func (p *plan) missingIndex(ctx context.Context, hops []derive.Hop) (string, error) {
	for _, hop := range hops {
		serves := func(index []string) bool { return narrows(index, hop.On) }
		if slices.ContainsFunc(hop.Table.Unique, serves) {
			continue
		}
		indexes := map[string][]string{}
		err := p.loader.each(ctx, func(row [][]byte) error {
			indexes[string(row[0])] = append(indexes[string(row[0])], string(row[1]))
			return nil
		}, "SELECT INDEX_NAME, COLUMN_NAME FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? "+
			"AND INDEX_TYPE <> 'FULLTEXT' ORDER BY SEQ_IN_INDEX", hop.Table.Name.Database, hop.Table.Name.Table)
		if err != nil {
			return "", err
		}
		found := false
		for _, index := range indexes {
			found = found || serves(index)
		}
		if found {
			continue
		}
		var columns []string
		for _, link := range hop.On {
			columns = append(columns, sqltext.Quote(link.To.Name))
			if strings.HasSuffix(link.To.Type, "text") || strings.HasSuffix(link.To.Type, "blob") {
				columns[len(columns)-1] += "(191)"
			}
		}
		return "ALTER TABLE " + schema.QuoteTable(hop.Table.Name) + " ADD INDEX (" + strings.Join(columns, ", ") + ")", nil
	}
	return "", nil
}

// narrows reports whether an index starts with columns of a join, among them one that picks out few rows.
func narrows(index []string, on []derive.Link) bool {
	for _, column := range index {
		i := slices.IndexFunc(on, func(link derive.Link) bool { return link.To.Name == column })
		if i < 0 || on[i].Narrows {
			return i >= 0
		}
	}
	return false
}
