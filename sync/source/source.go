// Package source is all that the cache knows of a database: how to load rows (Loader), how to follow
// their changes (Log, Sink, Checkpoint), and which server is answering (Server). sync/mysql implements it.
package source

import (
	"context"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/policy"
)

// A Database is one source of rows. Its methods are safe for concurrent use.
type Database interface {
	Loader
	Server
	// Log returns its change log, which is idle until it is run. It is called at most once, before any query.
	Log() Log
	Close()
}

// A Loader fits policies to a database, and runs their queries.
type Loader interface {
	Ping(context.Context) error
	// Table resolves a table's name as a policy writes it.
	Table(text string) (TableName, error)
	// ListTables is a shard.Lister.
	ListTables(ctx context.Context, database, table string) (names []sqltext.Name, ignoresCase bool, err error)
	// Planner returns one that reads each table's definition only once.
	Planner() Planner
	// Settings returns the Plan.Settings of a plan that is made now. Slow loads do not hold it up.
	Settings(context.Context) (uint64, error)
	// OldestTransaction returns the transaction that has been open longest.
	OldestTransaction(context.Context) (Transaction, error)
	// CloseIdle closes the idle connections, since a grant may reach only the sessions that begin after it.
	CloseIdle()
	// Queries returns how many queries for keys have been sent.
	Queries() int64
}

// A Server tells which server a Loader's queries reach, and whether that is a primary. While it is not, loads fail.
type Server interface {
	// ObservedServer returns the identity of the server that the latest connection reached, and a count of its changes.
	ObservedServer() (identity string, changes uint64)
	// Redial finds out which server the address leads to now.
	Redial(context.Context) error
	// RetireConnections has every connection replaced before it is used again.
	RetireConnections()
	// Refusal returns why the latest check found the server no primary, or nil. It takes no lock.
	Refusal() error
	// WatchRole keeps Refusal current until ctx ends, where no Log runs to do so.
	// It asks the server nothing while ConfirmPrimary is called often enough.
	WatchRole(context.Context)
	// ConfirmPrimary records another process's finding that a server was a primary at a time.
	ConfirmPrimary(identity string, at time.Time)
}

// A Planner checks a policy against the database. With an error the Plan has only Spellings and its Rules' tables, as far as they were learnt.
// It does not wait for a locked table, but returns a *LockedError.
type Planner func(context.Context, *policy.Policy) (*Plan, error)

// A Plan is a policy fitted to the tables as they were defined at one time. It is immutable.
type Plan struct {
	Rows
	// Spellings has the types of the key's placeholders, for policy.Policy.SetSpellings.
	Spellings []policy.Spelling
	// Rules, derived and written alike, say what each change drops. A change to a table goes through all of its rules.
	Rules []Rule
	// Derived says that the rules which come from the query are enough, whatever is written beside it.
	Derived bool
	// ChainedLookups is how many lookups in a row may be needed after one that read a changed
	// table: the times that their queries read a table which has a lookup itself.
	ChainedLookups int
	// Window is nil unless its values are pages or rankings whose results have a Span.
	Window *Window
	// Views are those that the policy reads. Redefining one changes every key.
	Views []TableName
	// Grouped says that one row stands behind several keys: their forms differ
	// in spelling or in a way that the collation ignores, or they end in anything.
	Grouped bool
	// IsNamed, if it is set, picks the keys that need no such group, since they are spelled as a change names them.
	IsNamed func(key []byte) bool
	// Printed, if it is set, turns the placeholders' canonical values into those that are announced.
	Printed func(values [][]byte) [][]byte
	// Indirect and Queries are those of every Watch.
	Indirect bool
	Queries  string
	// Signature differs between plans that would name or encode a row differently.
	Signature string
	// Settings differs between plans that run under another time zone or sql_mode.
	Settings uint64
	// Hidden lists the columns that are left out because they look secret.
	Hidden []string

	// The rest is not set for cache-aside.
	Query     string // the statement that loads one key
	MaxBatch  int    // the most keys that one Load takes
	MayBeSlow bool   // some keys may take the server far longer than others
}

// MaxLookups is the most changed rows that one Lookup takes.
const MaxLookups = 64

// Rows is what a Plan does with rows. A rule is an index into its Rules.
type Rows interface {
	// RowHash is a hash of the placeholders' values that is the same for all the keys that one row
	// can stand behind, in every process. It is 0 only for values that it cannot tell from others.
	RowHash(values [][]byte) uint64
	// KeyRowHash is the RowHash of the values in a key, or 0 if the policy does not cover it.
	KeyRowHash(key []byte) uint64
	// GroupHash is RowHash of only some of the values, and KeyGroupHash is that of a key's.
	GroupHash(values [][]byte, of policy.Subset) uint64
	KeyGroupHash(key []byte, of policy.Subset) uint64
	// Load loads keys in one query, and returns a result for each.
	Load(ctx context.Context, keys []string) []Result
	// Lookup runs a rule's query for changed rows, each given as the values of its Columns,
	// and calls visit with the values of its Placeholders in each key that they touch.
	Lookup(ctx context.Context, rule int, changed [][][]byte, visit func(values [][]byte) error) error
	// Count returns the number of rows in the policy's table.
	Count(context.Context) (int64, error)
	// Scan calls visit with the placeholders' values for each of them, until it returns an error.
	Scan(ctx context.Context, visit func(values [][]byte) error) error
	// RestsOn reports whether the plan was made from this very definition of a rule's table, and from no view
	// or stored function, which may change without it.
	RestsOn(rule int, table Definition) bool
	// HasSameKeyTypes reports whether the key's columns are known to be typed as they were. LOCK TABLES does not hold it up.
	HasSameKeyTypes(context.Context) bool
}

// Result is what the database holds for one key.
type Result struct {
	Value cache.Value // without a TTL
	Err   error
	// Rows counts those that stand behind the value.
	Rows int
	// NonCanonicalKey says that the collation found only rows whose key has another canonical form.
	NonCanonicalKey bool
	// Alone says that a change which gives all the placeholders can change the value only by naming this very key.
	Alone bool
	// Parents has the row's values for each of Rule.Parents, in canonical form, with nil for NULL, and no values
	// if there is no row. It is nil if they are not known.
	Parents [][][]byte
	// Span is nil unless the plan has a Window, and may be then.
	Span *Span
}

// Absent returns the value of a key without a row.
func Absent(p *policy.Policy) cache.Value {
	switch {
	case p.Config.NullValue != nil:
		return cache.Value{Type: cache.String, Text: []byte(*p.Config.NullValue)}
	case p.Load == policy.LoadRows:
		return cache.Value{Type: cache.String, Text: []byte("[]")}
	}
	return cache.Value{}
}

// A Transaction is one that is open in another session.
type Transaction struct {
	Session uint64 // its connection ID, or 0 for no transaction
	// Age is the longest that it may have been open when it was asked for.
	Age time.Duration
}
