package resp

import (
	"bytes"
	"math"
	"strconv"

	"github.com/tiercel-cache/tiercel/internal/view"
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
		if digit -= '0'; digit > 9 {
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
	number, exponentMarks := view.String(text), "eE"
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

// AppendFloat appends the shortest text that reads back as f, laid out as Redis prints a score.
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
	var scratch [32]byte
	scientific := strconv.AppendFloat(scratch[:0], f, 'e', -1, 64)
	mark := bytes.IndexByte(scientific, 'e')
	exponent, _ := strconv.Atoi(view.String(scientific[mark+1:]))
	decimals := max(0, len(bytes.TrimPrefix(scientific[:mark], []byte("-")))-2)
	lastPlace := exponent - decimals
	if lastPlace >= 0 && lastPlace < 8 || lastPlace < 0 && (lastPlace > -7 || exponent > -4 && exponent < 4) {
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	dst = append(dst, scientific[:mark+2]...)
	return strconv.AppendInt(dst, int64(max(exponent, -exponent)), 10)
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
