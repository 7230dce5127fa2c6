package binlog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/sync/schema"
)

// unloggedCheck is the state of the search for changes that the log does not show: DDL under sql_log_bin=0
// or a binlog filter, the writes of a restore that follow it, and lost privileges. The reader's mutex guards it.
//
// The server's counters say that some DDL has started, but not on which table or when it ends. The
// tables' statistics say which has changed, but not always. So the counters say how much to suspect.
type unloggedCheck struct {
	begun     bool
	inherited bool // until the first tables are defined
	balance   ddlBalance
	counters  counters
	tables    map[schema.Name]*tableState // those that the bindings depend on
	statsAt   time.Duration               // when all their statistics were last read

	grants       grantsDigest
	rolesChanged bool
}

// observation is one round of questions to the server.
type observation struct {
	began    time.Duration
	visible  Seq
	stats    map[schema.Name]tableStats // nil if they were not asked for
	counters counters
	unlogged ddlCounts
}

// grace is how long a proof waits for DDL that is under way to turn up in the log, before the tables in doubt are dropped.
func (s *session) grace() time.Duration { return min(s.cfg.MaxLag/8, time.Second) }

// checkUnlogged follows each poll, whose proof waits for it.
func (s *session) checkUnlogged(ctx context.Context) error {
	for s.tracker.wantCheck.Await(ctx) {
		if err := s.checkOnce(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *session) checkOnce(ctx context.Context) error {
	r, deadline := s.reader, s.now()+s.grace()
	withStats := r.wantsStats()
	for pause := time.Millisecond; ; {
		o, err := s.observe(ctx, withStats)
		if err != nil {
			return err
		}
		done, err := r.conclude(ctx, o, o.began >= deadline)
		switch {
		case err != nil:
			return err
		case done:
			s.tracker.checked(o.began, r.baseline())
			return nil
		case withStats && !l2.Sleep(ctx, min(pause, deadline-s.now())):
			return ctx.Err()
		}
		withStats, pause = true, 2*pause
	}
}

// observe asks in an order that errs towards doubt. Whatever the statistics show has been counted, and
// has been applied if it was logged. Whatever has been applied has been counted too.
func (s *session) observe(ctx context.Context, withStats bool) (o observation, err error) {
	r := s.reader
	o.began = s.now()
	grants, err := s.readGrants(ctx)
	if err == nil {
		r.mu.Lock()
		err = r.applyGrants(ctx, grants)
		r.mu.Unlock()
	}
	if err == nil && withStats {
		err = s.observeTables(ctx, &o)
	}
	if err != nil {
		return o, err
	}
	r.mu.Lock()
	logged := r.balance.logged
	r.mu.Unlock()
	o.counters, err = s.readCounters(ctx)
	o.unlogged = o.counters.DDL.less(logged)
	return o, err
}

func (s *session) observeTables(ctx context.Context, o *observation) (err error) {
	r := s.reader
	var names, wereLocked []schema.Name
	r.mu.Lock()
	for name, t := range r.tables {
		if t.locked {
			wereLocked = append(wereLocked, name)
		} else {
			names = append(names, name)
		}
	}
	r.mu.Unlock()
	o.visible = s.Visible()
	if o.stats, err = s.readStats(ctx, names, wereLocked, s.grace()); err != nil {
		return err
	}
	if err := s.rereadDefinitions(ctx, o.stats); err != nil {
		return err
	}
	log, err := s.readLog(ctx)
	if err != nil {
		return err
	}
	if !s.tracker.awaitApplied(ctx, log.end) {
		return ctx.Err()
	}
	return nil
}

// rereadDefinitions compares those that are due with the ones in use. Those for which there is no time
// wait for the next turn. If logged DDL is the cause of a difference, it replaces the state before that is judged.
func (s *session) rereadDefinitions(ctx context.Context, unlocked map[schema.Name]tableStats) error {
	r, deadline := s.reader, s.now()+s.grace()
	for name := range unlocked {
		t, inUse := r.takeReread(name)
		if inUse == nil {
			continue
		}
		brief, cancel := context.WithTimeout(ctx, s.timeout)
		table, err := schema.ReadTable(brief, s.db, inUse.Name)
		cancel()
		_, misfit := errors.AsType[*schema.DefinitionError](err)
		answered := err == nil || misfit
		r.mu.Lock()
		t.reread, t.redefined = t.reread || !answered, answered && !reflect.DeepEqual(table, inUse)
		r.mu.Unlock()
		if !answered {
			return fmt.Errorf("reading the definition of %s: %w", name, err)
		}
		if s.now() > deadline {
			break
		}
	}
	return nil
}

// takeReread returns the definition in use if it is due to be compared.
func (r *reader) takeReread(name schema.Name) (*tableState, *schema.Table) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.tables[name]
	if t == nil || !t.reread {
		return nil, nil
	}
	t.reread = false
	if p := r.plans[string(appendTableKey(nil, name.Database, name.Table, r.session.server.FoldsNames))]; p != nil {
		return t, p.table
	}
	return nil, nil
}

// wantsStats reports whether the counters alone would not do. DDL that began before the follower did
// is in no count, so the statistics are read now and then in any case.
func (r *reader) wantsStats() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.session
	return r.balance.anyOutstanding() || len(s.restores) > 0 || s.now()-r.statsAt >= min(s.cfg.MaxLag/2, time.Second)
}

