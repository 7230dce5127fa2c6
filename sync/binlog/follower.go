package binlog

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"time"

	"github.com/tiercel-cache/tiercel/sync/schema"
)

// Config sets up a Follower.
type Config struct {
	Source *schema.Source
	Sink   Sink
	MaxLag time.Duration // proofs are renewed several times within it
	Logger *slog.Logger  // nil discards
}

// Status describes a Follower for INFO and metrics.
type Status struct {
	Fresh      bool          // the last proof is within MaxLag
	Reason     string        // when not Fresh: why, and the fix if there is one
	Connected  bool          // the log is streaming
	Lag        time.Duration // the age of the last proof; 0 if there is none
	Server     string        // such as "MySQL 8.4.3"
	Position   string        // file:offset, as far as applied
	Rows       uint64        // changed rows reported
	Resets     uint64        // calls of EverythingChanged
	Reconnects uint64
}

// Follower follows one database. Its methods are safe for concurrent use.
type Follower struct{}

// New returns a Follower without connecting.
func New(cfg Config) *Follower { return &Follower{} }

// Run follows the log until ctx ends, reconnecting for as long as it takes.
func (f *Follower) Run(ctx context.Context) {}

// SetWatches replaces the watches and returns at once. Those already in use
// carry on undisturbed, and each new one starts with Sink.TableDefined.
// The sink may still be called for a removed one shortly afterwards.
func (f *Follower) SetWatches(watches []*Watch) {}

// FreshAsOf returns a local time such that every commit before it has been
// applied, or the zero time. It costs one atomic load.
func (f *Follower) FreshAsOf() time.Time { return time.Time{} }

// Visible returns the Seq up to which every change is seen by new queries, or
// 0 while nothing may be stored. It costs one atomic load.
func (f *Follower) Visible() Seq { return 0 }

// Sync returns once every earlier commit has been applied and is visible, and
// earlier SetWatches calls have taken effect. If ctx ends first, the error says why.
func (f *Follower) Sync(ctx context.Context) error { return errors.New("binlog: not built yet") }

// OpenDB returns a pool for fills, like schema.Source.Open, that is tied to the
// followed server. If a connection reaches another server, FreshAsOf and
// Visible drop to zero before it is used, and stay there until after an
// EverythingChanged. So a fill needs no check of its own, provided that it
// takes its lease before it queries. The pool works while the log does not.
func (f *Follower) OpenDB() *sql.DB { return nil }

// Status reports the current state.
func (f *Follower) Status() Status { return Status{} }
