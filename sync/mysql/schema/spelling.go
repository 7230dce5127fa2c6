package schema

import (
	"bytes"
	"encoding/hex"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/policy"
)

// spelling takes the other ways in which programs print a column's values, beside the canonical one.
type spelling struct{ *Column }

// Spelling returns the texts that stand for the column's values in a key.
func (c *Column) Spelling() policy.Spelling {
	if c.HasOtherSpellings() {
		return spelling{c}
	}
	return c
}

func (s spelling) Accepts(text []byte) bool {
	var buffer [40]byte
	_, ok := s.Canonical(buffer[:0], text, UTC)
	return ok
}

func (s spelling) WouldAcceptIfWider(text []byte) bool {
	return s.Column.WouldAcceptIfWider(text) || s.Accepts(text)
}

func (s spelling) MayContain(b byte) bool {
	var others string
	switch s.Kind {
	case Integer, Bit:
		others = "truefalsTRUEFALS"
	case Decimal, Float, Double:
		others = "E"
	case Date, DateTime, Timestamp:
		others = " :.+TZUC"
	default:
		others = "ABCDEF"
	}
	return s.Column.MayContain(b) || strings.IndexByte(others, b) >= 0
}

func (s spelling) Outline() policy.Outline {
	o := s.Column.Outline()
	switch s.Kind {
	case Integer, Bit:
		if s.IsBoolean() {
			o.Others = []string{"^true$", "^false$"}
		}
		if s.anyZeros || s.zeroFill() > 0 {
			o.Others = append(o.Others, "^0%d+$")
		}
	case Decimal, Float, Double:
		o.Others = []string{"^%-?%d[%d.e+-]*$"}
	case Date, DateTime, Timestamp:
		o.Others = []string{"^%d%d%d%d%-%d%d%-%d%d[%d :.+tzuc-]*$", "^%d%d%d%d%d%d%d%d$"}
	case Time:
		o.Others = []string{"^%-?%d+:[%d:.]+$"}
	case Enum:
		for _, label := range s.labels {
			o.Others = append(o.Others, policy.WordPattern(label))
		}
	default:
		o.Others = []string{"^%x[%x.:-]+$", "^::[%x.:]*$"}
		if s.uuidOrder != NoUUID {
			o.Others = append(o.Others, "^{[%x-]+}$")
		}
	}
	return o
}

// IsBoolean reports whether the column is a BOOLEAN, which the server calls TINYINT(1), or a BIT(1).
func (c *Column) IsBoolean() bool {
	return strings.HasPrefix(c.Type, "tinyint(1)") || c.Type == "bit(1)"
}

// zeroFill returns the width to which the server pads an integer, or 0.
func (c *Column) zeroFill() (width int) {
	if strings.HasSuffix(c.Type, " zerofill") {
		width, _ = strconv.Atoi(c.Type[strings.IndexByte(c.Type, '(')+1 : max(strings.IndexByte(c.Type, ')'), 0)])
	}
	return width
}

// WithLeadingZeros returns a copy of an integer column that takes 01 for 1, or any other column as it is.
func (c *Column) WithLeadingZeros() *Column {
	if c.Kind != Integer {
		return c
	}
	padded := *c
	padded.anyZeros = true
	return &padded
}

// HasOtherSpellings reports whether Canonical takes any text that Accepts does not.
func (c *Column) HasOtherSpellings() bool {
	switch c.Kind {
	case Integer, Bit:
		return c.IsBoolean() || c.anyZeros || c.zeroFill() > 0
	case Binary:
		return c.padded || c.size == 16
	case Enum:
		return c.labels != nil && strings.HasSuffix(c.Collation, "_ci")
	case Decimal, Float, Double, Date, DateTime, Timestamp, Time, UUID, Inet:
		return true
	default:
		return false
	}
}

// Canonical returns the canonical form of a value in any of its spellings: text itself, or what it appends to an empty buffer.
// A DATETIME with an offset becomes the wall time in a zone.
func (c *Column) Canonical(buffer, text []byte, zone *Zone) (_ []byte, ok bool) {
	if c.Accepts(text) {
		return text, true
	}
	const longest = 2 * 255 // a BINARY in hex
	if len(text) > longest || !c.HasOtherSpellings() {
		return nil, false
	}
	switch c.Kind {
	case Integer, Bit:
		buffer = c.respellInteger(buffer, text)
	case Decimal:
		buffer = c.respellDecimal(buffer, text)
	case Float, Double:
		buffer = c.respellFloat(buffer, text)
	case Date, DateTime, Timestamp:
		buffer = c.respellDate(buffer, text, zone)
	case Time:
		buffer = c.respellTime(buffer, text)
	case Binary, UUID:
		buffer = c.respellUUID(buffer, text)
	case Inet:
		if addr, err := netip.ParseAddr(string(text)); err == nil && addr.Zone() == "" {
			buffer = appendInet(buffer, addr.AsSlice())
		}
	default:
		if i := slices.IndexFunc(c.labels, func(label string) bool { return isASCIIFold(label, text) }); i >= 0 {
			buffer = append(buffer, c.labels[i]...)
		}
	}
	return buffer, len(buffer) > 0 && c.Accepts(buffer)
}

func isASCIIFold(label string, text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return b >= 0x80 }) && len(label) == len(text) && strings.EqualFold(label, string(text))
}

