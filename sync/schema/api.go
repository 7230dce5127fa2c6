// Package schema connects to MySQL or MariaDB, reads table definitions with
// only SELECT, and gives each column value its one spelling in a key, whether
// the value comes from the binlog, a query or a client.
//
// It knows nothing of policies or caching, and does not encode rows.
package schema

import (
	"context"
	"database/sql"
	"errors"
)

var errNotBuilt = errors.New("schema: not built yet")

// Source says how to reach a database.
type Source struct {
	Addr     string // host:port, or the path of a Unix socket
	Database string // the default for unqualified table names
}

// ParseURL reads mysql://user:password@host:port/database?options. Errors never hold the password.
func ParseURL(raw string) (*Source, error) { return nil, errNotBuilt }

// Open returns a pool that connects on first use. Its sessions use utf8mb4,
// UTC and autocommit; times arrive as text; arguments are bound by the server.
// Fills must use binlog.Follower.OpenDB instead.
func (s *Source) Open() *sql.DB { return nil }

// Name names a table.
type Name struct{ Database, Table string }

// ParseName reads table or database.table, either part optionally in backticks.
func ParseName(text, defaultDatabase string) (Name, error) { return Name{}, errNotBuilt }

// String is the name for messages.
func (n Name) String() string { return n.Database + "." + n.Table }

// SQL is the name quoted for a statement.
func (n Name) SQL() string { return Quote(n.Database) + "." + Quote(n.Table) }

// Quote quotes an identifier.
func Quote(identifier string) string { return "" }

// Querier is a *sql.DB or a *sql.Conn.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Table is an immutable table definition.
type Table struct {
	Name    Name
	View    bool
	Columns []*Column  // in table order
	Unique  [][]string // the columns of each unique index, the primary key first
}

// DefinitionError reports a missing table, column or grant, and says the fix.
// Any other error from ReadTable means that the server could not be asked.
type DefinitionError struct{ Message string }

func (e *DefinitionError) Error() string { return e.Message }

// ReadTable reads the definition of a table or view.
func ReadTable(ctx context.Context, db Querier, name Name) (*Table, error) { return nil, errNotBuilt }

// Column finds a column, ignoring case, or returns a *DefinitionError.
func (t *Table) Column(name string) (*Column, error) { return nil, errNotBuilt }

// KeyColumn is Column, but also refuses a type that has no spelling (JSON, spatial, vector).
func (t *Table) KeyColumn(name string) (*Column, error) { return nil, errNotBuilt }

// Kind groups the column types that are spelled alike.
type Kind uint8

// The kinds, with their spellings.
const (
	Opaque    Kind = iota // spatial and vector types: none
	JSON                  // none
	Integer               // -7: no plus sign or leading zeros
	Year                  // as an Integer
	Bit                   // as an Integer
	Decimal               // 1.50: exactly the column's scale
	Float                 // the shortest text that reads back the same
	Double                // likewise
	Date                  // 2024-02-29
	DateTime              // 2024-02-29 13:00:00.250: exactly the column's precision
	Timestamp             // as a DateTime, in UTC
	Time                  // -01:30:00
	Text                  // UTF-8, whatever the charset; CHAR has no trailing spaces
	Binary                // the bytes; BINARY(n) has all n
	Enum                  // the label
	Set                   // the labels in definition order, joined by commas
	UUID                  // MariaDB: lower case, with dashes
	Inet                  // MariaDB: as the server prints it
)

// Column is an immutable column definition.
type Column struct {
	Name      string
	Index     int // position in the table, from 0
	Kind      Kind
	Type      string // as the server prints it, such as "int unsigned"
	Nullable  bool
	Invisible bool // left out of SELECT *
	Charset   string
	Collation string
}

// Accepts reports whether text is the spelling of a value that the column can hold. It does not allocate for integers and text.
func (c *Column) Accepts(text []byte) bool { return false }

// Bind turns accepted text into the query argument for Placeholder.
func (c *Column) Bind(text []byte) any { return nil }

// Placeholder is the SQL to compare the column with: "?", or a cast of it where a bare one would compare inexactly.
func (c *Column) Placeholder() string { return "?" }

// Select wraps ref, the quoted column, in the expression whose result AppendResult spells.
func (c *Column) Select(ref string) string { return ref }

// AppendResult appends the spelling of a non-NULL result of Select, scanned as sql.RawBytes.
func (c *Column) AppendResult(dst, raw []byte) []byte { return dst }

// Exact reports whether SQL's = holds only between equal spellings. Where it
// does not (most collations ignore case or trailing spaces), a query for one
// key can find the row of another, which must not be cached under the first.
func (c *Column) Exact() bool { return false }
