package schema

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// IdentityQuery returns one text that differs between servers, and between
// runs of one server. Within a statement, the time less the uptime is exact.
// MariaDB skips the comments for MySQL 5.7 and later, and MySQL skips /*M!.
const IdentityQuery = `SELECT CONCAT_WS(' ', @@hostname, @@port, @@global.server_id, @@datadir,
	/*!50700 @@server_uuid, */ CAST(UNIX_TIMESTAMP() - VARIABLE_VALUE AS SIGNED))
	FROM /*!50700 performance_schema.global_status */ /*M! information_schema.global_status */
	WHERE VARIABLE_NAME = 'Uptime'`

// Querier is a *sql.DB or a *sql.Conn.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Server describes one run of a server.
type Server struct {
	Identity   string // the result of IdentityQuery
	MariaDB    bool
	Version    int  // 80403 for 8.4.3
	FoldsNames bool // database and table names ignore case
}

// ReadServer asks a server what it is.
func ReadServer(ctx context.Context, db Querier) (Server, error) {
	var s Server
	var version string
	err := db.QueryRowContext(ctx, "SELECT @@version, @@lower_case_table_names <> 0, ("+IdentityQuery+")").
		Scan(&version, &s.FoldsNames, &s.Identity)
	if err != nil {
		return s, err
	}
	product, err := ParseVersion(version)
	s.MariaDB, s.Version = product.MariaDB, product.Version
	return s, err
}

// ParseVersion returns a Server with only the product and version that @@version names.
func ParseVersion(version string) (Server, error) {
	var major, minor, patch int
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch); err != nil {
		return Server{}, fmt.Errorf("the server's version %q is neither MySQL's nor MariaDB's", version)
	}
	return Server{MariaDB: strings.Contains(version, "MariaDB"), Version: major*10000 + minor*100 + patch}, nil
}

// SameName reports whether the server takes two names of databases or tables for one.
func (s Server) SameName(a, b string) bool { return a == b || s.FoldsNames && strings.EqualFold(a, b) }

// String is the product and version, such as "MySQL 8.4.3".
func (s Server) String() string {
	product := "MySQL"
	if s.MariaDB {
		product = "MariaDB"
	}
	return fmt.Sprintf("%s %d.%d.%d", product, s.Version/10000, s.Version/100%100, s.Version%100)
}

// QueryText returns a small result as text, with "" for NULL.
func QueryText(ctx context.Context, db Querier, query string, args ...any) ([][]string, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values := make([]sql.NullString, len(names))
	targets := make([]any, len(names))
	for i := range values {
		targets[i] = &values[i]
	}
	var result [][]string
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := make([]string, len(values))
		for i, v := range values {
			row[i] = v.String
		}
		result = append(result, row)
	}
	return result, rows.Err()
}

// ErrorNumber returns the server's number for an error of a query, or 0.
func ErrorNumber(err error) uint16 {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number
	}
	return 0
}
