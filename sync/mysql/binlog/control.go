package binlog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/mysql/dsn"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// position is a place in the log.
type position struct {
	file   string
	number uint64 // the file's suffix, which outgrows its zero padding
	offset uint64
}

func newPosition(file string, offset uint64) (position, error) {
	number, err := strconv.ParseUint(file[strings.LastIndexByte(file, '.')+1:], 10, 64)
	if err != nil {
		return position{}, gapf("the binlog file name %q does not end in a number", file)
	}
	return position{file, number, offset}, nil
}

func parsePosition(file, offset string) (position, error) {
	n, err := strconv.ParseUint(offset, 10, 64)
	if err != nil {
		return position{}, gapf("the binlog position %q is not a number", offset)
	}
	return newPosition(file, n)
}

func (p position) before(q position) bool {
	return p.number < q.number || p.number == q.number && p.offset < q.offset
}

// resumableBefore reports whether a stream can be asked to start at p, in a log with this end.
func (p position) resumableBefore(end position) bool {
	return !end.before(p) && p.offset <= math.MaxUint32
}

func (p position) String() string { return p.file + ":" + strconv.FormatUint(p.offset, 10) }

// control asks a server about its log. Every question has a deadline, since a
// dead link looks like a slow one.
type control struct {
	db      *sql.DB
	server  schema.Server
	timeout time.Duration
}

func (c *control) ask(ctx context.Context, query string) ([][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	rows, err := schema.QueryText(ctx, c.db, query)
	switch {
	case err == nil:
		return rows, nil
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("the server did not answer %s within %s", query, c.timeout)
	case schema.ErrorNumber(err) == mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR:
		return nil, gapf("%s was denied: %w", query, ErrDenied)
	default:
		return nil, fmt.Errorf("%s: %w", query, err)
	}
}

// askValues runs SHOW STATUS or SHOW VARIABLES, and returns the values by lower-case name.
func (c *control) askValues(ctx context.Context, query string) (map[string]string, error) {
	rows, err := c.ask(ctx, query)
	values := make(map[string]string, len(rows))
	for _, row := range rows {
		values[strings.ToLower(row[0])] = row[1]
	}
	return values, err
}

// askNumber returns a status variable.
func (c *control) askNumber(ctx context.Context, name string) (uint64, error) {
	rows, err := c.ask(ctx, "SHOW GLOBAL STATUS LIKE '"+name+"'")
	if err != nil {
		return 0, err
	}
	if len(rows) != 1 {
		return 0, fmt.Errorf("%s has no status variable %s", c.server, name)
	}
	return strconv.ParseUint(rows[0][1], 10, 64)
}

// logState is where a log ends and which databases it covers.
type logState struct {
	end          position
	only, except string // binlog-do-db and binlog-ignore-db
}

func (c *control) readLog(ctx context.Context) (logState, error) {
	query := "SHOW MASTER STATUS"
	if !c.server.MariaDB && c.server.Version >= 80200 {
		query = "SHOW BINARY LOG STATUS"
	}
	rows, err := c.ask(ctx, query)
	if err != nil {
		return logState{}, err
	}
	if len(rows) == 0 || len(rows[0]) < 4 {
		return logState{}, gapError{ErrLogOff}
	}
	end, err := parsePosition(rows[0][0], rows[0][1])
	return logState{end, rows[0][2], rows[0][3]}, err
}

// covers reports whether changes to a database are logged.
func (l logState) covers(database string, server schema.Server) bool {
	listed := func(list string) bool {
		return slices.ContainsFunc(strings.Split(list, ","), func(name string) bool { return server.SameName(name, database) })
	}
	if l.only != "" {
		return listed(l.only)
	}
	return !listed(l.except)
}

// explainConnection adds the fix to a failure to connect.
func explainConnection(err error, server *dsn.DSN) error {
	const insecureTransport = 3159
	fix := ""
	switch schema.ErrorNumber(err) {
	case mysql.ER_ACCESS_DENIED_ERROR:
		fix = ": check the user and password in mysql.url, and add ?tls=true if the account requires TLS"
	case mysql.ER_DBACCESS_DENIED_ERROR, mysql.ER_BAD_DB_ERROR:
		fix = ": check the database's name, then run GRANT SELECT ON " + sqltext.Quote(server.Database) + ".* TO the user in mysql.url"
	case insecureTransport:
		fix = ": add ?tls=true to mysql.url"
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("no answer")
	}
	return fmt.Errorf("cannot connect to %s: %w%s", server.Addr, err, fix)
}
