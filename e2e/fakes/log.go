package fakes

import (
	"context"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// log is a source.Log of a Server, whose mutex guards it.
type log struct {
	s    *Server
	wake syncx.Signal

	running         bool
	begun, applied  int // counts of events
	wanted, defined []*source.Watch
}

func seqOf(events int) source.Seq { return source.Seq(events + 1) }

func (l *log) Run(ctx context.Context, sink source.Sink, from source.Checkpoint) {
	s, resumed := l.s, from.Server == l.s.identity && from.Baseline != nil
	s.update(func() {
		l.applied = len(s.events)
		if resumed {
			l.applied = int(from.Offset)
		}
		l.begun, l.running, s.logs = l.applied, true, append(s.logs, l)
	})
	defer s.update(func() { s.logs = slices.DeleteFunc(s.logs, func(other *log) bool { return other == l }) })
	if !resumed {
		_ = sink.EverythingChanged(ctx, l.Latest(), "the start")
	}
	for l.wake.Await(ctx) {
		wanted := read(s, func() []*source.Watch { return l.wanted })
		for _, w := range wanted {
			if !slices.Contains(l.defined, w) {
				_ = sink.TableDefined(ctx, l.Latest(), w, nil, nil)
			}
		}
		s.mu.Lock()
		l.defined = wanted
		s.mu.Unlock()
		for l.deliver(ctx, sink) {
			continue
		}
	}
}

func (l *log) deliver(ctx context.Context, sink source.Sink) bool {
	e := read(l.s, func() *event {
		if !l.s.stalled.IsZero() || l.begun == len(l.s.events) {
			return nil
		}
		l.begun++
		return l.s.events[l.begun-1]
	})
	if e == nil {
		return false
	}
	image := []source.Value{{Text: []byte(e.id), State: source.Known}}
	for _, w := range l.defined {
		switch {
		case w.Table.Table != e.table:
		case e.ddl:
			_ = sink.TableDefined(ctx, l.Latest(), w, nil, nil)
		case len(w.Columns) == 0:
			_ = sink.TableChanged(ctx, l.Latest(), w)
		case e.rows != nil:
			_ = sink.RowsChanged(ctx, l.Latest(), w, e.rows)
		default:
			_ = sink.RowsChanged(ctx, l.Latest(), w, []source.Row{{New: image}})
		}
	}
	l.s.update(func() { l.applied = l.begun })
	return true
}

func (l *log) SetWatches(watches []*source.Watch) { l.s.update(func() { l.wanted = watches }) }

func (l *log) Latest() source.Seq { return read(l.s, func() source.Seq { return seqOf(l.begun) }) }

func (*log) WantVisible(source.Seq) {}

func (*log) AwaitVisible(context.Context, source.Seq) {}

func (l *log) Visible() source.Seq {
	l.s.mu.Lock()
	defer l.s.mu.Unlock()
	if !l.running {
		return 0
	}
	if i := slices.IndexFunc(l.s.events[:l.applied], func(e *event) bool { return !e.visible }); i >= 0 {
		return seqOf(i)
	}
	return seqOf(l.applied)
}

func (l *log) FreshAsOf() time.Time {
	return read(l.s, func() time.Time {
		if l.running && l.s.stalled.IsZero() {
			return time.Now()
		}
		return l.s.stalled
	})
}

func (l *log) Sync(ctx context.Context) error {
	logged := read(l.s, func() source.Seq { l.s.syncs++; return seqOf(len(l.s.events)) })
	for l.Visible() < logged || read(l.s, func() bool { return !l.s.stalled.IsZero() || !slices.Equal(l.wanted, l.defined) }) {
		if !syncx.Sleep(ctx, time.Millisecond) {
			return ctx.Err()
		}
	}
	return nil
}

func (l *log) Status() source.Status {
	return source.Status{Reason: "stalled"}.Judged(l.FreshAsOf(), MaxLag, nil)
}

func (l *log) Checkpoint() source.Checkpoint {
	return read(l.s, func() source.Checkpoint {
		if !l.running {
			return source.Checkpoint{}
		}
		return source.Checkpoint{Server: l.s.identity, Offset: uint64(l.applied), Baseline: []byte("{}")}
	})
}
