package schema

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Kind groups the column types that share a canonical form.
type Kind uint8

// The kinds, with their canonical forms.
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

var kinds = map[string]Kind{
	"tinyint": Integer, "smallint": Integer, "mediumint": Integer, "int": Integer, "bigint": Integer,
	"year": Year, "bit": Bit, "decimal": Decimal, "float": Float, "double": Double,
	"date": Date, "datetime": DateTime, "timestamp": Timestamp, "time": Time,
	"char": Text, "varchar": Text, "tinytext": Text, "text": Text, "mediumtext": Text, "longtext": Text,
	"binary": Binary, "varbinary": Binary, "tinyblob": Binary, "blob": Binary, "mediumblob": Binary, "longblob": Binary,
	"enum": Enum, "set": Set, "json": JSON, "uuid": UUID, "inet4": Inet, "inet6": Inet,
}

// widths holds the bytes that the fixed-size types take.
var widths = map[string]int{
	"tinyint": 1, "smallint": 2, "mediumint": 3, "int": 4, "bigint": 8, "inet4": 4, "inet6": 16, "uuid": 16,
}

// Column is an immutable column definition.
type Column struct {
	Name      string
	Index     int // position in the table, from 0
	Kind      Kind
	Type      string // as the server prints it, such as "int unsigned"
	Nullable  bool
	Invisible bool // left out of SELECT *
	Generated bool
	// Expression is what a virtual column computes each time that it is read.
	Expression string
	HoldsJSON  bool // also on MariaDB, where JSON is text with a check
	Charset    string
	Collation  string

	unsigned  bool
	anyZeros  bool   // in a key, an integer may have leading zeros
	padded    bool   // CHAR or BINARY
	size      uint64 // characters of text, else bytes
	precision int    // digits of a decimal, bits of a BIT
	scale     int    // digits after the point, of a decimal or a time
	labels    []string
	uuidOrder UUIDOrder
	charset   *charset
}

// KindOf takes the bare name of a type, such as int.
func KindOf(name string) Kind { return kinds[name] }

// SameAs reports whether two columns differ in nothing but their positions. Either may be nil.
func (c *Column) SameAs(other *Column) bool {
	if c == nil || other == nil {
		return c == other
	}
	moved := *other
	moved.Index = c.Index
	return reflect.DeepEqual(c, &moved)
}

// columnFields are the fields of information_schema.COLUMNS that newColumn takes.
const columnFields = `COLUMN_NAME, ORDINAL_POSITION, DATA_TYPE, COLUMN_TYPE, IS_NULLABLE, EXTRA, CHARACTER_SET_NAME,
	COLLATION_NAME, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, COALESCE(NUMERIC_SCALE, DATETIME_PRECISION), GENERATION_EXPRESSION`

func newColumn(fields []string) *Column {
	number := func(i int) int {
		n, _ := strconv.Atoi(fields[i]) // NULL where the type has none
		return n
	}
	base, extra := fields[2], fields[5]
	c := &Column{
		Name: fields[0], Index: number(1) - 1, Kind: kinds[base], Type: fields[3], Nullable: fields[4] == "YES",
		Invisible: strings.Contains(extra, "INVISIBLE"),
		Generated: strings.Contains(extra, "VIRTUAL") || strings.Contains(extra, "STORED"),
		Charset:   fields[6], Collation: fields[7],
		unsigned: strings.Contains(fields[3], " unsigned"), padded: base == "char" || base == "binary",
		precision: number(9), scale: number(10),
	}
	if strings.Contains(extra, "VIRTUAL") {
		c.Expression = fields[11]
	}
	c.size, _ = strconv.ParseUint(fields[8], 10, 64)
	if width, ok := widths[base]; ok {
		c.size = uint64(width)
	}
	if c.Kind == Enum || c.Kind == Set {
		s := scanner{rest: strings.TrimPrefix(c.Type, base)}
		c.labels = s.list()
		// Definitions are printed in utf8mb3, with ? for what it lacks, and
		// binary labels in hex. Such a column can only be treated as text.
		if s.broken || slices.ContainsFunc(c.labels, func(l string) bool { return strings.Contains(l, "?") }) {
			c.labels = nil
		}
	}
	return c
}

