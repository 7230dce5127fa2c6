package loader

import (
	"bytes"
	"math"
	"strconv"

	"github.com/tiercel-cache/tiercel/sync/source"
)

// zeroDate has no position in a result. MySQL's temporary tables put it for any date that sql_mode forbids, such as 2024-02-00.
var zeroDate = []byte("0000-00-00")

// extendSpan takes a row that has been counted in a result. The span stays nil if any row has no position.
func (p *plan) extendSpan(r *source.Result, row [][]byte) {
	if p.window == nil || p.window.Field >= len(row) || r.Span == nil && r.Rows > 1 {
		return
	}
	value := source.Value{Text: row[p.window.Field], State: source.Known}
	if value.Text == nil {
		value.State = source.Null
	}
	switch position, ok := p.window.Position(value); {
	case !ok, bytes.HasPrefix(value.Text, zeroDate):
		r.Span = nil
	case r.Rows == 1:
		r.Span = &source.Span{First: position, Last: position}
	default:
		r.Span.First, r.Span.Last = min(r.Span.First, position), max(r.Span.Last, position)
	}
}

// closeSpan follows a result's last row.
func (p *plan) closeSpan(r *source.Result, key reading) {
	if p.window == nil {
		return
	}
	if r.Rows == 0 {
		r.Span = &source.Span{First: math.Inf(1), Last: math.Inf(1)}
	}
	count := strconv.FormatUint(p.window.Count, 10)
	if p.window.CountFrom >= 0 {
		count = string(key.values[p.window.CountFrom])
	}
	if r.Span != nil && strconv.Itoa(r.Rows) != count {
		r.Span.Last = math.Inf(1)
	}
}
