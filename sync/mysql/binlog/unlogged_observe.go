package binlog

import (
	"context"
	"fmt"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/mysql/unlogged"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// observation is one round of questions to the server.
type observation struct {
	began    time.Duration
	visible  source.Seq
	stats    map[source.TableName]unlogged.TableStats // nil if they were not asked for
	counters counters
	unlogged unlogged.Counts
}

// grace is how long the watermark waits for DDL that is under way to turn up in the log, before the tables in doubt are dropped.
func (s *session) grace() time.Duration { return min(s.pool.MaxLag/8, time.Second) }

// checkUnlogged follows each poll, whose watermark waits for it.
func (s *session) checkUnlogged(ctx context.Context) error {
	for s.tracker.wantCheck.Await(ctx) {
		if err := s.checkOnce(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *session) checkOnce(ctx context.Context) error {
	if err := s.reader.retryLocked(ctx); err != nil {
		return err
	}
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
		case withStats && !syncx.Sleep(ctx, min(pause, deadline-s.now())):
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
	logged := r.balance.Logged
	r.mu.Unlock()
	o.counters, err = s.readCounters(ctx)
	o.unlogged = o.counters.DDL.Less(logged)
	return o, err
}

func (s *session) observeTables(ctx context.Context, o *observation) (err error) {
	r := s.reader
	var names, wereLocked []source.TableName
	r.mu.Lock()
	for name, t := range r.tables {
		if t.Locked {
			wereLocked = append(wereLocked, name)
		} else {
			names = append(names, name)
		}
	}
	r.mu.Unlock()
	// A logged write that is not known to be visible would excuse the next move of its table's statistics.
	brief, cancel := context.WithTimeout(ctx, 2*distantProbe)
	s.AwaitVisible(brief, s.tracker.lastReported())
	cancel()
	o.visible = s.Visible()
	o.stats, err = s.readStats(ctx, names, wereLocked, s.grace())
	if err != nil {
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
func (s *session) rereadDefinitions(ctx context.Context, unlocked map[source.TableName]unlogged.TableStats) error {
	r, deadline := s.reader, s.now()+s.grace()
	for name := range unlocked {
		t, inUse := r.takeReread(name)
		if inUse == nil {
			continue
		}
		brief, cancel := context.WithTimeout(ctx, s.timeout)
		table, err := schema.ReadTable(brief, s.db, inUse.Name, deadline-s.now())
		cancel()
		answered := err == nil || source.IsIsolated(err) // one that stays locked is taken to differ
		r.mu.Lock()
		t.Reread, t.Redefined = t.Reread || !answered, answered && !inUse.HoldsFor(table)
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
func (r *reader) takeReread(name source.TableName) (*unlogged.TableState, *schema.Table) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.tables[name]
	if t == nil || !t.Reread {
		return nil, nil
	}
	t.Reread = false
	if p := r.planOf(name); p != nil {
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
	return r.balance.AnyOutstanding() || len(s.restores) > 0 || s.now()-r.statsAt >= min(s.pool.MaxLag/2, time.Second)
}
