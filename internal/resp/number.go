package resp

import (
	"bytes"
	"math"
	"strconv"

	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// ParseInt accepts only the one spelling that an integer prints as: no plus sign, space or leading zero.
func ParseInt(text []byte) (int64, bool) {
	digits := text
	negative := len(text) > 1 && text[0] == '-'
	if negative {
		digits = text[1:]
	}
	if len(digits) == 0 || len(digits) > 19 || digits[0] == '0' && len(text) > 1 {
		return 0, false
	}
	var n uint64
	for _, digit := range digits {
		digit -= '0'
		if digit > 9 {
			return 0, false
		}
		n = n*10 + uint64(digit)
	}
	if negative {
		return -int64(n), n <= 1<<63
	}
	return int64(n), n <= math.MaxInt64
}

// ParseFloat accepts what C's strtod does, except NaN, surrounding space and values out of range.
func ParseFloat(text []byte) (float64, bool) {
	if n, ok := ParseInt(text); ok {
		return float64(n), true
	}
	if bytes.IndexByte(text, '_') >= 0 {
		return 0, false
	}
	number, exponentMarks := unsafex.String(text), "eE"
	if bytes.ContainsAny(text, "xX") {
		exponentMarks = "pP"
		if !bytes.ContainsAny(text, exponentMarks) {
			number += "p0" // Go demands the exponent that C leaves optional
		}
	}
	f, err := strconv.ParseFloat(number, 64)
	if err != nil || math.IsNaN(f) {
		return 0, false
	}
	if f == 0 {
		if end := bytes.IndexAny(text, exponentMarks); end >= 0 {
			text = text[:end]
		}
		return f, len(bytes.Trim(text, "+-0.xX")) == 0 // anything else has underflowed
	}
	return f, true
}

// AppendFloat appends a text that reads back as f, with the digits and the layout that Redis gives a score.
func AppendFloat(dst []byte, f float64) []byte {
	switch {
	case f == 0 && math.Signbit(f):
		return append(dst, "-0"...)
	case math.Abs(f) <= 1<<62 && f == float64(int64(f)):
		return strconv.AppendInt(dst, int64(f), 10)
	case math.IsInf(f, 1):
		return append(dst, "inf"...)
	case math.IsInf(f, -1):
		return append(dst, "-inf"...)
	case math.IsNaN(f):
		return append(dst, "nan"...)
	}
	if f < 0 {
		dst, f = append(dst, '-'), -f
	}
	var scratch [20]byte
	digits, lastPlace := grisu(scratch[:0], f)
	exponent := lastPlace + len(digits) - 1
	switch {
	case lastPlace >= 0 && lastPlace < 8:
		return append(append(dst, digits...), "0000000"[:lastPlace]...)
	case lastPlace >= 0 || lastPlace <= -7 && (exponent <= -4 || exponent >= 4):
		return appendScientific(dst, digits, exponent)
	case exponent < 0:
		return append(append(dst, "0.00000"[:1-exponent]...), digits...)
	}
	return append(append(append(dst, digits[:exponent+1]...), '.'), digits[exponent+1:]...)
}

func appendScientific(dst, digits []byte, exponent int) []byte {
	dst = append(dst, digits[0])
	if len(digits) > 1 {
		dst = append(append(dst, '.'), digits[1:]...)
	}
	dst = append(dst, 'e')
	if exponent >= 0 {
		dst = append(dst, '+')
	}
	return strconv.AppendInt(dst, int64(exponent), 10)
}

// Is reports whether arg is the given lower-case word in any letter case.
func Is(arg []byte, word string) bool {
	if len(arg) != len(word) {
		return false
	}
	for i, c := range arg {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		if c != word[i] {
			return false
		}
	}
	return true
}
