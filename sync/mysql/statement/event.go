package statement

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/charset"
	"github.com/pingcap/tidb/pkg/parser/mysql"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's own nodes for literals, for use outside TiDB

	"github.com/tiercel-cache/tiercel/sync/mysql/wire"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// An Event is a statement as the log has it.
type Event struct {
	Text     []byte
	Database []byte // its session's default
	status   []byte // the session's settings
}

// ReadEvent reads a query event, or with isLoad that of a LOAD DATA, and reports whether it could.
func ReadEvent(body []byte, isLoad bool) (e Event, ok bool) {
	c := wire.Cursor{Rest: body}
	c.Bytes(8) // thread and duration
	databaseSize := c.Uint(1)
	c.Bytes(2) // error code
	statusSize := c.Uint(2)
	if isLoad {
		c.Bytes(13) // the file, and the place of its name
	}
	e.status = c.Bytes(statusSize)
	e.Database = c.Bytes(databaseSize)
	c.Bytes(1)
	e.Text = c.Rest
	return e, !c.Short
}

// The codes of an event's status variables.
const (
	statusSQLMode   = 1
	statusCharset   = 4
	statusTimeZone  = 5
	statusCatalog   = 6
	statusInvoker   = 11
	statusDatabases = 12 // only MySQL writes it
)

var statusSizes = map[uint64]uint64{0: 4, statusSQLMode: 8, 3: 4, statusCharset: 6, 7: 2, 8: 2, 9: 8, 10: 4}

// variable returns a cursor at the value of a status variable. Nothing after an unknown one can be found.
func (e *Event) variable(wanted uint64) (c wire.Cursor, found bool) {
	for c.Rest = e.status; len(c.Rest) > 0; {
		switch code := c.Uint(1); {
		case code == wanted:
			return c, true
		case code == statusInvoker:
			c.Bytes(c.Uint(1))
			c.Bytes(c.Uint(1))
		case code == statusTimeZone, code == statusCatalog:
			c.Bytes(c.Uint(1))
		case statusSizes[code] > 0:
			c.Bytes(statusSizes[code])
		default:
			return c, false
		}
	}
	return c, false
}

// Databases returns those of all the tables that DML opened, also through triggers, views and functions, or nil if they
// are not known. MySQL lists them for parallel replication, unless they are many or a foreign key refers to one of the tables.
func (e *Event) Databases() (names []string) {
	const most = 16
	c, found := e.variable(statusDatabases)
	count := c.Uint(1)
	if !found || count > most {
		return nil
	}
	for range count {
		name, rest, ended := bytes.Cut(c.Rest, []byte{0})
		if !ended || len(name) == 0 {
			return nil
		}
		names, c.Rest = append(names, string(name)), rest
	}
	return names
}

// maxParsedSize bounds the time and memory that a statement takes from the follower.
const maxParsedSize = 64 << 10

// conditionalComment starts text that only some servers run, or only the parser.
var conditionalComment = regexp.MustCompile(`/\*[MT]?!`)

// parse returns nil unless the parser is sure to read the statement as the server did.
func (e *Event) parse() ast.StmtNode {
	c, found := e.variable(statusSQLMode)
	mode := mysql.SQLMode(c.Uint(8))
	if !found || mode&(mysql.ModeOracle|mysql.ModeMsSQL) != 0 || len(e.Text) > maxParsedSize || conditionalComment.Match(e.Text) || !e.isUTF8() {
		return nil
	}
	p := parser.New()
	p.SetSQLMode(mode & (mysql.ModeANSIQuotes | mysql.ModeNoBackslashEscapes | mysql.ModePipesAsConcat | mysql.ModeIgnoreSpace))
	return parseOne(p, string(e.Text))
}

// parseOne takes a panic for a refusal: the parser has one for a number with too many digits.
func parseOne(p *parser.Parser, text string) (node ast.StmtNode) {
	defer func() { _ = recover() }()
	node, _ = p.ParseOneStmt(text, "", "")
	return node
}

func (e *Event) isUTF8() bool {
	if !bytes.ContainsFunc(e.Text, beyondASCII) {
		return true
	}
	c, _ := e.variable(statusCharset)
	client, err := charset.GetCollationByID(int(c.Uint(2)))
	return err == nil && strings.HasPrefix(client.CharsetName, "utf8") && utf8.Valid(e.Text)
}

func (e *Event) qualify(table *ast.TableName) source.TableName {
	return source.TableName{Database: cmp.Or(table.Schema.O, string(e.Database)), Table: table.Name.O}
}
