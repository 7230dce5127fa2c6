package source

import (
	"bytes"
	"math"
	"strconv"
)

// A Window says that each value of a plan is a run of one table's rows in the order of a column, as a page or a
// ranking is. The plan has one rule, without a lookup.
type Window struct {
	// Column is a number, a DATE or a DATETIME.
	Column     string
	Descending bool
	// Unfiltered says that the rule's Columns alone decide whether a row is among those that are sorted.
	Unfiltered bool
}

// Position places a value of the Column in the order. Different values may share a position, but are never swapped.
func (w *Window) Position(v Value) (position float64, ok bool) {
	position = math.Inf(-1)
	if v.State != Null {
		text := v.Text
		if bytes.LastIndexByte(text, '-') > 0 { // a date, whose digits sort as it does
			text = bytes.Map(dropDateMarks, text)
		}
		var err error
		if position, err = strconv.ParseFloat(string(text), 64); err != nil || v.State != Known {
			return 0, false
		}
	}
	if w.Descending {
		return -position, true
	}
	return position, true
}

func dropDateMarks(r rune) rune {
	if r == '-' || r == ' ' || r == ':' {
		return -1
	}
	return r
}

// A Span is the positions of a value's first and last rows. First is +Inf if there are none, and Last if the value has room for more.
type Span struct{ First, Last float64 }
