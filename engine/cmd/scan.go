package cmd

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// ScanArgs holds the arguments of SCAN, or of its kin for one collection.
type ScanArgs struct {
	cursor   uint64
	count    int
	Pattern  []byte // nil matches all
	Kind     []byte // SCAN only
	NoValues bool   // HSCAN only
}

// ParseCursor accepts what C's strtoull does, except a plainly negative number.
func ParseCursor(arg []byte) (uint64, error) {
	digits, minus := bytes.CutPrefix(TrimSpaceLeft(resp.BeforeNUL(arg)), []byte("-"))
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

func ParseScan(tx *keyspace.Tx, cursor uint64, words [][]byte) (ScanArgs, error) {
	s := ScanArgs{cursor: cursor, count: 10}
	for ; len(words) > 0; words = words[1:] {
		switch word := words[0]; {
		case resp.Is(word, "novalues"):
			if tx.Call.Spec != command.HScan {
				return s, resp.Error("ERR NOVALUES option can only be used in HSCAN")
			}
			s.NoValues = true
			continue
		case len(words) < 2:
			return s, resp.ErrSyntax
		case resp.Is(word, "count"):
			count, err := ParseInt(words[1])
			if err != nil {
				return s, err
			}
			s.count = int(count)
			if count < 1 {
				return s, resp.ErrSyntax
			}
		case resp.Is(word, "match"):
			s.Pattern = words[1]
		case resp.Is(word, "type") && tx.Call.Spec == command.Scan:
			s.Kind = words[1]
		default:
			return s, resp.ErrSyntax
		}
		words = words[1:]
	}
	return s, nil
}

// OpenScan reads the arguments of a collection's scan. For a missing key it writes the reply too.
func OpenScan(tx *keyspace.Tx, args [][]byte, kind hashtable.Kind) (ScanArgs, hashtable.Entry, error) {
	cursor, err := ParseCursor(args[2])
	if err != nil {
		return ScanArgs{}, hashtable.Entry{}, err
	}
	e, err := tx.ReadAs(args[1], kind)
	if !e.Exists() {
		BeginScanReply(tx, 0)
		tx.Out.Array(0)
		return ScanArgs{}, e, err
	}
	s, err := ParseScan(tx, cursor, args[3:])
	return s, e, err
}

// Step returns a table's next entries, whether or not they match, and the cursor after them.
func (s ScanArgs) Step(table *hashtable.Table, room []hashtable.Entry) ([]hashtable.Entry, uint64) {
	return table.Scan(slices.Grow(room, min(s.count, table.Len())+8), s.cursor, s.count)
}

// UsualScan is room for a step of the default COUNT.
const UsualScan = 24

// BeginScanReply writes all but the array of elements.
func BeginScanReply(tx *keyspace.Tx, next uint64) {
	tx.Out.Array(2)
	tx.Out.BulkInt(int64(next))
}

// ReplyScan answers for a collection, all at once if it is packed. Each name is followed by what
// writeValue makes of its value, unless that is nil.
func ReplyScan(tx *keyspace.Tx, s ScanArgs, from value.Elements, writeValue func([]byte)) {
	var entries []hashtable.Entry
	var next uint64
	if from.Table != nil {
		entries, next = s.Step(from.Table, make([]hashtable.Entry, 0, UsualScan))
	}
	BeginScanReply(tx, next)
	w, start := ElementWriter{Out: tx.Out, pattern: s.Pattern, value: writeValue}, tx.Out.Len()
	for _, e := range entries {
		w.writeEntry(e)
	}
	for i, place := 0, 0; from.Table == nil && i < from.Count; i++ {
		place = w.writeAt(&from, place)
	}
	tx.Out.Wrap(start, resp.Array, w.replies)
}
