package binlog

import (
	"bytes"
	"context"
	"fmt"

	"github.com/tiercel-cache/tiercel/sync/source"
)

// maxPreparedBytes bounds what is remembered of prepared XA transactions.
const (
	maxPreparedBytes = 4 << 20
	preparedOverhead = 256 // counted for each transaction, row and table
)

// prepared holds an XA transaction's changes. They are logged at XA PREPARE
// but take effect at XA COMMIT, which has no rows, so they are reported at both.
type prepared struct {
	xid        string
	rows       map[*binding][]source.Row // nil rows stand for the whole table
	everything bool
	size       int
}

// preparedSet holds the prepared transactions. Forgetting one is safe, since
// the commit of an unknown one changes everything.
type preparedSet struct {
	open  *prepared // the one being read
	byXID map[string]*prepared
	size  int
}

// formatXID spells an XID as the servers do in the statements that they log.
func formatXID(global, branch, format string) string {
	return fmt.Sprintf("X'%x',X'%x',%s", global, branch, format)
}

func (s *preparedSet) begin() {
	s.open = &prepared{rows: map[*binding][]source.Row{}, size: preparedOverhead}
}

func (s *preparedSet) recordEverything() {
	if s.open != nil {
		s.open.everything = true
	}
}

func (s *preparedSet) recordTable(b *binding) {
	if s.open != nil {
		s.open.rows[b] = nil
		s.open.size += preparedOverhead
	}
}

func (s *preparedSet) recordRows(b *binding, rows []source.Row) {
	p := s.open
	if p == nil {
		return
	}
	kept, seen := p.rows[b]
	if seen && kept == nil {
		return
	}
	size := 0
	clone := func(values []source.Value) (copied []source.Value) {
		for _, v := range values {
			copied, size = append(copied, source.Value{Text: bytes.Clone(v.Text), State: v.State}), size+len(v.Text)
		}
		return copied
	}
	for _, row := range rows {
		kept, size = append(kept, source.Row{Old: clone(row.Old), New: clone(row.New), Cascade: row.Cascade}), size+preparedOverhead
	}
	if p.size+size > maxPreparedBytes/8 {
		s.recordTable(b)
		return
	}
	p.rows[b], p.size = kept, p.size+size
}

// prepare keeps the open transaction until its commit, unless this is that too.
func (s *preparedSet) prepare(onePhase bool) {
	p := s.open
	if p == nil {
		return
	}
	s.take(p.xid)
	if onePhase || p.xid == "" {
		return
	}
	if s.byXID == nil || s.size+p.size > maxPreparedBytes {
		s.byXID, s.size = map[string]*prepared{}, 0
	}
	s.byXID[p.xid], s.size = p, s.size+p.size
}

func (s *preparedSet) take(xid string) *prepared {
	p := s.byXID[xid]
	if p != nil {
		delete(s.byXID, xid)
		s.size -= p.size
	}
	return p
}

// forget is for when the watches change, which makes every record incomplete.
func (s *preparedSet) forget() {
	s.recordEverything()
	s.byXID, s.size = nil, 0
}

// readXA handles the statement XA verb xid.
func (r *reader) readXA(ctx context.Context, verb, xid string) error {
	switch verb {
	case "START":
		r.multi = true
		r.xa.begin()
	case "END":
		if r.xa.open != nil {
			r.xa.open.xid = xid
		}
		if r.session.server.MariaDB {
			r.session.tracker.reusesXA(xid)
		}
	case "ROLLBACK":
		r.xa.take(xid)
		r.finish()
	default:
		r.finish()
		r.session.tracker.commitsXA(xid)
		return r.commitXA(ctx, r.xa.take(xid))
	}
	return nil
}

func (r *reader) commitXA(ctx context.Context, p *prepared) (err error) {
	if p == nil || p.everything {
		return r.everything(ctx, "an XA transaction was committed whose rows are unknown")
	}
	for b, rows := range p.rows {
		if rows == nil {
			err = r.wholeTable(ctx, b)
		} else {
			err = r.someRows(ctx, b, rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
