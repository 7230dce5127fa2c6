package stream

import (
	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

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
		q.minIdle, err = cmd.ParseInt(words[1])
		if err != nil {
			return err
		}
		words = words[2:]
		if len(words) < 3 {
			return resp.ErrSyntax
		}
	}
	q.count, err = cmd.ParseInt(words[2])
	if err == nil {
		q.from, q.to, err = parseRange(words[0], words[1])
	}
	q.consumer = words[3:]
	return err
}

func xpending(tx *keyspace.Tx, args [][]byte) error {
	var q pendingQuery
	if len(args) > 3 {
		if err := q.parse(args[3:]); err != nil {
			return err
		}
	}
	switch s, err := readStream(tx, args[1]); {
	case err != nil:
		return err
	case s == nil || s.Group(args[2]) == nil:
		return errNoStreamOrGroup(args[1], args[2])
	case len(args) == 3:
		writePendingSummary(tx, s.Group(args[2]))
	default:
		writePending(tx, s.Group(args[2]), q)
	}
	return nil
}

func writePendingSummary(tx *keyspace.Tx, g *stream.Group) {
	tx.Out.Array(4)
	tx.Out.Int(g.PendingCount())
	if g.PendingCount() == 0 {
		tx.Out.Null()
		tx.Out.Null()
		tx.Out.NullArray()
		return
	}
	first, last := g.PendingBounds()
	writeID(tx, first)
	writeID(tx, last)
	page := beginPage(tx, 0)
	for _, consumer := range g.Consumers() {
		if consumer.PendingCount() > 0 {
			tx.Out.Array(2)
			tx.Out.Text(consumer.Name)
			tx.Out.BulkInt(int64(consumer.PendingCount()))
			page.counted()
		}
	}
	page.end()
}

func writePending(tx *keyspace.Tx, g *stream.Group, q pendingQuery) {
	var owner *stream.Consumer
	if len(q.consumer) > 0 {
		owner = g.Consumer(q.consumer[0])
	}
	if q.count <= 0 || len(q.consumer) > 0 && owner == nil {
		tx.Out.Array(0)
		return
	}
	page := beginPage(tx, q.count)
	for p := range g.PendingFrom(q.from, owner) {
		if q.to.Before(p.ID) {
			break
		}
		if idleSince(tx, p.Time) < q.minIdle {
			continue
		}
		tx.Out.Array(4)
		writeID(tx, p.ID)
		tx.Out.Text(p.Owner.Name)
		tx.Out.Int64(idleSince(tx, p.Time))
		tx.Out.Int64(p.Count)
		if !page.counted() {
			break
		}
	}
	page.end()
}

// idleSince is never negative, even if the clock has been set back.
func idleSince(tx *keyspace.Tx, millis int64) int64 { return max(0, tx.Keyspace.Now-millis) }
