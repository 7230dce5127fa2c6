// Package loader turns a policy into SQL and rows into cached values. It checks
// a policy against the database's definitions, and loads many keys in one query.
// Text from keys reaches the server only as bound values.
//
// It decides nothing about when to load or whether a value may be kept.
package loader

import (
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/tiercel-cache/tiercel/sync/schema"
)

// Loader reads one database. It is safe for concurrent use.
type Loader struct {
	db       *sql.DB
	database string
	timeout  time.Duration
	maxBytes int
	queries  atomic.Int64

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
	return fmt.Sprintf("/*M! SET STATEMENT max_statement_time=%.3f FOR */ SELECT /*+ MAX_EXECUTION_TIME(%d) */ ",
		l.timeout.Seconds(), l.timeout.Milliseconds())
}

func refuse(format string, args ...any) error {
	return &schema.DefinitionError{Message: fmt.Sprintf(format, args...)}
}

// IsDefinition reports whether an error means that a policy does not fit the database.
func IsDefinition(err error) bool {
	_, ok := errors.AsType[*schema.DefinitionError](err)
	return ok || sqlStateClass(err) == "42" && !isOverload(err)
}

// IsOutage reports whether an error says that the database is down or overloaded,
// rather than something about the query or its rows.
func IsOutage(err error) bool {
	return err != nil && !IsDefinition(err) && !isAboutData(err)
}

// isOverload picks out the limits that the server files among syntax and access errors.
func isOverload(err error) bool {
	const userConnections, userLimit, preparedStatements = 1203, 1226, 1461
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && (e.Number == userConnections || e.Number == userLimit || e.Number == preparedStatements)
}

// isAboutData reports whether one key's rows may be to blame for an error.
func isAboutData(err error) bool {
	_, ours := errors.AsType[dataError](err)
	class := sqlStateClass(err)
	return ours || class == "21" || class == "22"
}

type dataError string

func (e dataError) Error() string { return string(e) }

func sqlStateClass(err error) string {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return string(e.SQLState[:2])
	}
	return ""
}
