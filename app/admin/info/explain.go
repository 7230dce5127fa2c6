package info

import (
	"strings"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
)

// writeEffect writes one of CACHE.EXPLAIN's rules.
func writeEffect(out *resp.Writer, e *invalidate.Effect) {
	m := out.Fields()
	defer m.Close()
	m.Add("table").Text(e.Table.String())
	if e.Reads != nil {
		writeTexts(m.Add("reads"), e.Reads)
	}
	m.Add("drops").Text(e.Drops)
	if len(e.Columns) > 0 {
		writeTexts(m.Add("by"), e.Columns)
	}
	m.TextIfAny("why", e.Why)
	m.TextIfAny("lookup", e.Query)
	m.TextIfAny("missing_index", e.Index)
	if len(e.ByParent) > 0 {
		m.Add("cascades_by").Array(len(e.ByParent))
		for _, columns := range e.ByParent {
			out.Text(strings.Join(columns, ", "))
		}
	}
}

func writeTexts(out *resp.Writer, texts []string) {
	out.Array(len(texts))
	for _, text := range texts {
		out.Text(text)
	}
}
