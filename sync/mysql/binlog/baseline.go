package binlog

import (
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// Baseline lets the next Follower find the unlogged changes that came during a handover. It is immutable.
type Baseline struct {
	Counters    counters
	Outstanding ddlCounts
	Tables      []baselineTable
}

type baselineTable struct {
	schema.Name
	tableStats
	Inserted  int64 `json:",omitempty"` // by the server, between the reading of the table and Counters
	Restoring bool  `json:",omitempty"`
}

func (r *reader) baseline() *Baseline {
	r.mu.Lock()
	defer r.mu.Unlock()
	b := &Baseline{Counters: r.counters, Outstanding: r.balance.unlogged.less(r.balance.lowest)}
	for name, t := range r.tables {
		b.Tables = append(b.Tables, baselineTable{name, t.stats, r.counters.Inserted - t.inserted, r.session.restores[name] != nil})
	}
	return b
}

// inherit starts the check where another Follower left it.
func (r *reader) inherit(f *Follower, b *Baseline) {
	r.inherited, r.counters, r.tables = true, b.Counters, map[schema.Name]*tableState{}
	r.balance.unlogged, r.balance.lowest = b.Counters.DDL, b.Counters.DDL.less(b.Outstanding)
	for _, t := range b.Tables {
		r.tables[t.Name] = &tableState{stats: t.tableStats, inserted: b.Counters.Inserted - t.Inserted, unlogged: b.Counters.DDL}
		if t.Restoring {
			f.restores[t.Name] = newRestore(t.tableStats, f.now())
		}
	}
	r.statsAt = -f.cfg.MaxLag // so that the first check reads the statistics
}
