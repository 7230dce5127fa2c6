package loader

import (
	"bytes"
	"database/sql/driver"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// textOf returns a value of the driver's as text, which is nil only for NULL. A number's is appended to numbers.
func textOf(value driver.Value, numbers []byte) (text, grown []byte, err error) {
	switch v := value.(type) {
	case nil:
		return nil, numbers, nil
	case []byte:
		if v == nil {
			v = numbers[:0:0]
		}
		return v, numbers, nil
	case int64:
		grown = strconv.AppendInt(numbers, v, 10)
	case uint64:
		grown = strconv.AppendUint(numbers, v, 10)
	case float32:
		grown = schema.AppendFloat(numbers, float64(v), 32)
	case float64:
		grown = schema.AppendFloat(numbers, v, 64)
	default:
		return nil, numbers, fmt.Errorf("the driver returned an unexpected %T", value)
	}
	return grown[len(numbers):], grown, nil
}

// An encoding is how a column's values appear in JSON.
type encoding uint8

const (
	asString encoding = iota
	asNumber
	asBits
	asBase64
	asWallTime
	asInstant // which a batch has converted to UTC
	asNested
	asNestedIfValid // MariaDB reports its JSON columns as text
	asQuotedNumber
	asBoolean
	asBooleanBit
)

// A field is one column of a loaded value.
type field struct {
	name     []byte
	member   []byte // "name":
	encoding encoding
	zone     *schema.Zone // of a time
	hidden   bool
}

func newField(column resultColumn, holdsJSON bool, zone *schema.Zone) field {
	var f field
	f.setName(column.name)
	switch kind := column.kind; {
	case strings.HasSuffix(kind, "INT"), kind == "DECIMAL", kind == "FLOAT", kind == "DOUBLE", kind == "YEAR":
		f.encoding = asNumber
	case kind == "BIT":
		f.encoding = asBits
	case strings.HasSuffix(kind, "BINARY"), strings.HasSuffix(kind, "BLOB"), kind == "GEOMETRY", kind == "VECTOR":
		f.encoding = asBase64
	case kind == "DATETIME":
		f.encoding, f.zone = asWallTime, zone
	case kind == "TIMESTAMP":
		f.encoding, f.zone = asInstant, schema.UTC
	case kind == "JSON":
		f.encoding = asNested
	case holdsJSON && strings.HasSuffix(kind, "TEXT"):
		f.encoding = asNestedIfValid
	}
	return f
}

func (f *field) setName(name string) {
	f.name = []byte(name)
	f.member = append(appendString(nil, f.name), ':')
}

func (f *field) isNumber() bool { return f.encoding == asNumber || f.encoding == asBits }

// appendBare appends a value as it is outside JSON.
func (f *field) appendBare(dst, value []byte) []byte {
	switch f.encoding {
	case asBits:
		return strconv.AppendUint(dst, schema.BigEndian(value), 10)
	case asBoolean:
		return strconv.AppendBool(dst, len(bytes.TrimLeft(value, "0")) > 0)
	case asBooleanBit:
		return strconv.AppendBool(dst, schema.BigEndian(value) != 0)
	case asNumber, asQuotedNumber:
		for len(value) > 1 && value[0] == '0' && '0' <= value[1] && value[1] <= '9' {
			value = value[1:] // ZEROFILL
		}
	}
	return append(dst, value...)
}

func (f *field) appendJSON(dst, value []byte) []byte {
	switch {
	case value == nil:
		return append(dst, "null"...)
	case f.isNumber(), f.encoding == asBoolean, f.encoding == asBooleanBit, f.encoding == asNested, f.encoding == asNestedIfValid && json.Valid(value):
		return f.appendBare(dst, value)
	case f.encoding == asQuotedNumber:
		return append(f.appendBare(append(dst, '"'), value), '"')
	case f.encoding == asBase64:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), value), '"')
	case f.encoding == asWallTime, f.encoding == asInstant:
		date, clock, _ := bytes.Cut(value, []byte(" "))
		dst = append(append(append(dst, '"'), date...), 'T')
		return append(f.zone.AppendOffset(append(dst, clock...), value), '"')
	}
	return appendString(dst, value)
}

func appendObject(dst []byte, fields []field, row [][]byte) []byte {
	dst = append(dst, '{')
	start := len(dst)
	for i := range fields {
		if fields[i].hidden {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = fields[i].appendJSON(append(dst, fields[i].member...), row[i])
	}
	return append(dst, '}')
}

// appendString quotes text, which the server has already made UTF-8.
func appendString(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i, c := range text {
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst = append(append(dst, text[start:i]...), '\\')
		start = i + 1
		if short := strings.IndexByte("\"\\\n\r\t", c); short >= 0 {
			dst = append(dst, `"\nrt`[short])
		} else {
			dst = append(dst, 'u', '0', '0', hex[c>>4], hex[c&0xf])
		}
	}
	return append(append(dst, text[start:]...), '"')
}
