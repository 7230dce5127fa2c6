package engine

import (
	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var streamInfoCommands = family{
	command.XInfoStream:    xinfo((*session).xinfoStream),
	command.XInfoGroups:    xinfo((*session).xinfoGroups),
	command.XInfoConsumers: xinfo((*session).xinfoConsumers),
}

func xinfo(describe func(*session, *stream.Stream, [][]byte) error) handler {
	return func(c *session, args [][]byte) error {
		switch s, err := c.readStream(args[2]); {
		case err != nil:
			return err
		case s == nil:
			return errNoSuchKey
		default:
			return describe(c, s, args)
		}
	}
}

func (c *session) xinfoNumber(name string, n int64) {
	c.out.Text(name)
	c.out.Int64(n)
}

func (c *session) xinfoNumberIf(name string, n int64, known bool) {
	if c.out.Text(name); known {
		c.out.Int64(n)
	} else {
		c.out.Null()
	}
}

func (c *session) xinfoID(name string, id stream.ID) {
	c.out.Text(name)
	c.writeStreamID(id)
}

// xinfoNamed starts the map of a group or consumer.
func (c *session) xinfoNamed(name string, pairs int) {
	c.out.Map(pairs)
	c.out.Text("name")
	c.out.Text(name)
}

func (c *session) xinfoStream(s *stream.Stream, args [][]byte) (err error) {
	limit := int64(10)
	switch words := args[3:]; {
	case len(words) == 0:
		c.xinfoSummary(s)
		return nil
	case !resp.Is(words[0], "full") || len(words) > 1 && (len(words) != 3 || !resp.Is(words[1], "count")):
		return errSubcommand(args)
	case len(words) == 3:
		if limit, err = parseInt(words[2]); err != nil {
			return err
		}
		if limit < 0 {
			limit = 10
		}
	}
	c.xinfoHead(s, 2)
	c.out.Text("entries")
	c.writeStreamRange(s, stream.ID{}, stream.MaxID, limit)
	c.out.Text("groups")
	c.out.Array(s.GroupCount())
	for _, g := range s.Groups() {
		c.xinfoWholeGroup(g, limit)
	}
	return nil
}

func (c *session) xinfoHead(s *stream.Stream, morePairs int) {
	c.out.Map(7 + morePairs)
	c.xinfoNumber("length", int64(s.Len()))
	c.xinfoNumber("radix-tree-keys", int64(s.Blocks()))
	c.xinfoNumber("radix-tree-nodes", int64(s.IndexNodes()))
	c.xinfoID("last-generated-id", s.LastID)
	c.xinfoID("max-deleted-entry-id", s.MaxDeletedID)
	c.xinfoNumber("entries-added", s.Added)
	c.xinfoID("recorded-first-entry-id", s.FirstID())
}

func (c *session) xinfoSummary(s *stream.Stream) {
	entry := func(name string, id stream.ID) {
		c.out.Text(name)
		if e, found := s.Get(id); found {
			c.writeStreamEntry(e)
		} else {
			c.out.Null()
		}
	}
	c.xinfoHead(s, 3)
	c.xinfoNumber("groups", int64(s.GroupCount()))
	entry("first-entry", s.FirstID())
	entry("last-entry", s.TopID())
}

func (c *session) xinfoProgress(g *stream.Group) {
	lag, known := g.Lag()
	c.xinfoID("last-delivered-id", g.LastID)
	c.xinfoNumberIf("entries-read", g.Read, g.Read != stream.Unknown)
	c.xinfoNumberIf("lag", lag, known)
}

func (c *session) xinfoWholeGroup(g *stream.Group, limit int64) {
	c.xinfoNamed(g.Name, 7)
	c.xinfoProgress(g)
	c.xinfoNumber("pel-count", int64(g.PendingCount()))
	c.xinfoPending(g, nil, limit)
	c.out.Text("consumers")
	c.out.Array(g.ConsumerCount())
	for _, consumer := range g.Consumers() {
		c.xinfoNamed(consumer.Name, 5)
		c.xinfoNumber("seen-time", consumer.Seen)
		c.xinfoNumber("active-time", consumer.Active)
		c.xinfoNumber("pel-count", int64(consumer.PendingCount()))
		c.xinfoPending(g, consumer, limit)
	}
}

func (c *session) xinfoPending(g *stream.Group, owner *stream.Consumer, limit int64) {
	c.out.Text("pending")
	page := c.beginStreamPage(limit)
	for p := range g.PendingFrom(stream.ID{}, owner) {
		if owner == nil {
			c.out.Array(4)
			c.writeStreamID(p.ID)
			c.out.Text(p.Owner.Name)
		} else {
			c.out.Array(3)
			c.writeStreamID(p.ID)
		}
		c.out.Int64(p.Time)
		if c.out.Int64(p.Count); !page.counted() {
			break
		}
	}
	page.end()
}

func (c *session) xinfoGroups(s *stream.Stream, _ [][]byte) error {
	c.out.Array(s.GroupCount())
	for _, g := range s.Groups() {
		c.xinfoNamed(g.Name, 6)
		c.xinfoNumber("consumers", int64(g.ConsumerCount()))
		c.xinfoNumber("pending", int64(g.PendingCount()))
		c.xinfoProgress(g)
	}
	return nil
}

func (c *session) xinfoConsumers(s *stream.Stream, args [][]byte) error {
	g := s.Group(args[3])
	if g == nil {
		return errNoStreamGroup(args[2], args[3])
	}
	c.out.Array(g.ConsumerCount())
	for _, consumer := range g.Consumers() {
		inactive := consumer.Active
		if inactive != stream.Unknown {
			inactive = c.idleSince(inactive)
		}
		c.xinfoNamed(consumer.Name, 4)
		c.xinfoNumber("pending", int64(consumer.PendingCount()))
		c.xinfoNumber("idle", c.idleSince(consumer.Seen))
		c.xinfoNumber("inactive", inactive)
	}
	return nil
}
