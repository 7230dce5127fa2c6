package engine

import (
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// The types of value.
const (
	kindString hashtable.Kind = iota
	kindList
	kindSet
	kindSortedSet
	kindHash
	kindStream
	kindBloom
)

var kindNames = [...]string{
	kindString: "string", kindList: "list", kindSet: "set", kindSortedSet: "zset",
	kindHash: "hash", kindStream: "stream", kindBloom: "MBbloom--",
}

const (
	errWrongType resp.Error = "WRONGTYPE Operation against a key holding the wrong kind of value"
	errNoSuchKey resp.Error = "ERR no such key"
)

// anyKind accepts a key of every type.
const anyKind hashtable.Kind = 0xff

// inspect looks a key up for a command that only asks about it, which does not count as using it.
func (c *session) inspect(key []byte) hashtable.Entry {
	e, _ := c.lookUp(key, anyKind, false)
	return e
}

// read looks a key up for a command that uses its value and does not change it.
func (c *session) read(key []byte) hashtable.Entry {
	e, _ := c.lookUp(key, anyKind, true)
	return e
}

// readAs is read for one type. A missing key is no error.
func (c *session) readAs(key []byte, kind hashtable.Kind) (hashtable.Entry, error) {
	return c.lookUp(key, kind, true)
}

func (c *session) lookUp(key []byte, kind hashtable.Kind, uses bool) (hashtable.Entry, error) {
	e, overlaid := hashtable.Entry{}, false
	if len(c.overlay) > 0 {
		e, overlaid = c.findOverlaid(key)
	}
	switch {
	case overlaid:
	case c.engine.paused.Load():
		e = c.findSparing(key)
	default:
		e = c.db.find(key)
	}
	if !e.Exists() {
		if !c.client.Observer {
			c.engine.stats.Misses++
			c.db.notify(key, classMiss, "keymiss")
		}
		return e, nil
	}
	if !c.client.Observer {
		c.engine.stats.Hits++
	}
	if uses && (!c.client.NoTouch.Load() || c.call.Spec == command.Touch) {
		c.engine.touch(e)
	}
	if kind == anyKind {
		return e, nil
	}
	return ofKind(e, kind)
}

// editAs is database.edit for one type. A missing key is no error.
func (c *session) editAs(key []byte, kind hashtable.Kind) (hashtable.Entry, error) {
	return ofKind(c.db.edit(key), kind)
}

func ofKind(e hashtable.Entry, kind hashtable.Kind) (hashtable.Entry, error) {
	if e.Exists() && e.Kind() != kind {
		return hashtable.Entry{}, errWrongType
	}
	return e, nil
}

// prefetchKeys overlaps the cache misses of a command that looks up every step-th argument.
func (c *session) prefetchKeys(args [][]byte, step int) {
	if len(args) <= step || !c.db.keys.WorthPrefetching() {
		return
	}
	for i := 0; i < len(args) && c.db.keys.AddPrefetch(args[i]); {
		i += step
	}
	c.db.keys.Prefetch()
}
