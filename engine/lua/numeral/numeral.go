// Package numeral converts between numbers and text as Lua 5.1 does with the C library.
package numeral

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// Precision is how many digits Lua shows of a number.
const Precision = 14

const spaces = " \t\n\v\f\r"

// longest bounds a number's text, since strconv copies all of one that it refuses.
const longest = 64 << 10

// Parse reads a decimal or hexadecimal number, with any space around it.
func Parse(text string) (float64, bool) {
	if n, ok := parsePlain(text); ok {
		return n, true
	}
	text, _, _ = strings.Cut(text, "\x00")
	text = strings.Trim(text, spaces)
	unsigned := strings.TrimLeft(text, "+-")
	switch {
	case len(text) > longest || strings.Contains(text, "_") || len(text)-len(unsigned) > 1:
		return 0, false
	case strings.EqualFold(unsigned, "nan") && text[0] == '-':
		return math.Copysign(math.NaN(), -1), true
	case strings.EqualFold(unsigned, "nan"):
		return math.NaN(), true
	case strings.ContainsAny(text, "xX") && !strings.ContainsAny(text, "pP"):
		text += "p0" // Go demands the exponent that C leaves optional
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil || errors.Is(err, strconv.ErrRange)
}

// parsePlain reads up to 15 digits with perhaps a point. They and the power of ten are exact, so
// their quotient is rounded correctly.
func parsePlain(text string) (float64, bool) {
	if len(text) == 0 || len(text) > 15 {
		return 0, false
	}
	n, point := 0, 0
	for i := range len(text) {
		switch digit := text[i] - '0'; {
		case digit <= 9:
			n = n*10 + int(digit)
		case text[i] == '.' && point == 0 && i > 0:
			point = i
		default:
			return 0, false
		}
	}
	if point == 0 {
		return float64(n), true
	}
	return float64(n) / math.Pow10(len(text)-point-1), true
}

// ParseInBase reads a whole number as strtoul does.
func ParseInBase(text string, base int) (float64, bool) {
	text, negative := strings.CutPrefix(strings.Trim(text, spaces), "-")
	if !negative {
		text = strings.TrimPrefix(text, "+")
	}
	if base == 16 && len(text) > 2 && strings.EqualFold(text[:2], "0x") {
		text = text[2:]
	}
	if len(text) > longest {
		return 0, false
	}
	n, err := strconv.ParseUint(text, base, 64)
	if negative && err == nil {
		n = -n
	}
	return float64(n), err == nil || errors.Is(err, strconv.ErrRange)
}

// Append appends n as %g shows it with so many digits.
func Append(dst []byte, n float64, precision int) []byte {
	switch {
	case precision == Precision && n != 0 && math.Abs(n) < 1e14 && n == float64(int64(n)):
		return strconv.AppendInt(dst, int64(n), 10)
	case precision == Precision && hasFewPlaces(n):
		return appendFewPlaces(dst, n)
	case IsFinite(n):
		return strconv.AppendFloat(dst, n, 'g', precision, 64)
	case math.Signbit(n):
		dst = append(dst, '-')
	}
	if math.IsNaN(n) {
		return append(dst, "nan"...)
	}
	return append(dst, "inf"...)
}

// A number with few places, such as a price, is a whole number of these parts.
const parts = 10_000

// hasFewPlaces reports whether n, which is not whole, is the nearest to a decimal with up to four places and Precision digits.
func hasFewPlaces(n float64) bool {
	n = math.Abs(n)
	return n > 0 && n < 1e10 && float64(int64(n*parts+0.5))/parts == n
}

func appendFewPlaces(dst []byte, n float64) []byte {
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	count := int64(n*parts + 0.5)
	dst = append(strconv.AppendInt(dst, count/parts, 10), '.')
	for count %= parts; count > 0; count = count * 10 % parts {
		dst = append(dst, '0'+byte(count*10/parts))
	}
	return dst
}

// Format returns n as tostring does.
func Format(n float64) string {
	var scratch [24]byte
	return string(Append(scratch[:0], n, Precision))
}

func IsFinite(n float64) bool { return n-n == 0 }

// Truncate casts as C does on x86-64, where all that is out of range becomes the least integer.
func Truncate(n float64) int64 {
	if math.Abs(n) < 1<<63 {
		return int64(n)
	}
	return math.MinInt64
}

// TruncateUnsigned is Truncate for a cast to an unsigned integer, in which negative numbers wrap.
func TruncateUnsigned(n float64) uint64 {
	if n >= 1<<63 {
		return uint64(Truncate(n-1<<63)) ^ 1<<63
	}
	return uint64(Truncate(n))
}
