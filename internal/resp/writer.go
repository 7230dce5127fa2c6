package resp

import (
	"errors"
	"slices"
	"strconv"

	"github.com/tiercel-cache/tiercel/internal/bulk"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// Writer appends replies to Buf. Types that RESP2 lacks take the shape that Redis gives them there.
type Writer struct {
	Buf   []byte
	RESP3 bool
	// Borrows says that whoever sends the output can send segments, so that large values need not be copied.
	Borrows bool
	// MostBorrowed, if set, is a smaller size than usual past which nothing more is borrowed.
	MostBorrowed int
	// Guard, if set, is asked before a reply makes Buf large. Raw, OK and Error never ask.
	Guard Guard
	// Headroom is kept free in Buf whenever room is made, for replies to come that cannot be refused.
	Headroom int

	overflow
	expected     int // the length that Buf is likely to reach, or 0
	segments     []segment
	segmentBytes int // their size
}

// Aggregate is the first byte of a reply that holds other replies.
type Aggregate byte

// The aggregates of RESP3.
const (
	Array Aggregate = '*'
	Map   Aggregate = '%'
	Set   Aggregate = '~'
	Push  Aggregate = '>'
)

// Raw appends bytes that are already encoded.
func (w *Writer) Raw(encoded []byte) { w.Buf = append(w.Buf, encoded...) }

// OK appends +OK.
func (w *Writer) OK() { w.Buf = append(w.Buf, "+OK\r\n"...) }

// Status appends a simple string.
func (w *Writer) Status(text string) {
	if size := len(text) + len("+\r\n"); size <= cap(w.Buf)-len(w.Buf) || w.grow(size) {
		w.line('+', text)
	}
}

// Error appends an error reply. Errors that are not an Error get the code ERR.
func (w *Writer) Error(err error) {
	if reply, ok := errors.AsType[Error](err); ok {
		w.line('-', string(reply))
		return
	}
	w.line('-', "ERR "+err.Error())
}

// line blanks line breaks, so that quoted user text cannot end the reply early.
func (w *Writer) line(kind byte, text string) {
	w.Buf = append(append(w.Buf, kind), text...)
	BlankLineBreaks(w.Buf[len(w.Buf)-len(text):])
	w.Buf = append(w.Buf, '\r', '\n')
}

// BlankLineBreaks replaces each CR and LF with a space.
func BlankLineBreaks(text []byte) {
	for i, c := range text {
		if c == '\r' || c == '\n' {
			text[i] = ' '
		}
	}
}

// Int appends an integer.
func (w *Writer) Int(n int) { w.header(':', int64(n)) }

// Int64 appends an integer.
func (w *Writer) Int64(n int64) { w.header(':', n) }

// Flag appends the integer 1 or 0.
func (w *Writer) Flag(set bool) {
	if set {
		w.Int(1)
	} else {
		w.Int(0)
	}
}

// Bool appends a boolean.
func (w *Writer) Bool(b bool) {
	switch {
	case !w.RESP3:
		w.Flag(b)
	case b:
		w.put([]byte("#t\r\n"))
	default:
		w.put([]byte("#f\r\n"))
	}
}

// Bulk appends a bulk string.
func (w *Writer) Bulk(value []byte) {
	const short = 100 // of two digits at most; the frame is then seven bytes at most
	start, n := len(w.Buf), len(value)
	if n >= short || cap(w.Buf)-start < short+7 {
		w.longBulk(value)
		return
	}
	room := (*[short + 7]byte)(w.Buf[start : start+short+7])
	at := frameShort(room[:], n)
	room[at+n], room[at+n+1] = '\r', '\n'
	w.Buf = w.Buf[:start+at+n+2]
	copy(room[at:], value)
}

// ShortBulks appends the strings at the start of run, each of which lies after a byte that gives its
// length, as far as they are short and Buf has room. It returns the rest.
func (w *Writer) ShortBulks(run []byte) (rest []byte) {
	const longest, frame = 32, 7
	buf, at := w.Buf[:cap(w.Buf)], len(w.Buf)
	for len(run) > longest && run[0] <= longest && len(buf)-at >= longest+frame {
		n, from, room := int(run[0]), (*[longest]byte)(run[1:]), (*[longest + frame]byte)(buf[at:])
		start := frameShort(room[:], n)
		// Copying more than is needed, in pieces of a fixed size, spares a call.
		*(*[16]byte)(room[start:]) = [16]byte(from[:])
		*(*[16]byte)(room[start+16:]) = [16]byte(from[16:])
		room[start+n], room[start+n+1] = '\r', '\n'
		run, at = run[1+n:], at+start+n+2
	}
	w.Buf = buf[:at]
	return run
}

// frameShort writes the header of a bulk string shorter than 100 bytes, and returns its size.
func frameShort(room []byte, n int) int {
	header := (*[5]byte)(room)
	if n < 10 {
		*header = [5]byte{'$', '0' + byte(n), '\r', '\n'}
		return 4
	}
	*header = [5]byte{'$', '0' + byte(n)/10, '0' + byte(n)%10, '\r', '\n'}
	return 5
}

func (w *Writer) longBulk(value []byte) {
	w.header('$', int64(len(value)))
	w.content(value)
}

// content appends what follows the header of a bulk string.
func (w *Writer) content(value []byte) {
	if size := len(value) + len("\r\n"); size <= cap(w.Buf)-len(w.Buf) || w.grow(size) {
		w.Buf = append(bulk.Append(w.Buf, value), '\r', '\n')
	}
}

// Text appends a bulk string.
func (w *Writer) Text(value string) { w.Bulk(unsafex.Bytes(value)) }

// Texts appends a bulk string for each text.
func (w *Writer) Texts(texts ...string) {
	for _, text := range texts {
		w.Text(text)
	}
}

// TextArray appends an array of bulk strings.
func (w *Writer) TextArray(texts []string) {
	w.Array(len(texts))
	w.Texts(texts...)
}

// BulkOrNull appends value if it was found, or else a null.
func (w *Writer) BulkOrNull(value []byte, found bool) {
	if found {
		w.Bulk(value)
	} else {
		w.Null()
	}
}

// BulkInt appends a number as a bulk string.
func (w *Writer) BulkInt(n int64) {
	var scratch [20]byte
	w.Bulk(strconv.AppendInt(scratch[:0], n, 10))
}

// Double appends a floating-point number.
func (w *Writer) Double(f float64) {
	var scratch [40]byte
	if w.RESP3 {
		w.put(append(AppendFloat(append(scratch[:0], ','), f), '\r', '\n'))
		return
	}
	w.Bulk(AppendFloat(scratch[:0], f))
}

// Verbatim appends text meant to be shown as it is.
func (w *Writer) Verbatim(text string) {
	if !w.RESP3 {
		w.Text(text)
		return
	}
	w.header('=', int64(len(text)+len("txt:")))
	w.put([]byte("txt:"))
	w.content(unsafex.Bytes(text))
}

// Null appends the null that stands for a missing string.
func (w *Writer) Null() { w.null("$-1\r\n") }

// NullArray appends the null that stands for a missing array.
func (w *Writer) NullArray() { w.null("*-1\r\n") }

func (w *Writer) null(resp2 string) {
	if w.RESP3 {
		w.put([]byte("_\r\n"))
	} else {
		w.put(unsafex.Bytes(resp2))
	}
}

// Array starts an array of n replies.
func (w *Writer) Array(n int) { w.header('*', int64(n)) }

// Map starts a map of n pairs.
func (w *Writer) Map(n int) { w.Begin(Map, n) }

// Set starts a set of n replies.
func (w *Writer) Set(n int) { w.Begin(Set, n) }

// Push starts an out-of-band message of n replies.
func (w *Writer) Push(n int) { w.Begin(Push, n) }

// Begin starts an aggregate of n replies, or of n pairs for a map.
func (w *Writer) Begin(kind Aggregate, n int) {
	switch {
	case w.RESP3:
		w.header(byte(kind), int64(n))
	case kind == Map:
		w.Array(2 * n)
	default:
		w.Array(n)
	}
}

// Len is the number of bytes in Buf, and a position for Wrap and Truncate.
func (w *Writer) Len() int { return len(w.Buf) }

// Truncate takes back everything written from start on, and ends an overflow.
func (w *Writer) Truncate(start int) {
	if w.overflowed {
		w.Buf, w.overflow = w.whole, overflow{}
	}
	w.Buf = w.Buf[:start]
	if w.segmentBytes > 0 {
		w.dropSegments(start)
	}
}

// Wrap makes an aggregate of the n replies written from start on, for when n is not known beforehand.
func (w *Writer) Wrap(start int, kind Aggregate, n int) {
	end := len(w.Buf)
	w.Begin(kind, n)
	w.MoveBack(end, start)
}

// MoveBack moves the few bytes written since one position to an earlier one.
func (w *Writer) MoveBack(since, to int) {
	var scratch [64]byte
	moved := append(scratch[:0], w.Buf[since:]...)
	w.Buf = slices.Insert(w.Buf[:since], to, moved...)
}

// Command appends args as an array of bulk strings, which is also how a request is sent.
func (w *Writer) Command(args ...[]byte) {
	w.Array(len(args))
	for _, arg := range args {
		w.Bulk(arg)
	}
}

func (w *Writer) header(kind byte, n int64) {
	const longest = 24
	switch {
	case cap(w.Buf)-len(w.Buf) < longest:
		w.lastHeader(kind, n)
	case uint64(n) < 10:
		w.Buf = append(w.Buf, kind, '0'+byte(n), '\r', '\n')
	case uint64(n) < 100:
		w.Buf = append(w.Buf, kind, '0'+byte(n)/10, '0'+byte(n)%10, '\r', '\n')
	case uint64(n) < 1000:
		w.Buf = append(w.Buf, kind, '0'+byte(uint(n)/100), '0'+byte(uint(n)/10%10), '0'+byte(uint(n)%10), '\r', '\n')
	default:
		w.Buf = append(strconv.AppendInt(append(w.Buf, kind), n, 10), '\r', '\n')
	}
}

// lastHeader is header for when Buf may have to grow.
func (w *Writer) lastHeader(kind byte, n int64) {
	var scratch [24]byte
	w.put(append(strconv.AppendInt(append(scratch[:0], kind), n, 10), '\r', '\n'))
}
