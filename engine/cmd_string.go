package engine

import (
	"math"
	"math/big"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var stringCommands = family{
	command.Get:         (*session).get,
	command.GetDel:      (*session).getDel,
	command.MGet:        (*session).mget,
	command.StrLen:      (*session).strLen,
	command.GetRange:    (*session).getRange,
	command.Substr:      (*session).getRange,
	command.SetRange:    (*session).setRange,
	command.Append:      (*session).appendString,
	command.Incr:        func(c *session, args [][]byte) error { return c.increment(args[1], 1) },
	command.Decr:        func(c *session, args [][]byte) error { return c.increment(args[1], -1) },
	command.IncrBy:      (*session).incrBy,
	command.DecrBy:      (*session).decrBy,
	command.IncrByFloat: (*session).incrByFloat,
}

const errStringTooLong resp.Error = "ERR string exceeds maximum allowed size (proto-max-bulk-len)"

// valueOf is a string's bytes, or none for a missing key.
func valueOf(e hashtable.Entry) []byte {
	if !e.Exists() {
		return nil
	}
	return e.Value()
}

func (c *session) replyString(e hashtable.Entry) {
	if !e.Exists() {
		c.out.Null()
	} else if value := e.Value(); len(value) < arena.MinPinned {
		c.out.Bulk(value)
	} else {
		c.replyPart(e, value)
	}
}

func (c *session) get(args [][]byte) error {
	e, err := c.readAs(args[1], kindString)
	c.replyString(e)
	return err
}

func (c *session) getDel(args [][]byte) error {
	e, err := c.readAs(args[1], kindString)
	c.replyString(e)
	if e.Exists() {
		c.db.drop(args[1])
	}
	return err
}

func (c *session) mget(args [][]byte) error {
	c.prefetchKeys(args[1:], 1)
	c.out.Array(len(args) - 1)
	for _, key := range args[1:] {
		e, _ := c.readAs(key, kindString) // another type reads as missing
		c.replyString(e)
	}
	return nil
}

func (c *session) strLen(args [][]byte) error {
	e, err := c.readAs(args[1], kindString)
	c.out.Int(len(valueOf(e)))
	return err
}

func (c *session) getRange(args [][]byte) error {
	start, end, err := parseInts(args[2], args[3])
	if err != nil {
		return err
	}
	e, err := c.readAs(args[1], kindString)
	value := valueOf(e)
	from, to := clampInclusive(start, end, int64(len(value)))
	c.replyPart(e, value[from:to])
	return err
}

// clampInclusive turns the ends of a range in a string, negative ones counting from its end, into slice bounds.
func clampInclusive(start, end, length int64) (from, to int64) {
	if start < 0 && end < 0 && start > end {
		return 0, 0
	}
	if start < 0 {
		start = max(0, length+start)
	}
	if end < 0 {
		end = max(0, length+end)
	}
	if end = min(end, length-1); start > end {
		return 0, 0
	}
	return start, end + 1
}

func (c *session) setRange(args [][]byte) error {
	key, patch := args[1], args[3]
	offset, err := parseInt(args[2])
	if err != nil {
		return err
	}
	if offset < 0 {
		return resp.Error("ERR offset is out of range")
	}
	e, err := c.editAs(key, kindString)
	if err != nil {
		return err
	}
	if len(patch) > 0 {
		if offset > int64(resp.MaxBulk-len(patch)) {
			return errStringTooLong
		}
		e = c.db.extendString(key, e, int(offset)+len(patch))
		copy(c.db.overwrite(e, int(offset), len(patch)), patch)
		c.db.changed(key, classString, "setrange")
	}
	c.out.Int(len(valueOf(e)))
	return nil
}

// overwrite returns a part of a string, to be written to in place. A long one may have been pinned.
func (db *database) overwrite(e hashtable.Entry, offset, length int) []byte {
	part := e.Value()[offset:][:length]
	db.engine.arena.WillWrite(e.Ref(), part)
	return part
}

// extendString pads a string with zero bytes to at least length, creating it if it is missing.
func (db *database) extendString(key []byte, e hashtable.Entry, length int) hashtable.Entry {
	old := len(valueOf(e))
	switch {
	case !e.Exists():
		e = db.put(key, e, hashtable.Shape{Kind: kindString}, length)
	case length > old:
		e = db.keys.Splice(e, old, 0, length-old)
	}
	arena.Zero(e.Value()[old:])
	return e
}

func (c *session) appendString(args [][]byte) error {
	key, suffix := args[1], args[2]
	e, err := c.editAs(key, kindString)
	if err != nil {
		return err
	}
	old := len(valueOf(e))
	if old+len(suffix) > resp.MaxBulk {
		return errStringTooLong
	}
	copy(c.db.extendString(key, e, old+len(suffix)).Value()[old:], suffix)
	c.db.changed(key, classString, "append")
	c.out.Int(old + len(suffix))
	return nil
}

func (c *session) incrBy(args [][]byte) error {
	by, err := parseInt(args[2])
	if err != nil {
		return err
	}
	return c.increment(args[1], by)
}

func (c *session) decrBy(args [][]byte) error {
	by, err := parseInt(args[2])
	if err != nil {
		return err
	}
	if by == math.MinInt64 {
		return resp.Error("ERR decrement would overflow")
	}
	return c.increment(args[1], -by)
}

func (c *session) increment(key []byte, by int64) error {
	e, err := c.editAs(key, kindString)
	var n int64
	old := valueOf(e)
	if e.Exists() {
		n, err = parseInt(old)
	}
	if err == nil {
		n, err = addInts(n, by)
	}
	if err != nil {
		return err
	}
	start := c.out.Len()
	c.out.Int64(n)
	if digits := c.out.Buf[start+len(":") : c.out.Len()-len("\r\n")]; len(digits) == len(old) {
		copy(old, digits) // too short to have been pinned
	} else {
		c.db.rewriteString(key, e, digits)
	}
	c.db.changed(key, classString, "incrby")
	return nil
}

// rewriteString changes a string's bytes and nothing else of its key.
func (db *database) rewriteString(key []byte, e hashtable.Entry, value []byte) {
	if !e.Exists() {
		db.putValue(key, e, hashtable.Shape{Kind: kindString}, value)
	} else if old := e.Value(); len(old) == len(value) {
		copy(db.overwrite(e, 0, len(old)), value)
	} else {
		db.putValue(key, e, e.Shape(), value)
	}
}

func (c *session) incrByFloat(args [][]byte) error {
	e, err := c.editAs(args[1], kindString)
	if err != nil {
		return err
	}
	old, oldOK := new(big.Float), true
	if e.Exists() {
		old, oldOK = parseLongDouble(e.Value())
	}
	by, ok := parseLongDouble(args[2])
	if !ok || !oldOK {
		return resp.ErrNotFloat
	}
	sum, err := addLongDoubles(old, by)
	if err != nil {
		return err
	}
	c.db.rewriteString(args[1], e, sum)
	c.db.changed(args[1], classString, "incrbyfloat")
	c.out.Bulk(sum)
	return nil
}
