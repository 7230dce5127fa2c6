package binlog

import (
	"context"
	"maps"
	"slices"

	"github.com/tiercel-cache/tiercel/sync/mysql/unlogged"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// action is what an observation of a table calls for.
type action uint8

const (
	actionNone     action = iota
	actionWait            // for the log to explain the counters
	actionDrop            // its rows may have changed
	actionRedefine        // a view or a function may have changed, which its watchers may use
	actionRestore         // DDL may have replaced it, and writes may follow
)

// conclude reports what has changed, and whether that is all. With final, it takes doubt for change.
func (r *reader) conclude(ctx context.Context, o observation, final bool) (done bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if o.counters.Channels != r.counters.Channels {
		return false, gapf("the server may have been a replica for a while, and need not have logged what it applied")
	}
	if o.stats == nil {
		return o.unlogged == r.balance.Unlogged, nil
	}
	s := r.session
	r.balance.Update(o.unlogged, s.now())
	lastWrite := r.pruneTables()
	rewritten, redefined := map[source.TableName]bool{}, map[source.TableName]bool{}
	before := maps.Clone(r.tables)
	done = true
	for name := range r.tables {
		switch r.decide(name, o, lastWrite, final) {
		case actionWait:
			done = false
		case actionDrop:
			rewritten[name] = true
		case actionRestore:
			s.logger.Debug("a table may have been changed by DDL that was not logged", "table", name.String())
			s.restores[name], redefined[name] = unlogged.NewRestore(o.stats[name], s.now()), true
		case actionRedefine:
			redefined[name] = true
		case actionNone:
		}
	}
	r.counters, r.statsAt = o.counters, o.began
	if err := r.dropUnlogged(ctx, rewritten); err != nil {
		return false, err
	}
	if err := r.redefineUnlogged(ctx, redefined); err != nil {
		return false, err
	}
	for name := range redefined {
		// Or else the next table map of a table that was only in doubt would be news, and cause the same doubt.
		if t, old := r.tables[name], before[name]; t != nil && t.Stats.Created == old.Stats.Created {
			t.MapID, t.MapBody = old.MapID, old.MapBody
		}
	}
	return done, nil
}

// decide judges a table, and takes the observation for its new state if it stays defined as it is.
func (r *reader) decide(name source.TableName, o observation, lastWrite map[source.TableName]source.Seq, final bool) action {
	t := r.tables[name]
	if t.ReadAt > o.began {
		return actionNone // its cached rows have been dropped since
	}
	for kind, n := range o.unlogged {
		t.Unlogged[kind] = min(t.Unlogged[kind], n)
	}
	stats, readable := o.stats[name]
	t.Locked = !readable
	if t.Locked {
		return whileLocked(t, r.balance.AnyOutstanding(), final)
	}
	seq, watched := lastWrite[name]
	e := unlogged.Evidence{Stats: stats, Balance: &r.balance, Inserted: o.counters.Inserted, Watched: watched, Written: seq > t.Visible}
	switch v, otherDDL := t.Classify(e), t.Rose(e, unlogged.ViewOrFunction) && r.usesViews(name); {
	case v == unlogged.Changed, v == unlogged.Suspect && final:
		return actionRestore
	case otherDDL && final:
		return actionRedefine
	case v == unlogged.Suspect, otherDDL:
		return actionWait
	}
	next := actionNone
	if restore := r.session.restores[name]; restore != nil && watched && restore.Wrote(t, e, r.session.now()) {
		next = actionDrop
	}
	// DDL in the second in which a table was created does not show in its statistics.
	t.Reread = t.Reread || t.Stats.JustCreated && !stats.JustCreated
	t.Stats, t.ReadAt, t.Visible, t.Inserted, t.Unlogged = stats, o.began, o.visible, r.counters.Inserted, o.unlogged
	t.Dropped, t.NewMap, t.Reopened = false, false, false
	if t.RebuiltAt < o.began {
		t.RebuiltAt = 0
	}
	return next
}

// usesViews reports whether DDL on a view or a function may matter to the watches of a table.
func (r *reader) usesViews(name source.TableName) bool {
	p := r.planOf(name)
	return p == nil || p.table.View || slices.ContainsFunc(p.watches, func(b *binding) bool { return b.watch.Indirect })
}

// whileLocked is for a table whose statistics could not be read. Only DDL holds such a lock, so without
// any outstanding the server was merely slow. The definition cannot be read until the lock is gone.
func whileLocked(t *unlogged.TableState, ddlOutstanding, final bool) action {
	switch {
	case t.Dropped, ddlOutstanding && final:
		t.Dropped = true
		return actionDrop
	case ddlOutstanding:
		return actionWait
	}
	return actionNone
}

// pruneTables forgets what is no longer needed, and returns the last logged change of each watched table.
func (r *reader) pruneTables() (lastWrite map[source.TableName]source.Seq) {
	lastWrite, needed := map[source.TableName]source.Seq{}, map[source.TableName]bool{}
	for w, b := range r.bindings {
		lastWrite[w.Table] = max(lastWrite[w.Table], b.written, b.whole, b.counted, r.allWhole)
		for _, name := range b.depends {
			needed[name] = true
		}
	}
	maps.DeleteFunc(r.tables, func(name source.TableName, _ *unlogged.TableState) bool { return !needed[name] })
	maps.DeleteFunc(r.session.restores, func(name source.TableName, restore *unlogged.Restore) bool {
		return !needed[name] || r.session.now() > restore.Until
	})
	return lastWrite
}

// startUnlogged gives a change from outside the log a Seq, so that its fill window starts now.
func (r *reader) startUnlogged() {
	if !r.inside {
		r.seq = r.session.tracker.interject()
	}
}

func (r *reader) dropUnlogged(ctx context.Context, tables map[source.TableName]bool) error {
	for w, b := range r.bindings {
		if b.problem != nil || !tables[w.Table] {
			continue
		}
		r.startUnlogged()
		if err := r.told(r.session.sink.TableChanged(ctx, r.seq, w)); err != nil {
			return err
		}
		r.session.tracker.want(r.seq)
	}
	return nil
}

func (r *reader) redefineUnlogged(ctx context.Context, tables map[source.TableName]bool) error {
	if len(tables) == 0 {
		return nil
	}
	r.startUnlogged()
	return r.redefine(ctx, func(name source.TableName) bool { return tables[name] })
}
