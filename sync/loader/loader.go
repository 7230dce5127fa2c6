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

	"github.com/tiercel-cache/tiercel/sync/schema"
)

// Loader reads one database. It is safe for concurrent use.
type Loader struct {
	// Admit, if set before the first load, is asked whether a query's values may be kept.
	Admit func(bytes int64) bool
	// TimeZone, if set before the first plan, is used in place of the server's.
	TimeZone string

	db       *sql.DB
	database string
	timeout  time.Duration
	maxBytes int
	queries  atomic.Int64

	lastSettings atomic.Pointer[settings] // so that a zone is learnt once

	foldsMu sync.Mutex
	folds   map[string]*fold // by collation
}

// New returns a Loader for the pool of a schema.Source or a binlog.Follower. database holds the tables
// that are named without one. The server is asked to end a load after timeout, and no value may pass maxBytes.
func New(db *sql.DB, database string, timeout time.Duration, maxBytes int) *Loader {
	return &Loader{db: db, database: database, timeout: timeout, maxBytes: maxBytes, folds: map[string]*fold{}}
}

// Queries returns how many queries for keys have been sent.
func (l *Loader) Queries() int64 { return l.queries.Load() }

// Table resolves a table's name as a policy writes it.
func (l *Loader) Table(text string) (schema.Name, error) { return schema.ParseName(text, l.database) }

// limited starts a SELECT that the server ends after the timeout, since the driver
// only closes its socket. Each of MariaDB and MySQL reads the other's part as a comment.
func (l *Loader) limited() string {
	return l.limitedOnMariaDB() + fmt.Sprintf("SELECT /*+ MAX_EXECUTION_TIME(%d) */ ", l.timeout.Milliseconds())
}

// limitedOnMariaDB goes before any statement.
func (l *Loader) limitedOnMariaDB() string {
	return fmt.Sprintf("/*M! SET STATEMENT max_statement_time=%.3f FOR */ ", l.timeout.Seconds())
}