// Each of these appends nothing, or something that Accepts refuses, for text that is no spelling.

func (c *Column) respellInteger(dst, text []byte) []byte {
	switch word := string(text); {
	case (c.anyZeros || len(text) == c.zeroFill()) && isDigits(text):
		return c.AppendResult(dst, text)
	case !c.IsBoolean():
	case word == "true", word == "True", word == "TRUE":
		return append(dst, '1')
	case word == "false", word == "False", word == "FALSE":
		return append(dst, '0')
	}
	return dst
}

// number matches 9.5, 9.500, 0.95e1 and 1E+2. A leading zero makes it text, as for an integer.
var number = regexp.MustCompile(`^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([-+]?\d{1,3}))?$`)

func (c *Column) respellDecimal(dst, text []byte) []byte {
	parts := number.FindSubmatch(text)
	if parts == nil {
		return dst
	}
	exponent, _ := strconv.Atoi(string(parts[4]))
	all := string(parts[2]) + string(parts[3])
	digits := strings.TrimRight(all, "0")
	zeros := c.scale + exponent - len(parts[3]) + len(all) - len(digits) // that fill the scale
	switch digits = strings.TrimLeft(digits, "0"); {
	case digits == "":
	case zeros < 0:
		return dst
	default:
		dst, digits = append(dst, parts[1]...), digits+strings.Repeat("0", zeros)
	}
	digits = strings.Repeat("0", max(c.scale+1-len(digits), 0)) + digits
	return appendFraction(append(dst, digits[:len(digits)-c.scale]...), []byte(digits[len(digits)-c.scale:]), c.scale)
}

func (c *Column) respellFloat(dst, text []byte) []byte {
	f, err := strconv.ParseFloat(string(text), c.floatBits())
	if err != nil || math.IsNaN(f) || !number.Match(text) {
		return dst
	}
	return c.appendFloat(dst, f)
}

// appendFraction appends a point and exactly so many digits, or more if those are not zeros.
func appendFraction(dst, digits []byte, scale int) []byte {
	if digits = bytes.TrimRight(digits, "0"); scale > 0 || len(digits) > 0 {
		dst = append(append(dst, '.'), digits...)
	}
	return append(dst, "000000000000000000000000000000000000000"[:max(scale-len(digits), 0)]...)
}

// dateAndTime matches RFC 3339 and what Java, Python, Ruby and Go print: 12:00, 12:00:00.25Z, 12:00:00 +0000 UTC.
var dateAndTime = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?:(:\d\d)(?:\.(\d{1,9}))?)?(Z| UTC| ?([-+])([01]\d):?([0-5]\d)(?: UTC)?)?)?$`)

func (c *Column) respellDate(dst, text []byte, zone *Zone) []byte {
	if c.Kind == Date && hasShape(text, "00000000") {
		return append(dst, string(text[:4])+"-"+string(text[4:6])+"-"+string(text[6:])...)
	}
	parts := dateAndTime.FindSubmatch(text)
	if parts == nil {
		return dst
	}
	date, clock, fraction := string(parts[1]), string(parts[2])+string(parts[3]), parts[4]
	clock += "00:00:00"[len(clock):]
	if c.Kind == Date {
		if clock != "00:00:00" || bytes.ContainsAny(fraction, "123456789") {
			return dst
		}
		return append(dst, date...)
	}
	t, err := time.Parse(time.DateTime, date+" "+clock)
	if err != nil {
		return dst
	}
	offset, _ := time.ParseDuration(string(parts[6]) + string(parts[7]) + "h" + string(parts[8]) + "m") // 0 if there is none
	if t = t.Add(-offset); c.Kind == DateTime && len(parts[5]) > 0 {
		t = t.Add(time.Duration(zone.OffsetAt(t.Unix())) * time.Second)
	}
	return appendFraction(t.AppendFormat(dst, time.DateTime), fraction, c.scale)
}

var clockTime = regexp.MustCompile(`^(-?)(\d{1,3})(:\d\d)(?:(:\d\d)(?:\.(\d{1,9}))?)?$`)

func (c *Column) respellTime(dst, text []byte) []byte {
	parts := clockTime.FindSubmatch(text)
	if parts == nil {
		return dst
	}
	dst = append(dst, parts[1]...)
	if len(parts[2]) == 1 {
		dst = append(dst, '0')
	}
	dst = append(dst, string(parts[2])+string(parts[3])+string(parts[4])+":00"[len(parts[4]):]...)
	return appendFraction(dst, parts[5], c.scale)
}

func (c *Column) respellHex(dst, text []byte) []byte {
	groups := [][]byte{text}
	if len(text) == 36 && c.size == 16 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-' {
		groups = [][]byte{text[:8], text[9:13], text[14:18], text[19:23], text[24:]}
	}
	raw := dst
	for _, group := range groups {
		var err error
		if raw, err = hex.AppendDecode(raw, group); err != nil {
			return dst
		}
	}
	switch {
	case uint64(len(raw)) != c.size:
		return dst
	case c.Kind == UUID:
		s := hex.EncodeToString(raw)
		return append(dst, s[:8]+"-"+s[8:12]+"-"+s[12:16]+"-"+s[16:20]+"-"+s[20:]...)
	}
	return raw
}
