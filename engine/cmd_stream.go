package engine

import (
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var streamCommands = family{
	command.XAdd:   (*session).xadd,
	command.XTrim:  (*session).xtrim,
	command.XDel:   (*session).xdel,
	command.XLen:   (*session).xlen,
	command.XSetID: (*session).xsetID,
}

type streamObject struct{ *stream.Stream }

func (s streamObject) release(limit int) bool { return s.Release(limit) }
func (s streamObject) clone() object          { return streamObject{s.Clone()} }
func (s streamObject) bytes() int             { return s.Bytes() }

func (e *Engine) streamLimits() stream.Limits {
	return stream.Limits{Entries: int64(e.limits.streamNodeEntries), Bytes: int64(e.limits.streamNodeBytes)}
}

// readStream returns nil for a missing key, as editStream does.
func (c *session) readStream(key []byte) (*stream.Stream, error) {
	return c.streamIn(c.readAs(key, kindStream))
}

func (c *session) editStream(key []byte) (*stream.Stream, error) {
	return c.streamIn(c.editAs(key, kindStream))
}

func (c *session) streamIn(e hashtable.Entry, err error) (*stream.Stream, error) {
	if !e.Exists() {
		return nil, err
	}
	boxed, _ := c.engine.objects.of(e).(streamObject)
	return boxed.Stream, nil
}

func (db *database) createStream(key []byte) *stream.Stream {
	s := stream.New(db.engine.arena)
	db.putObject(key, hashtable.Entry{}, hashtable.Shape{Kind: kindStream}, streamObject{s})
	return s
}

func (c *session) xadd(args [][]byte) error {
	var o streamOptions
	key, limits := args[1], c.engine.streamLimits()
	switch err := o.parse(args[2:], true, limits); {
	case err != nil:
		return err
	case len(o.fields) == 0 || len(o.fields)%2 != 0:
		return resp.WrongArity("xadd")
	case o.id == streamIDRequest{}:
		return resp.Error("ERR The ID specified in XADD must be greater than 0-0")
	case !fitsInStream(o.fields):
		return resp.Error("ERR Elements are too large to be stored")
	}
	s, err := c.editStream(key)
	if err != nil || s == nil && o.mustExist {
		c.out.Null()
		return err
	}
	if s == nil {
		s = c.db.createStream(key) // it takes any ID that has come this far
	}
	id, err := o.id.after(s.LastID, c.engine.now)
	if err != nil {
		return err
	}
	s.Add(id, o.fields, limits)
	c.writeStreamID(id)
	c.db.changed(key, classStream, "xadd")
	if o.trims {
		c.trimStream(key, s, o.trimming)
	}
	return nil
}

func fitsInStream(fields [][]byte) bool {
	const largestEntry = 1 << 30
	size := 0
	for _, field := range fields {
		size += len(field)
	}
	return size <= largestEntry
}

func (c *session) trimStream(key []byte, s *stream.Stream, t stream.Trimming) (removed int) {
	if removed = s.Trim(t); removed > 0 {
		c.db.changed(key, classStream, "xtrim")
	}
	return removed
}

func (c *session) xtrim(args [][]byte) error {
	var o streamOptions
	if err := o.parse(args[2:], false, c.engine.streamLimits()); err != nil {
		return err
	}
	s, err := c.editStream(args[1])
	if s == nil {
		c.out.Int(0)
	} else {
		c.out.Int(c.trimStream(args[1], s, o.trimming))
	}
	return err
}

func (c *session) xdel(args [][]byte) error {
	s, err := c.editStream(args[1])
	deleted := 0
	if s != nil {
		deleted, err = countStreamIDs(args[2:], s.Delete)
	}
	if c.out.Int(deleted); deleted > 0 {
		c.db.changed(args[1], classStream, "xdel")
	}
	return err
}

// countStreamIDs applies an action to each ID, once all have proved valid, and counts its successes.
func countStreamIDs(args [][]byte, action func(stream.ID) bool) (count int, err error) {
	ids, err := appendStreamIDs(make([]stream.ID, 0, 16), args)
	if err != nil {
		return 0, err
	}
	for _, id := range ids {
		if action(id) {
			count++
		}
	}
	return count, nil
}

func (c *session) xlen(args [][]byte) error {
	s, err := c.readStream(args[1])
	if s == nil {
		c.out.Int(0)
	} else {
		c.out.Int(s.Len())
	}
	return err
}

func (c *session) xsetID(args [][]byte) error {
	id, err := parseStreamID(args[2])
	added, maxDeleted := -1, stream.ID{}
	for words := args[3:]; len(words) > 0 && err == nil; words = words[2:] {
		switch more := len(words) > 1; {
		case more && resp.Is(words[0], "entriesadded"):
			added, err = parseStreamSize(words[1], "ERR entries_added must be positive")
		case more && resp.Is(words[0], "maxdeletedid"):
			if maxDeleted, err = parseStreamID(words[1]); err == nil && id.Before(maxDeleted) {
				err = resp.Error("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id")
			}
		default:
			return resp.ErrSyntax
		}
	}
	if err != nil {
		return err
	}
	s, err := c.editStream(args[1])
	switch {
	case err != nil:
		return err
	case s == nil:
		return errNoSuchKey
	case id.Before(s.MaxDeletedID):
		return resp.Error("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id")
	case id.Before(s.TopID()):
		return resp.Error("ERR The ID specified in XSETID is smaller than the target stream top item")
	case added >= 0 && added < s.Len():
		return resp.Error("ERR The entries_added specified in XSETID is smaller than the target stream length")
	}
	if s.LastID = id; added >= 0 {
		s.Added = int64(added)
	}
	if maxDeleted != (stream.ID{}) {
		s.MaxDeletedID = maxDeleted
	}
	c.db.annotated(args[1], "xsetid")
	c.out.OK()
	return nil
}
