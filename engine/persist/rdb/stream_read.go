package rdb

import (
	"encoding/binary"
	"math"

	"github.com/tiercel-cache/tiercel/engine/ds/stream"
)

// Stream reads a Stream into an empty one.
func (d *Decoder) Stream(s *stream.Stream) {
	d.each(func() { d.streamNode(s) })
	length, lastID := d.length(), d.id()
	if length != uint64(s.Len()) || lastID.Before(s.LastID) {
		d.Fail("a stream's length or last ID does not match its entries")
	}
	s.LastID = lastID
	if d.current >= typeStream2 {
		d.id() // the first, which follows from the entries
		s.MaxDeletedID, s.Added = d.id(), int64(d.length())
	}
	d.each(func() { d.streamGroup(s) })
	if d.current >= typeStream4 {
		d.skipIdempotence()
	}
}

func (d *Decoder) streamNode(s *stream.Stream) {
	// Entries share their node's names, so a small node could otherwise ask for unbounded work.
	const mostExpansion = 1024
	key := d.Bytes()
	if len(key) != 16 {
		d.Fail("a stream node's ID has %d bytes", len(key))
		return
	}
	first := rawID(key)
	p := d.openPack(false)
	budget, live, _ := mostExpansion*len(p.rest), p.number(), p.number()
	names := p.texts(nil, p.number())
	p.number()
	var fields [][]byte
	for limits := (stream.Limits{Entries: 1}); p.more(); { // the first entry opens a block
		flags := p.number()
		id := stream.ID{Millis: first.Millis + uint64(p.number()), Seq: first.Seq + uint64(p.number())}
		fields = fields[:0]
		if flags&entrySameNames == 0 {
			fields = p.texts(fields, 2*p.number())
		} else {
			for i := 0; i < len(names) && d.ok(); i++ {
				fields, budget = append(fields, names[i], p.text(nil)), budget-len(names[i])
			}
		}
		p.number()
		switch {
		case !d.afford(0) || flags&entryDeleted != 0:
		case len(fields) == 0 || !s.LastID.Before(id) || budget < 0:
			d.Fail("a stream's entry is empty, out of order or too large for its node")
		default:
			s.Add(id, fields, limits)
			live, limits = live-1, stream.Limits{Entries: mostExpansion} // or, saved again, it might be refused
		}
	}
	if live != 0 {
		d.Fail("a stream node miscounts its entries")
	}
}

func (p *pack) texts(dst [][]byte, n int64) [][]byte {
	for ; n > 0 && p.d.ok(); n-- {
		dst = append(dst, p.text(nil))
	}
	return dst
}

func (d *Decoder) streamGroup(s *stream.Stream) {
	name := d.Bytes()
	if s.Group(name) != nil {
		d.Fail("a stream has the same group twice")
		return
	}
	g := s.AddGroup(name, stream.ID{}, stream.Unknown)
	g.LastID = d.id()
	if d.current >= typeStream2 {
		g.Read = int64(d.length())
	} else if lag, known := g.Lag(); known {
		g.Read = s.Added - lag
	}
	// Pending entries go straight into the group, since memory may not hold them twice.
	d.each(func() {
		if !g.AddUnowned(rawID(d.fixed(16)), d.millis(), int64(min(d.length(), math.MaxInt64))) {
			d.Fail("a group's pending entries are out of order")
		}
	})
	unowned := g.PendingCount()
	adopt := func(owner *stream.Consumer) {
		if !g.Adopt(rawID(d.fixed(16)), owner) {
			d.Fail("a consumer has an entry that is not pending, or is another's")
		}
		unowned--
	}
	d.each(func() {
		c := d.streamConsumer(g)
		d.each(func() { adopt(c) })
	})
	if d.current >= typeStream5 {
		// Tiercel has no XNACK. What it released waits with a nameless consumer, for anyone to claim.
		d.each(func() {
			nobody := g.Consumer(nil)
			if nobody == nil {
				nobody = g.AddConsumer(nil, 0)
			}
			adopt(nobody)
		})
	}
	if unowned > 0 {
		d.Fail("a pending entry has no consumer")
	}
	if !d.ok() {
		g.Remove()
	}
}

// streamConsumer returns nil after a fault.
func (d *Decoder) streamConsumer(g *stream.Group) *stream.Consumer {
	name := d.Bytes()
	if g.Consumer(name) != nil {
		d.Fail("a group has the same consumer twice")
		return nil
	}
	c := g.AddConsumer(name, 0)
	c.Seen = d.millis()
	c.Active = c.Seen
	if d.current >= TypeStream {
		c.Active = d.millis()
	}
	return c
}

// skipIdempotence passes over what Redis remembers for XADD IDMP, which Tiercel does not have.
func (d *Decoder) skipIdempotence() {
	d.skipLengths(2)
	d.each(func() {
		d.Bytes()
		d.each(func() {
			d.Bytes()
			d.id()
		})
	})
	d.skipLengths(2)
}

func rawID(raw []byte) stream.ID {
	return stream.ID{Millis: binary.BigEndian.Uint64(raw), Seq: binary.BigEndian.Uint64(raw[8:])}
}

func (d *Decoder) id() stream.ID { return stream.ID{Millis: d.length(), Seq: d.length()} }
