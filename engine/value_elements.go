package engine

import (
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/listpack"
	"github.com/tiercel-cache/tiercel/internal/glob"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// elements is what scanning and random picking need of a hash, set or sorted set.
// It has one of a table, integers and a list.
type elements struct {
	count    int
	table    *hashtable.Table
	integers sortedInts
	list     listpack.List
	paired   bool // in the list, a value follows each name
}

// skip returns the place of the element so many after another. A place is an offset, or an integer's index.
func (from *elements) skip(place, count int) int {
	switch {
	case from.integers.width > 0:
		return place + count
	case from.paired:
		count *= 2
	}
	return from.list.Skip(place, count)
}

// An elementWriter writes the elements that match a pattern.
type elementWriter struct {
	out     *resp.Writer
	pattern []byte       // nil matches all
	value   func([]byte) // writes it after the name, unless nil
	nested  bool         // the two make an array
	replies int          // written so far
}

func (w *elementWriter) write(name, value []byte) {
	if w.pattern != nil && !glob.Match(w.pattern, name) {
		return
	}
	if w.replies++; w.nested {
		w.out.Array(2)
	} else if w.value != nil {
		w.replies++
	}
	if w.out.Bulk(name); w.value != nil {
		w.value(value)
	}
}

func (w *elementWriter) writeEntry(e hashtable.Entry) { w.write(e.Key(), e.Value()) }

// writeAt writes an element of a packed collection, and returns the place of the next.
func (w *elementWriter) writeAt(from *elements, place int) (next int) {
	if from.integers.width > 0 {
		var scratch [20]byte
		w.write(strconv.AppendInt(scratch[:0], from.integers.at(place), 10), nil)
		return place + 1
	}
	var value []byte
	name, next := from.list.At(place)
	if from.paired {
		value, next = from.list.At(next)
	}
	w.write(name, value)
	return next
}

// writeAll writes each element of a list as a bulk string.
func (c *session) writeAll(list listpack.List) {
	for list = c.out.ShortBulks(list); len(list) > 0; {
		element, next := list.At(0)
		c.out.Bulk(element)
		list = c.out.ShortBulks(list[next:])
	}
}

// echoBulk writes a bulk string and returns the copy in the reply, which outlives a change to its source.
func (c *session) echoBulk(value []byte) []byte {
	c.out.Bulk(value)
	end := c.out.Len() - len("\r\n")
	return c.out.Buf[end-len(value) : end]
}