// Covering returns a column, which may be made up, that holds the values of two of one kind, or nil if there is none.
// Text and VARBINARY then have any length.
func Covering(a, b *Column) *Column {
	c := *a
	switch {
	case a.Kind == Text, a.Kind == Binary && !a.padded && !b.padded && a.size != 16:
		if a.Charset != "utf8mb4" && b.Charset == "utf8mb4" {
			c = *b
		}
		c.size = math.MaxUint32
	case a.Type == b.Type:
		return a
	case a.Kind == Decimal:
		c.scale, c.unsigned = max(a.scale, b.scale), a.unsigned && b.unsigned
		if c.precision = c.scale + max(a.precision-a.scale, b.precision-b.scale); c.precision > 65 {
			return nil
		}
		c.Type = fmt.Sprintf("decimal(%d,%d)", c.precision, c.scale)
	case a.Kind == DateTime, a.Kind == Timestamp, a.Kind == Time:
		if a.scale < b.scale {
			return b
		}
		return a
	default:
		return nil
	}
	return &c
}

// Bind turns accepted text into the query argument for Placeholder.
func (c *Column) Bind(text []byte) any {
	switch c.Kind {
	case Integer, Year, Bit:
		magnitude, negative, _ := parseInteger(text)
		if negative {
			return -int64(magnitude)
		}
		if magnitude > math.MaxInt64 {
			return magnitude
		}
		return int64(magnitude)
	case Float, Double:
		f, _ := strconv.ParseFloat(string(text), c.floatBits())
		return f
	case Binary:
		return append([]byte{}, text...)
	default:
		return string(text)
	}
}

// Placeholder is the SQL to compare the column with: "?", or a cast of it where a bare one would compare inexactly.
func (c *Column) Placeholder() string {
	switch c.Kind {
	case Decimal:
		return fmt.Sprintf("CAST(? AS DECIMAL(%d,%d))", c.precision, c.scale)
	case Time:
		return fmt.Sprintf("CAST(CONCAT(?) AS TIME(%d))", c.scale) // MySQL misreads a bare parameter
	default:
		return "?"
	}
}

// Select wraps ref, the quoted column, in the expression whose result AppendResult formats.
func (c *Column) Select(ref string) string {
	if c.Kind == Float { // as text, the server rounds a FLOAT to six digits
		return "CAST(" + ref + " AS DOUBLE)"
	}
	return ref
}

// AppendResult appends the canonical form of a non-NULL result of Select, scanned as sql.RawBytes.
func (c *Column) AppendResult(dst, raw []byte) []byte {
	switch c.Kind {
	case Integer, Year, Decimal: // ZEROFILL pads them
		for len(raw) > 1 && raw[0] == '0' && raw[1] != '.' {
			raw = raw[1:]
		}
	case Bit:
		return strconv.AppendUint(dst, BigEndian(raw), 10)
	case Float, Double:
		if f, err := strconv.ParseFloat(string(raw), 64); err == nil {
			return c.appendFloat(dst, f)
		}
	case Text:
		if c.padded {
			raw = bytes.TrimRight(raw, " ")
		}
	default:
	}
	return append(dst, raw...)
}

// Exact reports whether SQL's = holds only between equal canonical forms. Where it
// does not (most collations ignore case or trailing spaces), a query for one
// key can find the row of another, which must not be cached under the first.
func (c *Column) Exact() bool {
	switch c.Kind {
	case Text:
		return strings.HasSuffix(c.Collation, "_nopad_bin") || strings.HasSuffix(c.Collation, "_0900_bin") ||
			c.padded && strings.HasSuffix(c.Collation, "_bin")
	case Enum, Set:
		return c.labels != nil
	case Float, Double: // FLOAT(M,D) compares to D places
		return !strings.Contains(c.Type, "(")
	default:
		return true
	}
}

func (c *Column) floatBits() int {
	if c.Kind == Float {
		return 32
	}
	return 64
}

func (c *Column) appendFloat(dst []byte, f float64) []byte {
	if c.Kind == Float {
		f = float64(float32(f))
	}
	if f == 0 {
		return append(dst, '0') // -0 equals it
	}
	return AppendFloat(dst, f, c.floatBits())
}

// AppendFloat writes the shortest text that reads back the same, with an exponent only where JavaScript would.
func AppendFloat(dst []byte, v float64, bits int) []byte {
	if size := max(v, -v); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(dst, v, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, v, 'f', -1, bits)
}