// action is what an observation of a table calls for.
type action uint8

const (
	actionNone     action = iota
	actionWait            // for the log to explain the counters
	actionDrop            // its rows may have changed
	actionRedefine        // a view or a function may have changed, which any query may use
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
		return o.unlogged == r.balance.unlogged, nil
	}
	s := r.session
	r.balance.update(o.unlogged, s.now())
	lastWrite := r.pruneTables()
	rewritten, redefined := map[schema.Name]bool{}, map[schema.Name]bool{}
	before := maps.Clone(r.tables)
	done = true
	for name := range r.tables {
		switch r.decide(name, o, lastWrite, final) {
		case actionWait:
			done = false
		case actionDrop:
			rewritten[name] = true
		case actionRestore:
			s.cfg.Logger.Debug("a table may have been changed by DDL that was not logged", "table", name.String())
			s.restores[name], redefined[name] = newRestore(o.stats[name], s.now()), true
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
		if t, old := r.tables[name], before[name]; t != nil && t.stats.Created == old.stats.Created {
			t.mapID, t.mapBody = old.mapID, old.mapBody
		}
	}
	return done, nil
}

// decide judges a table, and takes the observation for its new state if it stays defined as it is.
func (r *reader) decide(name schema.Name, o observation, lastWrite map[schema.Name]Seq, final bool) action {
	t := r.tables[name]
	if t.readAt > o.began {
		return actionNone // its copies have been dropped since
	}
	for kind, n := range o.unlogged {
		t.unlogged[kind] = min(t.unlogged[kind], n)
	}
	stats, readable := o.stats[name]
	if t.locked = !readable; t.locked {
		return t.whileLocked(r.balance.anyOutstanding(), final)
	}
	seq, watched := lastWrite[name]
	e := evidence{stats: stats, balance: &r.balance, inserted: o.counters.Inserted, watched: watched, written: seq > t.visible}
	switch v, otherDDL := t.judge(e), t.rose(e, ddlViewOrFunction); {
	case v == changed, v == doubtful && final:
		return actionRestore
	case otherDDL && final:
		return actionRedefine
	case v == doubtful, otherDDL:
		return actionWait
	}
	next := actionNone
	if restore := r.session.restores[name]; restore != nil && watched && restore.wrote(t, e, r.session.now()) {
		next = actionDrop
	}
	// DDL in the second in which a table was created does not show in its statistics.
	t.reread = t.reread || t.stats.JustCreated && !stats.JustCreated
	t.stats, t.readAt, t.visible, t.inserted, t.unlogged = stats, o.began, o.visible, r.counters.Inserted, o.unlogged
	t.dropped, t.newMap, t.reopened = false, false, false
	return next
}

// whileLocked is for a table whose statistics could not be read. Only DDL holds such a lock, so without
// any outstanding the server was merely slow. The definition cannot be read until the lock is gone.
func (t *tableState) whileLocked(ddlOutstanding, final bool) action {
	switch {
	case t.dropped, ddlOutstanding && final:
		t.dropped = true
		return actionDrop
	case ddlOutstanding:
		return actionWait
	}
	return actionNone
}

