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
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/sync/schema"
)

// Loader reads one database. It is safe for concurrent use.
type Loader struct {
	// Admit, if set before the first load, is asked whether a query's values may be kept.
	Admit func(bytes int64) bool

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
	return ok || sqlStateClass(err) == "42" && !isOverload(err) && !isAboutData(err)
}

// IsOutage reports whether an error says that the database is down or overloaded,
// rather than something about the query or its rows.
func IsOutage(err error) bool {
	return err != nil && !IsDefinition(err) && !isAboutData(err) && !errors.Is(err, memory.ErrFull)
}

// isOverload picks out the limits that the server files among syntax and access errors.
func isOverload(err error) bool {
	const userConnections, userLimit, preparedStatements = 1203, 1226, 1461
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && (e.Number == userConnections || e.Number == userLimit || e.Number == preparedStatements)
}

// isAboutData reports whether one key, or its rows, may be to blame for an error.
func isAboutData(err error) bool {
	_, ours := errors.AsType[dataError](err)
	class := sqlStateClass(err)
	return ours || class == "21" || class == "22" || class == "45" || isAboutValue(schema.ErrorNumber(err))
}

// isAboutValue picks out the complaints about a value that the server gives no class of their own.
func isAboutValue(number uint16) bool {
	const (
		wrongArguments, wrongValue, wrongValueForColumn, wrongValueForFunction = 1210, 1525, 1366, 1411
		twoCollations, threeCollations, manyCollations                         = 1267, 1270, 1271
		invalidText, unconvertibleText, unconvertibleParameter                 = 1300, 3854, 3988
		mariaDBRegexp, firstRegexp, lastRegexp                                 = 1139, 3684, 3700
	)
	return firstRegexp <= number && number <= lastRegexp || slices.Contains([]uint16{
		wrongArguments, wrongValue, wrongValueForColumn, wrongValueForFunction, mariaDBRegexp,
		twoCollations, threeCollations, manyCollations, invalidText, unconvertibleText, unconvertibleParameter,
	}, number)
}

type dataError string

func (e dataError) Error() string { return string(e) }

func sqlStateClass(err error) string {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return string(e.SQLState[:2])
	}
	return ""
}
