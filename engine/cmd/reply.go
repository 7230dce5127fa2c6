package cmd

import (
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/listpack"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/glob"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// An ElementWriter writes the elements that match a pattern.
type ElementWriter struct {
	Out     *resp.Writer
	pattern []byte       // nil matches all
	value   func([]byte) // writes it after the name, unless nil
	nested  bool         // the two make an array
	replies int          // written so far
}

func (w *ElementWriter) write(name, value []byte) {
	if w.pattern != nil && !glob.Match(w.pattern, name) {
		return
	}
	w.replies++
	if w.nested {
		w.Out.Array(2)
	} else if w.value != nil {
		w.replies++
	}
	w.Out.Bulk(name)
	if w.value != nil {
		w.value(value)
	}
}

func (w *ElementWriter) writeEntry(e hashtable.Entry) { w.write(e.Key(), e.Value()) }

// writeAt writes an element of a packed collection, and returns the place of the next.
func (w *ElementWriter) writeAt(from *value.Elements, place int) (next int) {
	if from.Integers.Width > 0 {
		var scratch [20]byte
		w.write(strconv.AppendInt(scratch[:0], from.Integers.At(place), 10), nil)
		return place + 1
	}
	var value []byte
	name, next := from.List.At(place)
	if from.Paired {
		value, next = from.List.At(next)
	}
	w.write(name, value)
	return next
}

// WriteAll writes each element of a list as a bulk string.
func WriteAll(tx *keyspace.Tx, list listpack.List) {
	for list = tx.Out.ShortBulks(list); len(list) > 0; {
		element, next := list.At(0)
		tx.Out.Bulk(element)
		list = tx.Out.ShortBulks(list[next:])
	}
}

// EchoBulk writes a bulk string and returns the copy in the reply, which outlives a change to its source.
// It ends with CheckReply.
func EchoBulk(tx *keyspace.Tx, value []byte) ([]byte, error) {
	tx.Out.Bulk(value)
	if err := CheckReply(tx); err != nil {
		return nil, err
	}
	end := tx.Out.Len() - len("\r\n")
	return tx.Out.Buf[end-len(value) : end], nil
}

// ReserveReply is a write's last chance to be refused. It makes room for the rest of the reply, and for so
// many more bytes on the heap.
func ReserveReply(tx *keyspace.Tx, reply, more int) error {
	if !tx.Out.Reserve(reply) || tx.InScript && !tx.Session.AdmitScriptReply(reply) || more > keyspace.BatchOutput && !tx.AdmitHeap(int64(more)) {
		return ErrTooMuch
	}
	tx.ReplyReserved = true
	return nil
}

// CheckReply is ReserveReply for a write that has written its reply first.
func CheckReply(tx *keyspace.Tx) error { return ReserveReply(tx, 0, 0) }

// ErrTooMuch refuses a command whose reply or scratch space does not fit.
const ErrTooMuch resp.Error = "OOM the command needs more working memory than 'maxmemory' leaves free."

// BytesPerText is a little more than what a bulk string takes in a reply beside its content.
const BytesPerText = 16
