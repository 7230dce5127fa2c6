package binlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/mysql/pool"
	"github.com/tiercel-cache/tiercel/sync/mysql/role"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

const (
	retryProblemsEvery = 2 * time.Second // a grant can appear without DDL
	slowestRedial      = 5 * time.Second
)

// gapError ends a session in such a way that the next cannot resume from it.
type gapError struct{ error }

func (e gapError) Unwrap() error { return e.error }

func gapf(format string, args ...any) error { return gapError{fmt.Errorf(format, args...)} }

// session is one period of following one server. It ends at the first error of
// any of its loops: the stream, the poll, the probe, the redial or the watches.
type session struct {
	*Follower
	control
	generation uint64
	tracker    *tracker
	alike      schema.Alike
	cancel     context.CancelCauseFunc
	streaming  atomic.Bool
	gap        atomic.Pointer[gapError]
}

func (s *session) fail(err error) {
	if gap, ok := errors.AsType[gapError](err); ok {
		s.gap.CompareAndSwap(nil, &gap)
	}
	s.cancel(err)
}

// follow runs a session and returns why it ended.
func (f *Follower) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	s := &session{Follower: f, cancel: cancel}
	s.db, s.timeout = f.pool.OpenDB(), f.pool.Timeout()
	s.db.SetMaxOpenConns(2)
	defer func() { _ = s.db.Close() }()

	if err := s.identify(ctx); err != nil {
		return explainConnection(err, f.pool.DSN)
	}
	s.fail(s.run(ctx))
	if gap := s.gap.Load(); gap != nil {
		f.reader = nil
		return gap
	}
	return context.Cause(ctx)
}

func (s *session) identify(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	s.server, err = schema.ReadServer(ctx, s.db)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	server, generation := s.pool.ObservedServer()
	if server != s.server.Identity {
		return errOtherServer
	}
	s.generation, s.session = generation, s
	return nil
}

func (s *session) run(ctx context.Context) error {
	if err := s.prepare(ctx); err != nil {
		return err
	}
	var loops sync.WaitGroup
	for _, loop := range []func(context.Context) error{s.stream, s.poll, s.probe, s.redialLoop, s.applyWatches, s.checkUnlogged} {
		loops.Go(func() { s.fail(loop(ctx)) })
	}
	loops.Wait()
	return nil
}

// prepare picks where to start and defines the watches.
func (s *session) prepare(ctx context.Context) error {
	log, unusable := s.readLog(ctx)
	if _, ok := errors.AsType[gapError](unusable); unusable == nil || ok {
		unusable = cmp.Or(s.checkRole(ctx), unusable)
	}
	if _, ok := errors.AsType[gapError](unusable); unusable != nil && !ok {
		return unusable
	}
	s.takeOver(log)
	r := s.reader
	resumed := r != nil && unusable == nil && r.generation == s.generation && r.checkpoint.resumableBefore(log.end)
	if !resumed {
		r = newReader(s.generation, log)
	}
	s.tracker = newTracker(s.Follower, s.generation, log.end)
	r.attach(s, s.tracker.start)
	if !resumed {
		s.reader = nil
		reason := "the binlog is followed from its end"
		if s.resets.Load() > 0 {
			reason = "the binlog could not be resumed where it was left"
		}
		if err := r.everything(ctx, reason); err != nil {
			return err
		}
		s.reader = r
	}
	// Without a usable log the watches are defined all the same, for uncached reads.
	if _, err := r.setWatches(ctx, math.MaxInt); unusable == nil {
		return err
	}
	return unusable
}

// poll advances the freshness watermark: once the log is applied as far as the end that the
// server reports, every commit before the question was sent has been applied.
func (s *session) poll(ctx context.Context) error {
	interval := s.pool.PollInterval()
	maxBehind := 2 * max(s.timeout, s.pool.MaxLag)
	for {
		reached, sent := s.tracker.furthest(), s.now()
		log, err := s.readLog(ctx)
		if err == nil {
			err = s.checkRole(ctx)
		}
		if err != nil {
			return err
		}
		if log.end.before(reached) {
			return gapf("the binlog's end moved back from %s to %s", reached, log.end)
		}
		if oldest := s.tracker.polled(sent, log.end); sent-oldest > maxBehind {
			return gapf("the follower fell more than %s behind, and skips to the binlog's end", maxBehind)
		}
		if !s.wantPoll.Wait(ctx, interval) {
			return ctx.Err()
		}
	}
}

// redialLoop notices what an open connection would not: that the address now leads elsewhere.
func (s *session) redialLoop(ctx context.Context) error {
	for syncx.Sleep(ctx, min(max(s.pool.MaxLag/2, 100*time.Millisecond), slowestRedial)) {
		_ = s.redial(ctx) // a server with no connection to spare needs its cache most
	}
	return ctx.Err()
}

// redial ends the session if a new connection reaches another server.
func (s *session) redial(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	return s.pool.Redial(ctx)
}

func (s *session) applyWatches(ctx context.Context) error {
	for s.wantWatches.Wait(ctx, retryProblemsEvery) {
		more, err := s.reader.setWatches(ctx, watchesAtOnce)
		if err != nil {
			return err
		}
		if more {
			brief, cancel := context.WithTimeout(ctx, s.pool.MaxLag)
			_ = s.settle(brief) // the checks behind the watermark need the reader too
			cancel()
			s.wantWatches.Wake()
		}
	}
	return ctx.Err()
}

// checkRole must pass before a poll counts. A refusal is a gap, since a replica need not log what it applies.
func (s *session) checkRole(ctx context.Context) error {
	brief, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	readOnly, err := pool.CheckRole(brief, s.db)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the server did not answer the check of its role within %s", s.timeout)
	}
	if _, refused := errors.AsType[*role.Error](err); refused {
		return gapError{err}
	}
	if err != nil || !readOnly {
		return err
	}
	// It is declared to be the primary, but may be the last one, whose open
	// connections would go on advancing the watermark on a log that no longer grows.
	if err := s.redial(ctx); err != nil {
		return fmt.Errorf("the server is read-only, and may no longer be the primary: %w", explainConnection(err, s.pool.DSN))
	}
	return ctx.Err()
}
