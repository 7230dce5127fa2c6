package engine

import (
	"math"

	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var streamRangeCommands = family{
	command.XRange:    func(c *session, args [][]byte) error { return c.xrange(args, args[2], args[3], false) },
	command.XRevRange: func(c *session, args [][]byte) error { return c.xrange(args, args[3], args[2], true) },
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
