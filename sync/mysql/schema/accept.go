package schema

import (
	"bytes"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Accepts reports whether text is the canonical form of a value that the column can
// hold. It does not allocate for integers and text. Dates must be on the
// calendar, since MySQL refuses to compare with others.
func (c *Column) Accepts(text []byte) bool {
	switch c.Kind {
	case Integer, Year, Bit:
		magnitude, negative, ok := parseInteger(text)
		return ok && c.holdsInteger(magnitude, negative)
	case Decimal:
		return c.acceptsDecimal(text)
	case Float, Double:
		if len(text) > 32 {
			return false
		}
		f, err := strconv.ParseFloat(string(text), c.floatBits())
		return err == nil && !math.IsNaN(f) && !math.IsInf(f, 0) && bytes.Equal(c.appendFloat(nil, f), text)
	case Date:
		return acceptsDate(text, "0000-00-00", time.DateOnly)
	case DateTime, Timestamp:
		whole, ok := cutFraction(text, c.scale)
		return ok && acceptsDate(whole, "0000-00-00 00:00:00", time.DateTime)
	case Time:
		return c.acceptsTime(text)
	case Text:
		return utf8.Valid(text) && uint64(utf8.RuneCount(text)) <= c.size && c.charset.holds(text) &&
			(!c.padded || !bytes.HasSuffix(text, []byte(" ")))
	case Binary:
		return uint64(len(text)) == c.size || !c.padded && uint64(len(text)) < c.size
	case Enum, Set:
		return c.acceptsLabels(text)
	case UUID:
		return hasShape(text, "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx")
	case Inet:
		addr, err := netip.ParseAddr(string(text))
		return err == nil && uint64(addr.BitLen()) == 8*c.size && bytes.Equal(appendInet(nil, addr.AsSlice()), text)
	default:
		return false
	}
}

// WouldAcceptIfWider is Accepts for a column of the same kind with more digits, characters or labels.
func (c *Column) WouldAcceptIfWider(text []byte) bool {
	switch c.Kind {
	case Integer, Bit:
		_, _, ok := parseInteger(text)
		return ok
	case Decimal:
		magnitude, _ := cutSign(text)
		whole, fraction, found := bytes.Cut(magnitude, []byte("."))
		return isDigits(whole) && (whole[0] != '0' || len(whole) == 1) && (!found || isDigits(fraction))
	case Text, Enum, Set:
		return utf8.Valid(text)
	case Binary:
		return true
	default:
		return c.Accepts(text)
	}
}

// MayContain is false only for a byte that is in no text that WouldAcceptIfWider.
func (c *Column) MayContain(b byte) bool {
	var besideDigits string
	switch c.Kind {
	case Integer, Year, Bit, Date:
		besideDigits = "-"
	case Decimal, Float, Double:
		besideDigits = "-+.e"
	case DateTime, Timestamp, Time:
		besideDigits = "- :."
	case UUID:
		besideDigits = "abcdef-"
	case Inet:
		besideDigits = "abcdef:."
	default:
		return true
	}
	return b-'0' <= 9 || strings.IndexByte(besideDigits, b) >= 0
}

// parseInteger reads only the shortest form of a number.
func parseInteger(text []byte) (magnitude uint64, negative, ok bool) {
	if len(text) > 0 && text[0] == '-' {
		text, negative = text[1:], true
	}
	if len(text) == 0 || text[0] == '0' && (negative || len(text) > 1) {
		return 0, false, false
	}
	for _, b := range text {
		digit := uint64(b - '0')
		if digit > 9 || magnitude > math.MaxUint64/10 || magnitude*10 > math.MaxUint64-digit {
			return 0, false, false
		}
		magnitude = magnitude*10 + digit
	}
	return magnitude, negative, true
}

func (c *Column) holdsInteger(magnitude uint64, negative bool) bool {
	switch {
	case c.Kind == Year:
		return !negative && (magnitude == 0 || magnitude >= 1901 && magnitude <= 2155)
	case c.Kind == Bit:
		return !negative && magnitude>>c.precision == 0
	case c.unsigned:
		return !negative && magnitude>>(8*c.size) == 0
	case negative:
		magnitude--
	}
	return magnitude>>(8*c.size-1) == 0
}

// hasShape matches text with a shape in which 0 is any digit and x any lower-case hex digit.
func hasShape(text []byte, shape string) bool {
	if len(text) != len(shape) {
		return false
	}
	for i, b := range text {
		digit := b-'0' <= 9
		if want := shape[i]; want == 'x' {
			if !digit && b-'a' > 5 {
				return false
			}
		} else if b != want && (want != '0' || !digit) {
			return false
		}
	}
	return true
}

func isDigits(text []byte) bool {
	return len(text) > 0 && !slices.ContainsFunc(text, func(b byte) bool { return b-'0' > 9 })
}

// cutFraction removes a point and exactly so many digits from the end of text.
func cutFraction(text []byte, digits int) (whole []byte, ok bool) {
	whole, fraction, found := bytes.Cut(text, []byte("."))
	if digits == 0 {
		return whole, !found
	}
	return whole, len(fraction) == digits && isDigits(fraction)
}

// cutSign removes a minus sign, which zero must not have.
func cutSign(text []byte) (magnitude []byte, ok bool) {
	magnitude, negative := bytes.CutPrefix(text, []byte("-"))
	return magnitude, !negative || bytes.ContainsAny(magnitude, "123456789")
}

func (c *Column) acceptsDecimal(text []byte) bool {
	magnitude, signOK := cutSign(text)
	whole, ok := cutFraction(magnitude, c.scale)
	if !signOK || !ok || !isDigits(whole) || c.unsigned && text[0] == '-' {
		return false
	}
	if whole[0] == '0' {
		return len(whole) == 1
	}
	return len(whole) <= c.precision-c.scale
}

func acceptsDate(text []byte, shape, layout string) bool {
	if !hasShape(text, shape) {
		return false
	}
	t, err := time.Parse(layout, string(text))
	return err == nil && t.Year() > 0
}

func (c *Column) acceptsTime(text []byte) bool {
	magnitude, signOK := cutSign(text)
	whole, ok := cutFraction(magnitude, c.scale)
	n := len(whole)
	return signOK && ok &&
		(hasShape(whole, "00:00:00") || hasShape(whole, "000:00:00") && whole[0] != '0' && string(whole[:3]) <= "838") &&
		whole[n-5] < '6' && whole[n-2] < '6'
}

func (c *Column) acceptsLabels(text []byte) bool {
	switch {
	case c.labels == nil:
		return utf8.Valid(text) && (c.charset == nil || c.charset.holds(text))
	case c.Kind == Enum:
		return slices.Contains(c.labels, string(text))
	case len(text) == 0:
		return true
	}
	rest := c.labels
	for label := range bytes.SplitSeq(text, []byte(",")) {
		i := slices.Index(rest, string(label))
		if i < 0 {
			return false
		}
		rest = rest[i+1:]
	}
	return true
}
