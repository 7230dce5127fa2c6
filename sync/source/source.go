// Package source is the contract between a database's change feed and the cache that it invalidates.
package source

import (
	"bytes"
	"context"
	"database/sql"
	"time"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// Seq orders changes. It starts above 0 and never decreases, across
// reconnections and failovers too. A transaction's changes share one.
//
// The server sends a change before queries can see it. So remember the Seq of
// the last change to each key, and store a fill only if that is at most what
// Feed.Visible returned before the query was sent.
type Seq uint64

// Watch asks for the changes of one table. Its address is its identity, and it
// must not be modified once in use. Several may name the same table.
type Watch struct {
	Table   schema.Name
	Columns []string // whose values to report; with none, any change is TableChanged
}

// State says what the log told of a value.
type State uint8

// The states of a Value.
const (
	Unknown State = iota // left out of the log, or undecodable: it may be anything
	Null
	Known
)

// Value is one column of a changed row.
type Value struct {
	Text  []byte // the column's canonical form (see schema.Kind), when Known
	State State
}

// Equal reports whether two values are logged alike.
func (v Value) Equal(other Value) bool {
	return v.State == other.State && bytes.Equal(v.Text, other.Text)
}

// Row is one changed row, with values in the order of Watch.Columns.
// Old is nil for an insert, and New for a delete.
type Row struct{ Old, New []Value }

// Sink receives changes, one call at a time and in log order. A change counts
// as applied when its call returns nil. After an error the follower reconnects
// and starts with EverythingChanged. Calls may use Visible, FreshAsOf, Status
// and SetWatches, but must not wait for Sync.
type Sink interface {
	// RowsChanged reports a batch of rows, which are valid only during the call.
	RowsChanged(ctx context.Context, seq Seq, w *Watch, rows []Row) error

	// TableChanged reports that any row may have been changed, added or removed.
	TableChanged(ctx context.Context, seq Seq, w *Watch) error

	// TableDefined is the first call for each watch, and comes again after DDL
	// that names the table and after a gap in the log. It implies TableChanged.
	// If problem is not nil (a missing table, column or grant), table is nil
	// and changes are not reported until a later call without one. Nothing that
	// depends on w may be cached until then, nor before the first call.
	TableDefined(ctx context.Context, seq Seq, w *Watch, table *schema.Table, problem error) error

	// EverythingChanged implies TableChanged for every watch. It is the first
	// call of all, and follows a gap, a failover or statement-format DML.
	EverythingChanged(ctx context.Context, seq Seq, reason string) error
}

// Status describes a Feed for INFO and metrics.
type Status struct {
	Fresh      bool          // the freshness watermark is within MaxLag
	Reason     string        // when not Fresh: why, and the fix if there is one
	Connected  bool          // the log is streaming
	Lag        time.Duration // the age of the watermark; 0 if there is none
	Server     string        // such as "MySQL 8.4.3"
	Position   string        // file:offset, as far as applied
	Rows       uint64        // changed rows reported
	Resets     uint64        // calls of EverythingChanged
	Reconnects uint64
}

// Feed says how far changes have been applied. binlog.Follower documents the methods, and fleet.Member relays a leader's.
type Feed interface {
	Run(context.Context)
	OpenDB() *sql.DB
	SetWatches([]*Watch)
	FreshAsOf() time.Time
	Visible() Seq
	Refusal() error
	Sync(context.Context) error
	Status() Status
}
