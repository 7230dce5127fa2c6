package source

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"time"
)

// Seq orders changes. It starts above 0 and never decreases, across
// reconnections and failovers too. A transaction's changes share one.
//
// The server sends a change before queries can see it. So remember the Seq of
// the last change to each key, and store a fill only if that is at most what
// Feed.Visible returned before the query was sent.
type Seq uint64

// EverySeq is later than any change.
const EverySeq Seq = math.MaxInt64

// TableName names a table.
type TableName struct{ Database, Table string }

// String is the name for messages.
func (n TableName) String() string { return n.Database + "." + n.Table }

// A Definition is a table's definition at one time. Only its own database can interpret it.
type Definition interface{ Equal(Definition) bool }

// Watch asks for the changes of one table. Its address is its identity, and it
// must not be modified once in use. Several may name the same table.
type Watch struct {
	Table   TableName
	Columns []string // whose values to report; with none, any change is TableChanged
	// Reads are the columns on which the watcher depends; nil means all. An UPDATE that changes
	// none of these and none of Columns is not reported.
	Reads []string
	// Queries, if set, holds all the SQL by which the watcher reads the table. A new column that cannot change its meaning is not reported.
	Queries string
	// Indirect says that the watcher depends on a stored function or a view that has no watch, so DDL on any of them redefines it.
	Indirect bool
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
	Text  []byte // the column's canonical form, when Known
	State State
}

// Equal reports whether two values are logged alike.
func (v Value) Equal(other Value) bool {
	return v.State == other.State && bytes.Equal(v.Text, other.Text)
}

// Row is one changed row, with values in the order of Watch.Columns.
// Old is nil for an insert, and New for a delete.
//
// A cascade is a Row in which only the foreign key's columns are known. It stands for all the
// rows, if any, whose columns equal those values under their collation.
type Row struct {
	Old, New []Value
	// Cascade says that this is a cascade which deletes the rows, or leaves their Unknown columns as they are.
	Cascade bool
}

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
	// that may matter to it and after a gap in the log. It implies TableChanged.
	// If problem is not nil (a lock, or a missing table, column or grant), table is nil
	// and changes are not reported until a later call without one. Nothing that
	// depends on w may be cached until then, nor before the first call.
	TableDefined(ctx context.Context, seq Seq, w *Watch, table Definition, problem error) error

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
	// Statements grows with each DDL statement or grant. It starts at random, so that another Log's differs.
	Statements uint64
}

// Judged returns the status with the Lag and Fresh that a watermark gives, and no Reason if it is fresh.
// A server's refusal ends freshness at once.
func (s Status) Judged(freshAsOf time.Time, maxLag time.Duration, refusal error) Status {
	s.Fresh, s.Lag = false, 0
	if !freshAsOf.IsZero() {
		s.Lag = time.Since(freshAsOf)
		s.Fresh = s.Lag <= maxLag
	}
	if s.Fresh && refusal != nil {
		s.Fresh, s.Reason = false, refusal.Error()
	} else if s.Fresh {
		s.Reason = ""
	}
	return s
}

// A Feed says how far changes have been applied. It is a Log, or a fleet's relay of one.
type Feed interface {
	// SetWatches replaces the watches and returns at once. Those already in use carry on undisturbed, and each
	// new one starts with Sink.TableDefined. The sink may still be called for a removed one shortly afterwards.
	SetWatches([]*Watch)
	// FreshAsOf returns the freshness watermark: a local time such that every commit before it has been
	// applied, or the zero time. Every read calls it.
	FreshAsOf() time.Time
	// Visible returns the Seq up to which every change is seen by new queries, or 0 while nothing
	// may be stored. Every read calls it.
	Visible() Seq
	// WantVisible has Visible reach a Seq soon after it is reported. Otherwise it may trail until the
	// watermark next moves, since asking costs the database a statement.
	WantVisible(Seq)
	// AwaitVisible is WantVisible in a hurry, and waits until ctx ends.
	AwaitVisible(context.Context, Seq)
	// Sync returns once every earlier commit has been applied and is visible, and
	// earlier SetWatches calls have taken effect. If ctx ends first, the error says why.
	Sync(context.Context) error
	Status() Status
}

// A Log is a Feed that reads a database's change log itself.
type Log interface {
	Feed
	// Run reports changes until ctx ends, reconnecting for as long as it takes. If the log can still be read
	// from the checkpoint, the sink hears of what came after it in place of a first EverythingChanged.
	Run(ctx context.Context, sink Sink, from Checkpoint)
	// Latest returns the Seq of the last change that has begun to be reported.
	Latest() Seq
	// Checkpoint returns a place that the log has reached, or the zero Checkpoint.
	// Once a later Sync has returned, everything before it has been applied.
	Checkpoint() Checkpoint
}

// A Checkpoint is a place between transactions, from which a Log in another process can carry on.
type Checkpoint struct {
	Server string // its identity, which a restart changes
	File   string
	Offset uint64
	// Baseline is the Log's own note, for finding changes that were not logged. Without one it cannot carry on.
	Baseline json.RawMessage `json:",omitempty"`
}
