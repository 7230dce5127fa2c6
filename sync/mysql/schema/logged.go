package schema

import (
	"bytes"
	"encoding/hex"
	"math"
	"math/bits"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// loggedTypes holds the type codes under which each kind is logged.
var loggedTypes = map[Kind][]byte{
	Integer: {mysql.MYSQL_TYPE_TINY, mysql.MYSQL_TYPE_SHORT, mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_LONGLONG},
	Year:    {mysql.MYSQL_TYPE_YEAR}, Bit: {mysql.MYSQL_TYPE_BIT}, Decimal: {mysql.MYSQL_TYPE_NEWDECIMAL},
	Float: {mysql.MYSQL_TYPE_FLOAT}, Double: {mysql.MYSQL_TYPE_DOUBLE},
	Date: {mysql.MYSQL_TYPE_DATE}, DateTime: {mysql.MYSQL_TYPE_DATETIME2},
	Timestamp: {mysql.MYSQL_TYPE_TIMESTAMP2}, Time: {mysql.MYSQL_TYPE_TIME2},
	Text:   {mysql.MYSQL_TYPE_STRING, mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_BLOB},
	Binary: {mysql.MYSQL_TYPE_STRING, mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_BLOB},
	Enum:   {mysql.MYSQL_TYPE_ENUM}, Set: {mysql.MYSQL_TYPE_SET},
	UUID: {mysql.MYSQL_TYPE_STRING}, Inet: {mysql.MYSQL_TYPE_STRING},
}

// LoggedAs reports whether AppendLogged can format values that the binlog gives this type code.
func (c *Column) LoggedAs(code byte) bool { return slices.Contains(loggedTypes[c.Kind], code) }

// LoggedLike reports whether a foreign key between the columns joins only values whose canonical forms are equal under their collation.
// InnoDB compares the stored bytes, and so lets a key join an ENUM to one with other labels, or a DATE to an integer.
func (c *Column) LoggedLike(other *Column) bool {
	switch {
	case c.Kind != other.Kind || c.Collation != other.Collation || c.padded != other.padded:
		return false
	case c.Kind == Integer:
		return c.size == other.size && c.unsigned == other.unsigned
	}
	return c.Type == other.Type || c.Kind == Text || c.Kind == Binary && !c.padded
}

// AppendLogged appends the canonical form of a value in a row event, given without
// its length prefix. If it cannot, it returns false and dst's tail is garbage.
func (c *Column) AppendLogged(dst, raw []byte) ([]byte, bool) {
	switch c.Kind {
	case Integer:
		if uint64(len(raw)) != c.size {
			return dst, false
		}
		if c.unsigned {
			return strconv.AppendUint(dst, littleEndian(raw), 10), true
		}
		spare := 64 - 8*c.size
		return strconv.AppendInt(dst, int64(littleEndian(raw)<<spare)>>spare, 10), true
	case Year:
		year := littleEndian(raw)
		if year != 0 {
			year += 1900
		}
		return strconv.AppendUint(dst, year, 10), len(raw) == 1
	case Bit:
		return c.AppendResult(dst, raw), true
	case Decimal:
		return c.appendDecimal(dst, raw)
	case Float:
		return c.appendFloat(dst, float64(math.Float32frombits(uint32(littleEndian(raw))))), len(raw) == 4
	case Double:
		return c.appendFloat(dst, math.Float64frombits(littleEndian(raw))), len(raw) == 8
	case Date:
		v := littleEndian(raw)
		return appendDate(dst, v>>9, v>>5&15, v&31), len(raw) == 3
	case DateTime, Timestamp, Time:
		return c.appendTemporal(dst, raw)
	case Text:
		out, ok := c.charset.appendUTF8(dst, raw)
		if c.padded {
			out = out[:len(dst)+len(bytes.TrimRight(out[len(dst):], " "))]
		}
		return out, ok
	case Binary, UUID, Inet:
		return c.appendBytes(dst, raw)
	case Enum, Set:
		return c.appendLabels(dst, littleEndian(raw))
	default:
		return dst, false
	}
}

func littleEndian(raw []byte) (v uint64) {
	for i, b := range raw {
		v |= uint64(b) << (8 * i)
	}
	return v
}

// BigEndian reads a number of up to eight bytes.
func BigEndian(raw []byte) (v uint64) {
	for _, b := range raw {
		v = v<<8 | uint64(b)
	}
	return v
}

// appendPadded appends v with at least width digits.
func appendPadded(dst []byte, v uint64, width int) []byte {
	for rest := v; width > 1; width-- {
		rest /= 10
		if rest == 0 {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendUint(dst, v, 10)
}

// DecimalSize returns the bytes that a DECIMAL takes: each side of the point
// has four for every nine digits, and one for every two left over.
func DecimalSize(precision, scale int) int {
	side := func(digits int) int { return digits/9*4 + (digits%9+1)/2 }
	return side(precision-scale) + side(scale)
}

// appendDecimal reads big-endian groups of nine digits, with the short groups
// outermost. The first bit is flipped, and a negative number has all flipped.
func (c *Column) appendDecimal(dst, raw []byte) ([]byte, bool) {
	var buffer [32]byte
	if len(raw) == 0 || len(raw) > len(buffer) || len(raw) != DecimalSize(c.precision, c.scale) {
		return dst, false
	}
	rest, negative := buffer[:copy(buffer[:], raw)], raw[0]&0x80 == 0
	rest[0] ^= 0x80
	if negative {
		for i := range rest {
			rest[i] = ^rest[i]
		}
	}
	digits := make([]byte, 1, 80)
	digits[0] = '0'
	group := func(n int) {
		if size := DecimalSize(n, 0); size > 0 {
			digits, rest = appendPadded(digits, BigEndian(rest[:size]), n), rest[size:]
		}
	}
	whole := c.precision - c.scale
	group(whole % 9)
	for range whole / 9 {
		group(9)
	}
	if c.scale > 0 {
		digits = append(digits, '.')
	}
	for range c.scale / 9 {
		group(9)
	}
	group(c.scale % 9)
	if negative && bytes.ContainsAny(digits, "123456789") {
		dst = append(dst, '-')
	}
	return c.AppendResult(dst, digits), true
}

func appendDate(dst []byte, year, month, day uint64) []byte {
	dst = append(appendPadded(dst, year, 4), '-')
	dst = append(appendPadded(dst, month, 2), '-')
	return appendPadded(dst, day, 2)
}

// appendClock appends a time packed as hours, then six bits each of minutes and seconds.
func appendClock(dst []byte, v uint64) []byte {
	dst = append(appendPadded(dst, v>>12, 2), ':')
	dst = append(appendPadded(dst, v>>6&63, 2), ':')
	return appendPadded(dst, v&63, 2)
}

// appendTemporal reads a big-endian whole part, then a byte for every two digits of fraction.
func (c *Column) appendTemporal(dst, raw []byte) ([]byte, bool) {
	fractionBytes := (c.scale + 1) / 2
	split := len(raw) - fractionBytes
	var fraction uint64
	switch {
	case c.Kind == DateTime && split == 5:
		v := BigEndian(raw[:split]) &^ (1 << 39)
		months := v >> 22
		dst = appendClock(append(appendDate(dst, months/13, months%13, v>>17&31), ' '), v&(1<<17-1))
		fraction = BigEndian(raw[split:])
	case c.Kind == Timestamp && split == 4:
		seconds := BigEndian(raw[:split])
		fraction = BigEndian(raw[split:])
		if seconds == 0 && fraction == 0 {
			dst = append(dst, "0000-00-00 00:00:00"...)
		} else {
			dst = time.Unix(int64(seconds), 0).UTC().AppendFormat(dst, time.DateTime)
		}
	case c.Kind == Time && split == 3:
		// Whole part and fraction form one number, offset to sort as bytes.
		v := int64(BigEndian(raw)) - 1<<(8*len(raw)-1)
		if v < 0 {
			dst, v = append(dst, '-'), -v
		}
		dst, fraction = appendClock(dst, uint64(v)>>(8*fractionBytes)), uint64(v)&(1<<(8*fractionBytes)-1)
	default:
		return dst, false
	}
	if c.scale%2 == 1 {
		fraction /= 10
	}
	if c.scale > 0 {
		dst = appendPadded(append(dst, '.'), fraction, c.scale)
	}
	return dst, true
}

// appendBytes restores the trailing zero bytes that the log drops from fixed-size types.
func (c *Column) appendBytes(dst, raw []byte) ([]byte, bool) {
	if c.Kind == Binary && !c.padded {
		return append(dst, raw...), true
	}
	var buffer [255]byte
	if uint64(len(raw)) > c.size || c.size > uint64(len(buffer)) {
		return dst, false
	}
	full := buffer[:c.size]
	copy(full, raw)
	switch c.Kind {
	case UUID:
		for _, n := range [...]int{4, 2, 2, 2} {
			dst, full = append(hex.AppendEncode(dst, full[:n]), '-'), full[n:]
		}
		return hex.AppendEncode(dst, full), true
	case Inet:
		return appendInet(dst, full), true
	default:
		return append(dst, full...), true
	}
}

// appendInet prints an address as MariaDB does, which shortens even a single
// zero group and writes an embedded IPv4 address with dots.
func appendInet(dst, raw []byte) []byte {
	if len(raw) == 4 {
		return netip.AddrFrom4([4]byte(raw)).AppendTo(dst)
	}
	group := func(i int) uint64 { return BigEndian(raw[2*i : 2*i+2]) }
	gapStart, gap := -1, 0
	for i, run := 0, 0; i < 8; i++ {
		run++
		if group(i) != 0 {
			run = 0
		} else if run > gap {
			gapStart, gap = i-run+1, run
		}
	}
	for i := 0; i < 8; i++ {
		switch {
		case i == gapStart:
			dst, i = append(dst, "::"...), i+gap-1
			continue
		case i > 0 && i != gapStart+gap:
			dst = append(dst, ':')
		}
		if i == 6 && gapStart == 0 && (gap == 6 || gap == 5 && group(5) == 0xffff) {
			return appendInet(dst, raw[12:])
		}
		dst = strconv.AppendUint(dst, group(i), 16)
	}
	return dst
}

// appendLabels reads an ENUM's index or a SET's bit mask.
func (c *Column) appendLabels(dst []byte, v uint64) ([]byte, bool) {
	switch {
	case v == 0:
		return dst, true
	case c.Kind == Enum && v <= uint64(len(c.labels)):
		return append(dst, c.labels[v-1]...), true
	case c.Kind == Enum || bits.Len64(v) > len(c.labels):
		return dst, false
	}
	start := len(dst)
	for ; v != 0; v &= v - 1 {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(dst, c.labels[bits.TrailingZeros64(v)]...)
	}
	return dst, true
}
