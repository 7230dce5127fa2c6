package binlog

import (
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/mysql/unlogged"
)

// Baseline lets the next Follower find the unlogged changes that came during a handover. It is immutable.
type Baseline struct {
	Counters    counters
	Outstanding unlogged.Counts
	Tables      []baselineTable
}

type baselineTable struct {
	schema.Name
	unlogged.TableStats
	Inserted  int64 `json:",omitempty"` // by the server, between the reading of the table and Counters
	Restoring bool  `json:",omitempty"`
}

func (r *reader) baseline() *Baseline {
	r.mu.Lock()
	defer r.mu.Unlock()
	b := &Baseline{Counters: r.counters, Outstanding: r.balance.Unlogged.Less(r.balance.Lowest)}
	for name, t := range r.tables {
		b.Tables = append(b.Tables, baselineTable{name, t.Stats, r.counters.Inserted - t.Inserted, r.session.restores[name] != nil})
	}
	return b
}

// inherit starts the check where another Follower left it.
func (r *reader) inherit(f *Follower, b *Baseline) {
	r.inherited, r.counters, r.tables = true, b.Counters, map[schema.Name]*unlogged.TableState{}
	r.balance.Unlogged, r.balance.Lowest = b.Counters.DDL, b.Counters.DDL.Less(b.Outstanding)
	for _, t := range b.Tables {
		r.tables[t.Name] = &unlogged.TableState{Stats: t.TableStats, Inserted: b.Counters.Inserted - t.Inserted, Unlogged: b.Counters.DDL}
		if t.Restoring {
			f.restores[t.Name] = unlogged.NewRestore(t.TableStats, f.now())
		}
	}
	r.statsAt = -f.cfg.MaxLag // so that the first check reads the statistics
}
