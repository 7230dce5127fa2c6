package engine

import (
	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var streamPendingCommands = family{command.XPending: (*session).xpending}

// A pendingQuery is the arguments of XPENDING's long form.
type pendingQuery struct {
	minIdle, count int64
	from, to       stream.ID
	consumer       [][]byte // the first, if any
}

func (q *pendingQuery) parse(words [][]byte) (err error) {
	if len(words) < 3 || len(words) > 6 {
		return resp.ErrSyntax
	}
	if resp.Is(words[0], "idle") {
		if q.minIdle, err = parseInt(words[1]); err != nil {
			return err
		}
		if words = words[2:]; len(words) < 3 {
			return resp.ErrSyntax
		}
	}
	if q.count, err = parseInt(words[2]); err == nil {
		q.from, q.to, err = parseStreamRange(words[0], words[1])
	}
	q.consumer = words[3:]
	return err
}

func (c *session) xpending(args [][]byte) error {
	var q pendingQuery
	if len(args) > 3 {
		if err := q.parse(args[3:]); err != nil {
			return err
		}
	}
	switch s, err := c.readStream(args[1]); {
	case err != nil:
		return err
	case s == nil || s.Group(args[2]) == nil:
		return errNoStreamOrGroup(args[1], args[2])
	case len(args) == 3:
		c.writePendingSummary(s.Group(args[2]))
	default:
		c.writePending(s.Group(args[2]), q)
	}
	return nil
}

func (c *session) writePendingSummary(g *stream.Group) {
	c.out.Array(4)
	if c.out.Int(g.PendingCount()); g.PendingCount() == 0 {
		c.out.Null()
		c.out.Null()
		c.out.NullArray()
		return
	}
	first, last := g.PendingBounds()
	c.writeStreamID(first)
	c.writeStreamID(last)
	page := c.beginStreamPage(0)
	for _, consumer := range g.Consumers() {
		if consumer.PendingCount() > 0 {
			c.out.Array(2)
			c.out.Text(consumer.Name)
			c.out.BulkInt(int64(consumer.PendingCount()))
			page.counted()
		}
	}
	page.end()
}

func (c *session) writePending(g *stream.Group, q pendingQuery) {
	var owner *stream.Consumer
	if len(q.consumer) > 0 {
		owner = g.Consumer(q.consumer[0])
	}
	if q.count <= 0 || len(q.consumer) > 0 && owner == nil {
		c.out.Array(0)
		return
	}
	page := c.beginStreamPage(q.count)
	for p := range g.PendingFrom(q.from, owner) {
		if q.to.Before(p.ID) {
			break
		}
		if c.idleSince(p.Time) < q.minIdle {
			continue
		}
		c.out.Array(4)
		c.writeStreamID(p.ID)
		c.out.Text(p.Owner.Name)
		c.out.Int64(c.idleSince(p.Time))
		if c.out.Int64(p.Count); !page.counted() {
			break
		}
	}
	page.end()
}

// idleSince is never negative, even if the clock has been set back.
func (c *session) idleSince(millis int64) int64 { return max(0, c.engine.now-millis) }
