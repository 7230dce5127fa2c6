// Package loader turns a policy into SQL and rows into cached values. It checks
// a policy against the database's definitions, and loads many keys in one query.
// Text from keys reaches the server only as bound values.
//
// It decides nothing about when to load or whether a value may be kept.
package loader

import (
	"database/sql"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/sync/mysql/dsn"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// Loader reads one database. It is safe for concurrent use.
type Loader struct {
	// Admit, if set before the first load, is asked whether a query's values may be kept.
	Admit func(bytes int64) bool
	// Memory, if set likewise, is where a result is reserved while it arrives.
	Memory *memory.Budget

	db       *sql.DB
	dsn      *dsn.DSN
	timeout  time.Duration
	maxBytes int
	queries  atomic.Int64

	lastSettings atomic.Pointer[settings] // so that a zone is learnt once
	lastInitial  atomic.Pointer[initialSession]

	lastLocked atomic.Pointer[time.Time] // when planning last met a lock

	shards schema.Alike

	foldsMu sync.Mutex
	folds   map[string]*fold // by collation
}

// New returns a Loader for a pool of connections to d.
// The server is asked to end a load after timeout, and no value may pass maxBytes.
func New(db *sql.DB, d *dsn.DSN, timeout time.Duration, maxBytes int) *Loader {
	return &Loader{db: db, dsn: d, timeout: timeout, maxBytes: maxBytes, folds: map[string]*fold{}}
}

// Queries returns how many queries for keys have been sent.
func (l *Loader) Queries() int64 { return l.queries.Load() }

// Table resolves a table's name as a policy writes it.
func (l *Loader) Table(text string) (source.TableName, error) {
	return schema.ParseName(text, l.dsn.Database)
}

// patience is how long planning waits for a lock: enough not to mistake a busy server for one, and
// not at all while a lock lasts, since many policies may be trying.
func (l *Loader) patience() time.Duration {
	if at := l.lastLocked.Load(); at != nil && time.Since(*at) < time.Second {
		return 0
	}
	return 100 * time.Millisecond
}

// limited starts a SELECT that the server ends after the timeout, since the driver
// only closes its socket. Each of MariaDB and MySQL reads the other's part as a comment.
func (l *Loader) limited() string {
	return l.limitedOnMariaDB() + "SELECT /*+ " + l.limitHint() + " */ "
}

func (l *Loader) limitHint() string {
	return fmt.Sprintf("MAX_EXECUTION_TIME(%d)", l.timeout.Milliseconds())
}

// limitedOnMariaDB goes before any statement.
func (l *Loader) limitedOnMariaDB() string {
	return fmt.Sprintf("/*M! SET STATEMENT max_statement_time=%.3f FOR */ ", l.timeout.Seconds())
}
