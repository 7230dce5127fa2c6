package rowevent

import (
	"bytes"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/mysql/wire"
)

// MariaDB's codes for COMPRESSED columns.
const (
	typeBlobCompressed    = 140
	typeVarcharCompressed = 141
)

// TableMaps holds the current statement's table map events, which give the
// tables their numbers.
type TableMaps struct {
	maps  []TableMap
	arena []byte
}

// A TableMap describes a table as it is logged.
type TableMap struct {
	ID              uint64
	Database, Table []byte
	Columns         []byte // the rest of the event
}

// Reset ends a statement.
func (m *TableMaps) Reset() { m.maps, m.arena = m.maps[:0], m.arena[:0] }

// Add takes an event, and reports whether it could be read.
func (m *TableMaps) Add(body []byte) bool {
	m.arena = append(m.arena, body...)
	c := wire.Cursor{Rest: m.arena[len(m.arena)-len(body):]}
	name := func() []byte {
		text := c.Bytes(c.Uint(1))
		c.Bytes(1)
		return text
	}
	t := TableMap{ID: c.Uint(6)}
	c.Bytes(2) // flags
	t.Database = name()
	t.Table = name()
	t.Columns = c.Rest
	m.maps = append(m.maps, t)
	return !c.Short
}

func (m *TableMaps) find(id uint64) *TableMap {
	for i := len(m.maps) - 1; i >= 0; i-- {
		if m.maps[i].ID == id {
			return &m.maps[i]
		}
	}
	return nil
}

// Layout says how to find each column in a table's logged rows.
type Layout struct {
	Logged      []byte  // TableMap.Columns
	fields      []field // nil if some type is unknown
	jsonColumns uint64
	fits        bool // the columns are those of the definition
}

// field is one column's encoding: size bytes, or a length of prefix bytes and then so many.
type field struct {
	code         byte
	size, prefix uint64
	jsonIndex    int // its place among the JSON columns
}

func (f field) compressed() bool {
	return f.code == typeBlobCompressed || f.code == typeVarcharCompressed
}

// fixedSizes omits the TIME, DATETIME and TIMESTAMP of before MySQL 5.6, for
// which MariaDB has several sizes that the log does not tell apart.
var fixedSizes = map[byte]uint64{
	mysql.MYSQL_TYPE_TINY: 1, mysql.MYSQL_TYPE_SHORT: 2, mysql.MYSQL_TYPE_INT24: 3, mysql.MYSQL_TYPE_LONG: 4,
	mysql.MYSQL_TYPE_LONGLONG: 8, mysql.MYSQL_TYPE_YEAR: 1, mysql.MYSQL_TYPE_DATE: 3,
	mysql.MYSQL_TYPE_TIME2: 3, mysql.MYSQL_TYPE_TIMESTAMP2: 4, mysql.MYSQL_TYPE_DATETIME2: 5,
}

// Fits reports whether rows of so many columns can be decoded by the table's definition.
func (l *Layout) Fits(width uint64) bool { return l.fits && width == uint64(len(l.fields)) }

// NewLayout matches a TableMap's Columns with a definition.
func NewLayout(logged []byte, table *schema.Table) *Layout {
	l := &Layout{Logged: bytes.Clone(logged)}
	c := wire.Cursor{Rest: logged}
	codes := c.Bytes(c.Packed())
	metadata := wire.Cursor{Rest: c.Bytes(c.Packed())}
	fields := make([]field, len(codes))
	for i, code := range codes {
		var ok bool
		fields[i], ok = readField(code, &metadata)
		if !ok {
			return l
		}
		if code == mysql.MYSQL_TYPE_JSON {
			fields[i].jsonIndex = int(l.jsonColumns)
			l.jsonColumns++
		}
	}
	if c.Short || metadata.Short || len(metadata.Rest) > 0 || len(fields) == 0 {
		return l
	}
	// Hidden columns come last, except a generated primary key, which the server can be told to hide.
	l.fields, l.fits = fields, fit(fields, table) && (fields[0].code != mysql.MYSQL_TYPE_LONGLONG || !fit(fields[1:], table))
	return l
}

func fit(fields []field, table *schema.Table) bool {
	for _, c := range table.Columns {
		if c.Index < 0 || c.Index >= len(fields) {
			return false
		}
		if f := fields[c.Index]; c.Kind != schema.Opaque && c.Kind != schema.JSON && !f.compressed() && !c.LoggedAs(f.code) {
			return false
		}
	}
	return true
}

func readField(code byte, metadata *wire.Cursor) (f field, ok bool) {
	f = field{code: code, size: fixedSizes[code]}
	prefixFor := func(longest uint64) uint64 { return 1 + min(longest>>8, 1) }
	switch code {
	case mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_DOUBLE:
		f.size = metadata.Uint(1)
	case mysql.MYSQL_TYPE_TIME2, mysql.MYSQL_TYPE_TIMESTAMP2, mysql.MYSQL_TYPE_DATETIME2:
		f.size += (metadata.Uint(1) + 1) / 2
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		precision, scale := metadata.Uint(1), metadata.Uint(1)
		f.size = uint64(schema.DecimalSize(int(precision), int(min(scale, precision))))
	case mysql.MYSQL_TYPE_BIT:
		f.size = (metadata.Uint(1)+7)/8 + metadata.Uint(1)
	case mysql.MYSQL_TYPE_VARCHAR, typeVarcharCompressed:
		f.prefix = prefixFor(metadata.Uint(2))
	case mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_JSON, mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_VECTOR, typeBlobCompressed:
		f.prefix = metadata.Uint(1)
	case mysql.MYSQL_TYPE_STRING:
		// Two bits of the true type hold, inverted, the top of a CHAR's length.
		actual, low := metadata.Uint(1), metadata.Uint(1)
		f.code = byte(actual) | 0x30
		if f.code == mysql.MYSQL_TYPE_STRING {
			f.prefix = prefixFor((^actual&0x30)<<4 | low)
		} else {
			f.size = low // ENUM or SET
		}
	}
	return f, f.size+f.prefix > 0
}
