package binlog

import (
	"context"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/sync/mysql/rowevent"
	"github.com/tiercel-cache/tiercel/sync/mysql/statement"
	"github.com/tiercel-cache/tiercel/sync/mysql/unlogged"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// unloggedCheck is the state of the search for changes that the log does not show: DDL under sql_log_bin=0
// or a binlog filter, the writes of a restore that follow it, and lost privileges. The reader's mutex guards it.
type unloggedCheck struct {
	begun     bool
	inherited bool // until the first tables are defined
	balance   unlogged.Balance
	counters  counters
	tables    map[source.TableName]*unlogged.TableState // those that the bindings depend on
	statsAt   time.Duration                             // when all their statistics were last read

	grants       grantsDigest
	rolesChanged bool
}

// beginCheck comes before watches are defined. The first time, it takes the counts that later ones are
// compared with. After that, it keeps a table that has just been granted from looking newly created.
func (r *reader) beginCheck(ctx context.Context) error {
	s := r.session
	grants, err := s.readGrants(ctx)
	if err != nil {
		return err
	}
	if r.begun {
		return r.applyGrants(ctx, grants)
	}
	if !r.inherited {
		r.counters, err = s.readCounters(ctx)
		if err != nil {
			return err
		}
		r.balance.Unlogged, r.balance.Lowest = r.counters.DDL, r.counters.DDL
		r.tables = map[source.TableName]*unlogged.TableState{}
	}
	r.begun, r.grants = true, grants
	return nil
}

// trackTables reads the statistics of the tables that are new to the check. It comes before their cached rows are dropped.
func (r *reader) trackTables(ctx context.Context, bindings []*binding) (err error) {
	s := r.session
	var names []source.TableName
	for _, b := range bindings {
		for _, name := range b.depends {
			if r.tables[name] == nil && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	began, visible := s.now(), s.Visible()
	var stats map[source.TableName]unlogged.TableStats
	if len(names) > 0 && !r.inherited {
		stats, err = s.readStats(ctx, names, nil, s.grace())
		if err != nil {
			return err
		}
	}
	r.inherited = false
	for _, name := range names {
		if restore := s.restores[name]; restore != nil {
			restore.Most, restore.Logged = stats[name].Rows, 0
		}
		// A table that is locked now, or that the last follower had not read, counts as changed once it is read.
		r.tables[name] = &unlogged.TableState{
			Stats: stats[name], ReadAt: began, Visible: visible, Inserted: r.counters.Inserted, Unlogged: r.balance.Unlogged,
			Reread: r.balance.Outstanding(unlogged.Alter), // which may have ended since the definition was read
		}
	}
	return nil
}

// noteStatement counts a logged statement.
func (r *reader) noteStatement(text []byte) {
	if string(text) == "BEGIN" { // nearly all of them
		return
	}
	if kind, counted := statement.CountedAs(text, r.session.server.MariaDB); counted {
		r.balance.Logged[kind]++
	}
	if statement.MayShowTables(text) {
		r.session.statements.Add(1)
	}
	r.rolesChanged = r.rolesChanged || statement.SetsDefaultRole(text)
}

// noteRows takes the event for which the decoder has been started.
func (r *reader) noteRows(name source.TableName, m *rowevent.TableMap) {
	if t := r.tables[name]; t != nil {
		t.NoteMap(m.ID, m.Columns)
	}
	if restore := r.session.restores[name]; restore != nil {
		restore.NoteRows(r.decoder.Growth())
	}
}
