package engine

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/glob"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

var scanCommands = family{
	command.Scan: (*session).scanKeys,
	command.Keys: (*session).listKeys,
}

// A scan is the arguments of SCAN, or of its kin for one collection.
type scan struct {
	cursor   uint64
	count    int
	pattern  []byte // nil matches all
	kind     []byte // SCAN only
	noValues bool   // HSCAN only
}

// parseCursor accepts what C's strtoull does, except a plainly negative number.
func parseCursor(arg []byte) (uint64, error) {
	digits, minus := bytes.CutPrefix(trimSpaceLeft(resp.BeforeNUL(arg)), []byte("-"))
	if !minus {
		digits = bytes.TrimPrefix(digits, []byte("+"))
	}
	cursor, err := strconv.ParseUint(unsafex.String(digits), 10, 64)
	if n, _ := resp.ParseInt(arg); err != nil || n < 0 {
		return 0, resp.Error("ERR invalid cursor")
	}
	if minus {
		cursor = -cursor
	}
	return cursor, nil
}

func (c *session) parseScan(cursor uint64, words [][]byte) (scan, error) {
	s := scan{cursor: cursor, count: 10}
	for ; len(words) > 0; words = words[1:] {
		switch word := words[0]; {
		case resp.Is(word, "novalues"):
			if c.call.Spec != command.HScan {
				return s, resp.Error("ERR NOVALUES option can only be used in HSCAN")
			}
			s.noValues = true
			continue
		case len(words) < 2:
			return s, resp.ErrSyntax
		case resp.Is(word, "count"):
			count, err := parseInt(words[1])
			if err != nil {
				return s, err
			}
			if s.count = int(count); count < 1 {
				return s, resp.ErrSyntax
			}
		case resp.Is(word, "match"):
			s.pattern = words[1]
		case resp.Is(word, "type") && c.call.Spec == command.Scan:
			s.kind = words[1]
		default:
			return s, resp.ErrSyntax
		}
		words = words[1:]
	}
	return s, nil
}

// openScan reads the arguments of a collection's scan. For a missing key it writes the reply too.
func (c *session) openScan(args [][]byte, kind hashtable.Kind) (scan, hashtable.Entry, error) {
	cursor, err := parseCursor(args[2])
	if err != nil {
		return scan{}, hashtable.Entry{}, err
	}
	e, err := c.readAs(args[1], kind)
	if !e.Exists() {
		c.beginScanReply(0)
		c.out.Array(0)
		return scan{}, e, err
	}
	s, err := c.parseScan(cursor, args[3:])
	return s, e, err
}

// step returns a table's next entries, whether or not they match, and the cursor after them.
func (s scan) step(table *hashtable.Table, room []hashtable.Entry) ([]hashtable.Entry, uint64) {
	return table.Scan(slices.Grow(room, min(s.count, table.Len())+8), s.cursor, s.count)
}

// usualScan is room for a step of the default COUNT.
const usualScan = 24

// beginScanReply writes all but the array of elements.
func (c *session) beginScanReply(next uint64) {
	c.out.Array(2)
	c.out.BulkInt(int64(next))
}

// replyScan answers for a collection, all at once if it is packed. Each name is followed by what
// writeValue makes of its value, unless that is nil.
func (c *session) replyScan(s scan, from elements, writeValue func([]byte)) {
	var entries []hashtable.Entry
	var next uint64
	if from.table != nil {
		entries, next = s.step(from.table, make([]hashtable.Entry, 0, usualScan))
	}
	c.beginScanReply(next)
	w, start := elementWriter{out: c.out, pattern: s.pattern, value: writeValue}, c.out.Len()
	for _, e := range entries {
		w.writeEntry(e)
	}
	for i, place := 0, 0; from.table == nil && i < from.count; i++ {
		place = w.writeAt(&from, place)
	}
	c.out.Wrap(start, resp.Array, w.replies)
}

func (c *session) scanKeys(args [][]byte) error {
	cursor, err := parseCursor(args[1])
	if err != nil {
		return err
	}
	s, err := c.parseScan(cursor, args[2:])
	if err != nil {
		return err
	}
	entries, next := s.step(c.db.keys, make([]hashtable.Entry, 0, usualScan))
	entries = slices.DeleteFunc(entries, func(e hashtable.Entry) bool {
		if s.pattern != nil && !glob.Match(s.pattern, e.Key()) {
			return true
		}
		if c.engine.isDead(e) {
			if !c.spares(e) {
				c.db.deleteExpired(e)
			}
			return true
		}
		return s.kind != nil && !bytes.EqualFold(s.kind, unsafex.Bytes(kindNames[e.Kind()]))
	})
	c.beginScanReply(next)
	c.out.Array(len(entries))
	for _, e := range entries {
		c.out.Bulk(e.Key())
	}
	return nil
}

func (c *session) listKeys(args [][]byte) error {
	start, n := c.out.Len(), 0
	for e := range c.db.keys.All() {
		if glob.Match(args[1], e.Key()) && !c.engine.isDead(e) {
			c.out.Bulk(e.Key())
			n++
		}
	}
	c.out.Wrap(start, resp.Array, n)
	return nil
}
