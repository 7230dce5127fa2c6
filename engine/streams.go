package engine

import (
	"math"

	"github.com/tiercel-cache/tiercel/engine/packed"
	"github.com/tiercel-cache/tiercel/engine/stream"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

func init() {
	bind(map[*command.Spec]handler{
		command.XAdd:      (*session).xadd,
		command.XTrim:     (*session).xtrim,
		command.XDel:      (*session).xdel,
		command.XLen:      (*session).xlen,
		command.XSetID:    (*session).xsetID,
		command.XRange:    func(c *session, args [][]byte) error { return c.xrange(args, args[2], args[3], false) },
		command.XRevRange: func(c *session, args [][]byte) error { return c.xrange(args, args[3], args[2], true) },
	})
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

func (c *session) streamIn(e packed.Entry, err error) (*stream.Stream, error) {
	if !e.Exists() {
		return nil, err
	}
	boxed, _ := c.engine.objects.of(e).(streamObject)
	return boxed.Stream, nil
}

func (db *database) createStream(key []byte) *stream.Stream {
	s := stream.New(db.engine.arena)
	db.putObject(key, packed.Entry{}, packed.Shape{Kind: kindStream}, streamObject{s})
	return s
}

// streamOptions is what XADD and XTRIM take after the key.
type streamOptions struct {
	trimming       stream.Trimming
	trims, limited bool
	mustExist      bool
	id             streamIDRequest
	fields         [][]byte
}

func (o *streamOptions) parse(words [][]byte, adding bool, limits stream.Limits) (err error) {
	for len(words) > 0 && err == nil {
		switch word, more := words[0], len(words) > 1; {
		case more && resp.Is(word, "maxlen"):
			words, err = o.parseThreshold(words[1:], true)
		case more && resp.Is(word, "minid"):
			words, err = o.parseThreshold(words[1:], false)
		case more && resp.Is(word, "limit"):
			o.trimming.Limit, err = parseStreamSize(words[1], "ERR The LIMIT argument must be >= 0.")
			o.limited, words = true, words[2:]
		case !adding:
			err = resp.ErrSyntax
		case resp.Is(word, "nomkstream"):
			o.mustExist, words = true, words[1:]
		default:
			o.id, err = parseStreamIDRequest(word)
			o.fields, words = words[1:], nil
		}
	}
	switch {
	case err != nil:
	case o.trimming.Limit > 0 && !o.trims:
		err = resp.Error("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy")
	case !adding && !o.trims:
		err = resp.Error("ERR syntax error, XTRIM must be called with a trimming strategy")
	case o.limited && !o.trimming.Approximate:
		err = resp.Error("ERR syntax error, LIMIT cannot be used without the special ~ option")
	case !o.limited && o.trimming.Approximate:
		if o.trimming.Limit = 100 * int(min(limits.Entries, 10_000)); limits.Entries == 0 {
			o.trimming.Limit = 10_000
		}
	}
	return err
}

func (o *streamOptions) parseThreshold(words [][]byte, byLength bool) (rest [][]byte, err error) {
	if o.trims {
		return nil, resp.Error("ERR syntax error, MAXLEN and MINID options at the same time are not compatible")
	}
	o.trims = true
	if approximate := isStreamSign(words[0], '~'); len(words) > 1 && (approximate || isStreamSign(words[0], '=')) {
		o.trimming.Approximate, words = approximate, words[1:]
	}
	if byLength {
		o.trimming.MaxLen, err = parseStreamSize(words[0], "ERR The MAXLEN argument must be >= 0.")
	} else {
		o.trimming.MaxLen = math.MaxInt
		o.trimming.MinID, err = parseStreamID(words[0])
	}
	return words[1:], err
}

func parseStreamSize(arg []byte, negative resp.Error) (int, error) {
	n, err := parseInt(arg)
	if n < 0 {
		return 0, negative
	}
	return int(n), err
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

func (c *session) xrange(args [][]byte, start, end []byte, backward bool) error {
	from, to, err := parseStreamRange(start, end)
	count := int64(math.MaxInt64)
	for words := args[4:]; len(words) > 0 && err == nil; words = words[2:] {
		if len(words) < 2 || !resp.Is(words[0], "count") {
			return resp.ErrSyntax
		}
		count, err = parseInt(words[1])
	}
	if err != nil {
		return err
	}
	switch s, err := c.readStream(args[1]); {
	case s == nil:
		c.out.Array(0)
		return err
	case count <= 0:
		c.out.NullArray()
	case backward:
		page := c.beginStreamPage(count)
		s.Backward(from, to)(page.add)
		page.end()
	default:
		c.writeStreamRange(s, from, to, count)
	}
	return nil
}

// A streamPage writes an array of at most limit entries.
type streamPage struct {
	c            *session
	start, count int
	limit        int64 // 0 is none
}

func (c *session) beginStreamPage(limit int64) streamPage {
	return streamPage{c: c, start: c.out.Len(), limit: limit}
}

// counted notes that an element has been written, and reports whether there is room for more.
func (p *streamPage) counted() bool {
	p.count++
	return int64(p.count) != p.limit
}

func (p *streamPage) add(e stream.Entry) (more bool) {
	p.c.writeStreamEntry(e)
	return p.counted()
}

func (p *streamPage) end() { p.c.out.Wrap(p.start, resp.Array, p.count) }

func (c *session) writeStreamRange(s *stream.Stream, from, to stream.ID, limit int64) {
	page := c.beginStreamPage(limit)
	s.Range(from, to)(page.add)
	page.end()
}

func (c *session) writeStreamEntry(e stream.Entry) {
	c.out.Array(2)
	c.writeStreamID(e.ID)
	c.out.Array(e.Len())
	for name, value := range e.All() {
		c.out.Bulk(name)
		c.out.Bulk(value)
	}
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
