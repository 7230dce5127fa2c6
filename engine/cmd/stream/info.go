package stream

import (
	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

func xinfo(describe func(*keyspace.Tx, *stream.Stream, [][]byte) error) cmd.Handler {
	return func(tx *keyspace.Tx, args [][]byte) error {
		switch s, err := readStream(tx, args[2]); {
		case err != nil:
			return err
		case s == nil:
			return keyspace.ErrNoSuchKey
		default:
			return describe(tx, s, args)
		}
	}
}

func xinfoNumber(tx *keyspace.Tx, name string, n int64) {
	tx.Out.Text(name)
	tx.Out.Int64(n)
}

func xinfoNumberIf(tx *keyspace.Tx, name string, n int64, known bool) {
	tx.Out.Text(name)
	if known {
		tx.Out.Int64(n)
	} else {
		tx.Out.Null()
	}
}

func xinfoID(tx *keyspace.Tx, name string, id stream.ID) {
	tx.Out.Text(name)
	writeID(tx, id)
}

// xinfoNamed starts the map of a group or consumer.
func xinfoNamed(tx *keyspace.Tx, name string, pairs int) {
	tx.Out.Map(pairs)
	tx.Out.Text("name")
	tx.Out.Text(name)
}

func xinfoStream(tx *keyspace.Tx, s *stream.Stream, args [][]byte) (err error) {
	limit := int64(10)
	switch words := args[3:]; {
	case len(words) == 0:
		xinfoSummary(tx, s)
		return nil
	case !resp.Is(words[0], "full") || len(words) > 1 && (len(words) != 3 || !resp.Is(words[1], "count")):
		return resp.WrongUsage(args)
	case len(words) == 3:
		limit, err = cmd.ParseInt(words[2])
		if err != nil {
			return err
		}
		if limit < 0 {
			limit = 10
		}
	}
	xinfoHead(tx, s, 2)
	tx.Out.Text("entries")
	writeRange(tx, s, stream.ID{}, stream.MaxID, limit)
	tx.Out.Text("groups")
	tx.Out.Array(s.GroupCount())
	for _, g := range s.Groups() {
		xinfoWholeGroup(tx, g, limit)
	}
	return nil
}

func xinfoHead(tx *keyspace.Tx, s *stream.Stream, morePairs int) {
	tx.Out.Map(7 + morePairs)
	xinfoNumber(tx, "length", int64(s.Len()))
	xinfoNumber(tx, "radix-tree-keys", int64(s.Blocks()))
	xinfoNumber(tx, "radix-tree-nodes", int64(s.IndexNodes()))
	xinfoID(tx, "last-generated-id", s.LastID)
	xinfoID(tx, "max-deleted-entry-id", s.MaxDeletedID)
	xinfoNumber(tx, "entries-added", s.Added)
	xinfoID(tx, "recorded-first-entry-id", s.FirstID())
}

func xinfoSummary(tx *keyspace.Tx, s *stream.Stream) {
	entry := func(name string, id stream.ID) {
		tx.Out.Text(name)
		if e, found := s.Get(id); found {
			writeEntry(tx, e)
		} else {
			tx.Out.Null()
		}
	}
	xinfoHead(tx, s, 3)
	xinfoNumber(tx, "groups", int64(s.GroupCount()))
	entry("first-entry", s.FirstID())
	entry("last-entry", s.TopID())
}

func xinfoProgress(tx *keyspace.Tx, g *stream.Group) {
	lag, known := g.Lag()
	xinfoID(tx, "last-delivered-id", g.LastID)
	xinfoNumberIf(tx, "entries-read", g.Read, g.Read != stream.Unknown)
	xinfoNumberIf(tx, "lag", lag, known)
}

func xinfoWholeGroup(tx *keyspace.Tx, g *stream.Group, limit int64) {
	xinfoNamed(tx, g.Name, 7)
	xinfoProgress(tx, g)
	xinfoNumber(tx, "pel-count", int64(g.PendingCount()))
	xinfoPending(tx, g, nil, limit)
	tx.Out.Text("consumers")
	tx.Out.Array(g.ConsumerCount())
	for _, consumer := range g.Consumers() {
		xinfoNamed(tx, consumer.Name, 5)
		xinfoNumber(tx, "seen-time", consumer.Seen)
		xinfoNumber(tx, "active-time", consumer.Active)
		xinfoNumber(tx, "pel-count", int64(consumer.PendingCount()))
		xinfoPending(tx, g, consumer, limit)
	}
}

func xinfoPending(tx *keyspace.Tx, g *stream.Group, owner *stream.Consumer, limit int64) {
	tx.Out.Text("pending")
	page := beginPage(tx, limit)
	for p := range g.PendingFrom(stream.ID{}, owner) {
		if owner == nil {
			tx.Out.Array(4)
			writeID(tx, p.ID)
			tx.Out.Text(p.Owner.Name)
		} else {
			tx.Out.Array(3)
			writeID(tx, p.ID)
		}
		tx.Out.Int64(p.Time)
		tx.Out.Int64(p.Count)
		if !page.counted() {
			break
		}
	}
	page.end()
}

func xinfoGroups(tx *keyspace.Tx, s *stream.Stream, _ [][]byte) error {
	tx.Out.Array(s.GroupCount())
	for _, g := range s.Groups() {
		xinfoNamed(tx, g.Name, 6)
		xinfoNumber(tx, "consumers", int64(g.ConsumerCount()))
		xinfoNumber(tx, "pending", int64(g.PendingCount()))
		xinfoProgress(tx, g)
	}
	return nil
}

func xinfoConsumers(tx *keyspace.Tx, s *stream.Stream, args [][]byte) error {
	g := s.Group(args[3])
	if g == nil {
		return errNoGroup(args[2], args[3])
	}
	tx.Out.Array(g.ConsumerCount())
	for _, consumer := range g.Consumers() {
		inactive := consumer.Active
		if inactive != stream.Unknown {
			inactive = idleSince(tx, inactive)
		}
		xinfoNamed(tx, consumer.Name, 4)
		xinfoNumber(tx, "pending", int64(consumer.PendingCount()))
		xinfoNumber(tx, "idle", idleSince(tx, consumer.Seen))
		xinfoNumber(tx, "inactive", inactive)
	}
	return nil
}
