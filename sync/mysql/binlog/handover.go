package binlog

import (
	"encoding/json"

	"github.com/tiercel-cache/tiercel/sync/mysql/unlogged"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// Checkpoint implements source.Log.
func (f *Follower) Checkpoint() source.Checkpoint {
	f.mu.Lock()
	s := f.session
	f.mu.Unlock()
	server, generation := f.pool.ObservedServer()
	if s == nil || !s.streaming.Load() || s.generation != generation {
		return source.Checkpoint{}
	}
	s.tracker.mu.Lock()
	end, b := s.tracker.end, s.tracker.baseline
	s.tracker.mu.Unlock()
	encoded, err := json.Marshal(b)
	if b == nil || err != nil {
		return source.Checkpoint{}
	}
	return source.Checkpoint{Server: server, File: end.file, Offset: end.offset, Baseline: encoded}
}

// takeOver gives the first session a reader that stands at the inherited checkpoint.
func (s *session) takeOver(log logState) {
	c, b := s.inherited, &baseline{}
	s.inherited = source.Checkpoint{}
	if at, err := newPosition(c.File, c.Offset); err == nil && c.Server == s.server.Identity && json.Unmarshal(c.Baseline, b) == nil {
		s.reader = newReader(s.generation, log)
		s.reader.checkpoint = at
		s.reader.inherit(s.Follower, b)
	}
}

// baseline lets the next Follower find the unlogged changes that came during a handover. It is immutable.
type baseline struct {
	Counters    counters
	Outstanding unlogged.Counts
	Tables      []baselineTable
}

type baselineTable struct {
	source.TableName
	unlogged.TableStats
	Inserted  int64 `json:",omitempty"` // by the server, between the reading of the table and Counters
	Restoring bool  `json:",omitempty"`
}

func (r *reader) baseline() *baseline {
	r.mu.Lock()
	defer r.mu.Unlock()
	b := &baseline{Counters: r.counters, Outstanding: r.balance.Unlogged.Less(r.balance.Lowest)}
	for name, t := range r.tables {
		b.Tables = append(b.Tables, baselineTable{name, t.Stats, r.counters.Inserted - t.Inserted, r.session.restores[name] != nil})
	}
	return b
}

// inherit starts the check where another Follower left it.
func (r *reader) inherit(f *Follower, b *baseline) {
	r.inherited, r.counters, r.tables = true, b.Counters, map[source.TableName]*unlogged.TableState{}
	r.balance.Unlogged, r.balance.Lowest = b.Counters.DDL, b.Counters.DDL.Less(b.Outstanding)
	for _, t := range b.Tables {
		r.tables[t.TableName] = &unlogged.TableState{Stats: t.TableStats, Inserted: b.Counters.Inserted - t.Inserted, Unlogged: b.Counters.DDL}
		if t.Restoring {
			f.restores[t.TableName] = unlogged.NewRestore(t.TableStats, f.now())
		}
	}
	r.statsAt = -f.pool.MaxLag // so that the first check reads the statistics
}
