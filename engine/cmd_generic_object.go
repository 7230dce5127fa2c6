package engine

import (
	"runtime/debug"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var introspectionCommands = family{
	command.ObjectEncoding: aboutKey((*session).objectEncoding),
	command.ObjectIdleTime: aboutKey((*session).objectIdleTime),
	command.ObjectFreq:     aboutKey((*session).objectFreq),
	command.ObjectRefCount: aboutKey(func(c *session, _ hashtable.Entry) error { c.out.Int(1); return nil }),
	command.MemoryUsage:    (*session).memoryUsage,
	command.MemoryStats:    (*session).memoryStats,
	command.MemoryPurge:    (*session).memoryPurge,
}

// aboutKey makes a subcommand that answers null for a missing key.
func aboutKey(describe func(*session, hashtable.Entry) error) handler {
	return func(c *session, args [][]byte) error {
		e := c.inspect(args[2])
		if !e.Exists() {
			c.out.Null()
			return nil
		}
		return describe(c, e)
	}
}

var unpackedEncodings = [...]string{
	kindList: "quicklist", kindSet: "hashtable", kindSortedSet: "skiplist", kindHash: "hashtable", kindStream: "stream", kindBloom: "raw",
}

// objectEncoding gives the name of the Redis encoding that has the same costs.
func (c *session) objectEncoding(e hashtable.Entry) error {
	const longestEmbedded = 44
	isInt := func(text []byte) bool { _, ok := resp.ParseInt(text); return ok }
	name := "listpack"
	switch {
	case e.Boxed():
		name = unpackedEncodings[e.Kind()]
	case e.Kind() == kindHash && packedHash(e.Value()).timed():
		name = "listpackex"
	case e.Kind() == kindSet && e.Value()[0] != setOfTexts:
		name = "intset"
	case e.Kind() == kindString && isInt(e.Value()):
		name = "int"
	case e.Kind() == kindString && len(e.Value()) <= longestEmbedded:
		name = "embstr"
	case e.Kind() == kindString:
		name = "raw"
	}
	c.out.Text(name)
	return nil
}

// memoryUsage is exact whatever SAMPLES says, since every value knows its size.
func (c *session) memoryUsage(args [][]byte) error {
	for words := args[3:]; len(words) > 0; words = words[2:] {
		if len(words) < 2 || !resp.Is(words[0], "samples") {
			return resp.ErrSyntax
		}
		if samples, err := parseInt(words[1]); err != nil {
			return err
		} else if samples < 0 {
			return resp.ErrSyntax
		}
	}
	return aboutKey(func(c *session, e hashtable.Entry) error {
		c.out.Int(c.engine.bytesOf(e))
		return nil
	})(c, args)
}

// bytesOf is the memory that a key takes, its slot in the table included.
func (e *Engine) bytesOf(entry hashtable.Entry) int {
	const slot = 8
	size := slot + e.arena.Size(entry.Ref())
	if entry.Boxed() {
		size += e.objects.of(entry).bytes()
	}
	return size
}

func (c *session) memoryStats([][]byte) error {
	stats, keys := c.engine.statsLocked(), int64(0)
	for _, db := range stats.Databases {
		keys += int64(db.Keys)
	}
	figures := [...]struct {
		name  string
		value int64
	}{
		{"total.allocated", stats.ReservedBytes}, {"keys.count", keys}, {"keys.bytes-per-key", stats.DataBytes / max(keys, 1)},
		{"dataset.bytes", stats.DataBytes}, {"fragmentation.bytes", stats.ReservedBytes - stats.DataBytes},
	}
	c.out.Map(len(figures))
	for _, figure := range figures {
		c.out.Text(figure.name)
		c.out.Int64(figure.value)
	}
	return nil
}

// memoryPurge returns the Go heap's free memory too. The arena's goes back in the background anyway.
func (c *session) memoryPurge([][]byte) error {
	c.engine.arena.Trim(entriesPerStep)
	if c.engine.purging.CompareAndSwap(false, true) {
		go func() {
			debug.FreeOSMemory()
			c.engine.purging.Store(false)
		}()
	}
	c.out.OK()
	return nil
}