// pruneTables forgets what is no longer needed, and returns the last logged change of each watched table.
func (r *reader) pruneTables() (lastWrite map[schema.Name]Seq) {
	lastWrite, needed := map[schema.Name]Seq{}, map[schema.Name]bool{}
	for w, b := range r.bindings {
		lastWrite[w.Table] = max(lastWrite[w.Table], b.whole, b.counted, r.allWhole)
		for _, name := range b.depends {
			needed[name] = true
		}
	}
	maps.DeleteFunc(r.tables, func(name schema.Name, _ *tableState) bool { return !needed[name] })
	maps.DeleteFunc(r.session.restores, func(name schema.Name, restore *restore) bool {
		return !needed[name] || r.session.now() > restore.until
	})
	return lastWrite
}

// startUnlogged gives a change from outside the log a Seq, so that its fill window starts now.
func (r *reader) startUnlogged() {
	if !r.inside {
		r.seq = r.session.tracker.interject()
	}
}

func (r *reader) dropUnlogged(ctx context.Context, tables map[schema.Name]bool) error {
	for w, b := range r.bindings {
		if b.problem != nil || !tables[w.Table] {
			continue
		}
		r.startUnlogged()
		if err := r.told(r.session.cfg.Sink.TableChanged(ctx, r.seq, w)); err != nil {
			return err
		}
		r.session.tracker.want(r.seq)
	}
	return nil
}

func (r *reader) redefineUnlogged(ctx context.Context, tables map[schema.Name]bool) error {
	if len(tables) == 0 {
		return nil
	}
	r.startUnlogged()
	return r.redefine(ctx, func(name schema.Name) bool { return tables[name] })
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
		if r.counters, err = s.readCounters(ctx); err != nil {
			return err
		}
		r.balance.unlogged, r.balance.lowest = r.counters.DDL, r.counters.DDL
		r.tables = map[schema.Name]*tableState{}
	}
	r.begun, r.grants = true, grants
	return nil
}

// trackTables reads the statistics of the tables that are new to the check. It comes before their copies are dropped.
func (r *reader) trackTables(ctx context.Context, bindings []*binding) (err error) {
	s := r.session
	var names []schema.Name
	for _, b := range bindings {
		for _, name := range b.depends {
			if r.tables[name] == nil && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	began, visible := s.now(), s.Visible()
	var stats map[schema.Name]tableStats
	if len(names) > 0 && !r.inherited {
		if stats, err = s.readStats(ctx, names, nil, s.grace()); err != nil {
			return err
		}
	}
	r.inherited = false
	for _, name := range names {
		if restore := s.restores[name]; restore != nil {
			restore.most, restore.logged = stats[name].Rows, 0
		}
		// A table that is locked now, or that the last follower had not read, counts as changed once it is read.
		r.tables[name] = &tableState{
			stats: stats[name], readAt: began, visible: visible, inserted: r.counters.Inserted, unlogged: r.balance.unlogged,
			reread: r.balance.outstanding(ddlAlter), // which may have ended since the definition was read
		}
	}
	return nil
}

// noteStatement counts a logged statement.
func (r *reader) noteStatement(statement []byte) {
	if string(statement) == "BEGIN" { // nearly all of them
		return
	}
	if kind, counted := countedAs(statement, r.session.server.MariaDB); counted {
		r.balance.logged[kind]++
	}
	r.rolesChanged = r.rolesChanged || setsDefaultRole(statement)
}

// noteRows takes an event's rows, for which the decoder has been started.
func (r *reader) noteRows(name schema.Name, m *tableMap, rows []byte) {
	if t := r.tables[name]; t != nil {
		t.noteMap(m)
	}
	d, restore := &r.decoder, r.session.restores[name]
	if restore == nil || d.old == d.new {
		return
	}
	for d.rest = (cursor{rest: rows}); len(d.rest.rest) > 0 && d.next(); {
		if d.new {
			restore.logged++
		} else {
			restore.logged--
		}
	}
}
