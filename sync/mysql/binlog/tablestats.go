package binlog

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/mysql/unlogged"
	"github.com/tiercel-cache/tiercel/sync/source"
)

const (
	errQueryTimeout   = 3024 // MySQL's, for MAX_EXECUTION_TIME
	shortestLockWait  = 10 * time.Millisecond
	lockWaitsPerGrace = 8
)

// statsReader reads TableStats on one connection.
type statsReader struct {
	*control
	conn  *sql.Conn
	stats map[source.TableName]unlogged.TableStats
}

// readStats leaves out the tables that DDL holds locked, and waits about twice grace for them at most.
// LOCK TABLES does not hold it up. The tables that were locked last time are asked about one by one.
func (c *control) readStats(ctx context.Context, names, wereLocked []source.TableName, grace time.Duration) (_ map[source.TableName]unlogged.TableStats, err error) {
	queries := 1 + len(names)/schema.TablesPerQuery
	ctx, cancel := context.WithTimeout(ctx, time.Duration(queries)*c.timeout+2*grace)
	defer cancel()
	defer func() {
		if err != nil {
			err = fmt.Errorf("reading information_schema.TABLES: %w", err)
		}
	}()
	r := statsReader{control: c, stats: map[source.TableName]unlogged.TableStats{}}
	r.conn, err = c.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.conn.Close() }()
	// By default MySQL answers from a copy that is up to a day old.
	if _, err := r.conn.ExecContext(ctx, "SET time_zone = '+00:00' /*!80003 , information_schema_stats_expiry = 0 */"); err != nil {
		return nil, err
	}
	briefly := max(grace/lockWaitsPerGrace, shortestLockWait)
	singly, wait := slices.Clone(wereLocked), max(grace/2, briefly)
	for batch := range inBatches(names) {
		locked, err := r.read(ctx, batch, wait)
		if err != nil {
			return nil, err
		}
		if locked {
			singly, wait = append(singly, batch...), briefly
		}
	}
	for i, waited := 0, time.Duration(0); i < len(singly) && waited <= grace; i++ {
		locked, err := r.read(ctx, singly[i:i+1], briefly)
		if err != nil {
			return nil, err
		}
		if locked && !c.server.MariaDB {
			waited += briefly
		}
	}
	return r.stats, nil
}

// read adds the statistics of some tables, unless one is locked for longer than wait.
func (r *statsReader) read(ctx context.Context, names []source.TableName, wait time.Duration) (locked bool, err error) {
	query := fmt.Sprintf("SELECT /*+ MAX_EXECUTION_TIME(%d) */ ", wait.Milliseconds())
	if r.server.MariaDB {
		query = "SET STATEMENT lock_wait_timeout = 0 FOR SELECT "
	}
	// MariaDB takes its times from files, whose clock is a few milliseconds behind.
	rest, args := r.server.AboutTables(`IF(TABLE_TYPE = 'VIEW', 'VIEW', ENGINE), CREATE_OPTIONS, TABLE_ROWS,
		FLOOR(UNIX_TIMESTAMP(CREATE_TIME)), FLOOR(UNIX_TIMESTAMP(UPDATE_TIME)), FLOOR(UNIX_TIMESTAMP(NOW(3)) - 0.02)`,
		"TABLES", "TRUE", names)
	rows, err := schema.QueryText(ctx, r.conn, query+rest, args...)
	// Any other refusal, as of a name that no table can have, leaves that one table missing.
	switch n := schema.ErrorNumber(err); {
	case n == errQueryTimeout, n == mysql.ER_LOCK_WAIT_TIMEOUT, n != 0 && len(names) > 1:
		return true, nil
	case n == 0 && err != nil:
		return false, err
	}
	for _, name := range names {
		i := slices.IndexFunc(rows, func(row []string) bool { return r.server.IsAbout(row, name) })
		switch {
		case i < 0:
			r.stats[name] = unlogged.TableStats{}
		case rows[i][2] != "": // MariaDB gives no engine for a table that it could not open
			r.stats[name] = newTableStats(rows[i][1:])
		}
	}
	return false, nil
}

// inBatches keeps the tables of one database together.
func inBatches(names []source.TableName) iter.Seq[[]source.TableName] {
	byDatabase := func(a, b source.TableName) int { return strings.Compare(a.Database, b.Database) }
	return slices.Chunk(slices.SortedFunc(slices.Values(names), byDatabase), schema.TablesPerQuery)
}

func newTableStats(row []string) unlogged.TableStats {
	s := unlogged.TableStats{
		Engine: row[1], Partitioned: strings.Contains(row[2], "partitioned"),
		Rows: parseCount(row[3]), Created: parseCount(row[4]), Updated: parseCount(row[5]),
	}
	now := parseCount(row[6])
	s.JustCreated, s.JustUpdated = s.Created >= now, s.Updated >= now
	return s
}
