package loader

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// fieldOverhead is what each of a collection's fields takes beside its text: a slice, and room to grow and sort.
const fieldOverhead = 48

// checkFields refuses columns from which the policy's kind of value cannot be made.
func (p *plan) checkFields(fields []field) error {
	load := p.policy.Load
	if n, words := load.Columns(); n != 0 && len(fields) != n {
		return source.Misfit("load: %s needs a query that selects %s, not %d", load, words, len(fields))
	}
	if i := slices.IndexFunc(fields, func(f field) bool { return f.hidden }); i >= 0 && load.IsCollection() {
		return source.Misfit("%s looks secret; to serve it, select it by name", fields[i].name)
	}
	if load == policy.LoadZSet && !fields[1].isNumber() {
		return source.Misfit("load: zset needs a number for a score, and %s is none; select CAST(... AS DOUBLE), or UNIX_TIMESTAMP(...) of a time", fields[1].name)
	}
	return p.checkNames(fields)
}

// addElement adds a row to a collection. Redis has no NULL, so a row with one is left out.
func (b *batch) addElement(r *source.Result, row [][]byte) {
	b.bytes += fieldOverhead * len(row)
	if slices.ContainsFunc(row, func(value []byte) bool { return value == nil }) {
		return
	}
	r.Value.Type = b.policy.Load.Type()
	for i, value := range row {
		b.text = b.fields[i].appendBare(b.text[:0], value)
		if i == 1 && r.Value.Type == cache.SortedSet {
			score, _ := resp.ParseFloat(b.text) // it is a number of the server's, and none of those is out of range
			if score == 0 {
				score = 0 // not -0, which servers store in different ways
			}
			b.text = resp.AppendFloat(b.text[:0], score)
		}
		r.Value.Fields = append(r.Value.Fields, append([]byte{}, b.text...))
		b.bytes += len(b.text)
	}
}

// mergeDuplicates leaves each member or field once, in a way that does not depend on the order of the rows.
func mergeDuplicates(value *cache.Value) error {
	if value.Type == cache.List || len(value.Fields) == 0 {
		return nil
	}
	elements := slices.Collect(slices.Chunk(value.Fields, value.Type.Width()))
	slices.SortFunc(elements, func(a, b [][]byte) int { return bytes.Compare(a[0], b[0]) })
	merged := make([][]byte, 0, len(value.Fields))
	for i, element := range elements {
		switch last := len(merged) - 1; {
		case i == 0 || !bytes.Equal(element[0], elements[i-1][0]):
			merged = append(merged, element...)
		case value.Type == cache.SortedSet:
			kept, _ := resp.ParseFloat(merged[last])
			if score, _ := resp.ParseFloat(element[1]); score > kept {
				merged[last] = element[1]
			}
		case value.Type == cache.Hash && !bytes.Equal(element[1], merged[last]):
			return source.DataError(fmt.Sprintf("two rows give the field %.64q different values; select a column that is unique, or use GROUP BY", element[0]))
		}
	}
	value.Fields = merged
	return nil
}
