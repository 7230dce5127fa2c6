package binlog

import (
	"context"

	"github.com/tiercel-cache/tiercel/sync/source"
)

// Checkpoint is a place between transactions, from which another Follower can carry on.
type Checkpoint struct {
	Server string // its identity, which a restart changes
	File   string
	Offset uint64
	// Baseline is nil from a version that did not look for unlogged changes, which is then no place to carry on from.
	Baseline *Baseline `json:",omitempty"`
}

// Checkpoint returns a place that the log has reached, or the zero Checkpoint.
// Once a later Sync has returned, everything before it has been applied.
func (f *Follower) Checkpoint() Checkpoint {
	f.mu.Lock()
	s, server := f.session, f.identity.Load()
	f.mu.Unlock()
	if s == nil || !s.streaming.Load() || s.generation != server.generation {
		return Checkpoint{}
	}
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	if s.tracker.baseline == nil {
		return Checkpoint{}
	}
	return Checkpoint{server.id, s.tracker.end.file, s.tracker.end.offset, s.tracker.baseline}
}

// ResumeFrom must come before Run. If the log can still be read from the checkpoint,
// the sink hears of what came after it in place of a first EverythingChanged.
func (f *Follower) ResumeFrom(c Checkpoint) { f.inherited = c }

// takeOver gives the first session a reader that stands at the inherited checkpoint.
func (s *session) takeOver(log logState) {
	c := s.inherited
	s.inherited = Checkpoint{}
	if at, err := newPosition(c.File, c.Offset); err == nil && c.Server == s.server.Identity && c.Baseline != nil {
		s.reader = newReader(s.generation, log)
		s.reader.checkpoint = at
		s.reader.inherit(s.Follower, c.Baseline)
	}
}

// Latest returns the Seq of the last change that has begun to be reported.
func (f *Follower) Latest() source.Seq { return source.Seq(f.seq.Load()) }

// ObservedServer returns the identity of the server that OpenDB's connections reach, and a count of its changes.
// It works without Run.
func (f *Follower) ObservedServer() (identity string, changes uint64) {
	p := f.identity.Load()
	return p.id, p.generation
}

// Redial finds out which server the address leads to now.
func (f *Follower) Redial(ctx context.Context) error {
	conn, err := connector{f.cfg.Source, f}.Connect(ctx)
	if err == nil {
		_ = conn.Close()
	}
	return err
}
