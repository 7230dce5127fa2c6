package cmd

import (
	"bytes"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

const (
	errOverflow  resp.Error = "ERR increment or decrement would overflow"
	errNotFinite resp.Error = "ERR increment would produce NaN or Infinity"
)

func AddInts(a, b int64) (int64, error) {
	sum := a + b
	if (sum > a) != (b > 0) {
		return 0, errOverflow
	}
	return sum, nil
}

// Redis adds floats in the x87's 80-bit format, whose rounding shows in the digits it stores.
const (
	longDoubleBits      = 64
	longDoubleMaxExp    = 16384
	longDoubleMinExp    = -16444
	longDoubleMaxChars  = 5 << 10
	longDoublePowerBits = 16
)

// ParseLongDouble accepts what C's strtold does, except NaN, surrounding space and values out of range.
func ParseLongDouble(text []byte) (*big.Float, bool) {
	if len(text) >= longDoubleMaxChars || bytes.IndexByte(text, '_') >= 0 {
		return nil, false
	}
	f := new(big.Float).SetPrec(longDoubleBits)
	if n, ok := resp.ParseInt(text); ok {
		return f.SetInt64(n), true
	}
	if digits, scale, ok := parseShortDecimal(text); ok { // both are exact, so the quotient is rounded once
		return f.Quo(f.SetInt64(digits), new(big.Float).SetInt64(scale)), true
	}
	if bytes.ContainsAny(text, "iI") {
		infinity, ok := resp.ParseFloat(text)
		return f.SetFloat64(infinity), ok
	}
	base, marks := 10, "eE"
	if bytes.ContainsAny(text, "xX") {
		base, marks = 0, "pP" // base 0 reads the 0x
	} else if bytes.ContainsAny(text, "pP") {
		return nil, false
	}
	if mark := bytes.IndexAny(text, marks); mark >= 0 {
		// A power this large is slow to work out, and in range only as a factor of zero.
		if power, ok := new(big.Int).SetString(string(text[mark+1:]), 10); !ok || power.BitLen() > longDoublePowerBits {
			_, _, err := f.Parse(string(text[:mark]), base)
			return f, ok && err == nil && f.Sign() == 0
		}
	}
	if _, _, err := f.Parse(string(text), base); err != nil {
		return nil, false
	}
	exponent := f.MantExp(nil)
	return f, longDoubleMinExp <= exponent && exponent <= longDoubleMaxExp
}

// parseShortDecimal reads the usual fraction, as digits to be divided by scale. It declines zero, which has a sign.
func parseShortDecimal(text []byte) (digits, scale int64, ok bool) {
	const longest = 19 // with the point
	unsigned, negative := bytes.CutPrefix(text, []byte("-"))
	if len(unsigned) > longest {
		return 0, 0, false
	}
	for _, c := range unsigned {
		switch {
		case '0' <= c && c <= '9':
			digits, scale = 10*digits+int64(c-'0'), 10*scale
		case c == '.' && scale == 0:
			scale = 1
		default:
			return 0, 0, false
		}
	}
	if negative {
		digits = -digits
	}
	return digits, scale, scale != 0 && digits != 0
}

// AddLongDoubles returns the sum as Redis stores it: 17 decimals, less trailing zeros.
func AddLongDoubles(a, b *big.Float) ([]byte, error) {
	if a.IsInf() || b.IsInf() {
		return nil, errNotFinite
	}
	sum := new(big.Float).SetPrec(longDoubleBits).Add(a, b)
	if sum.MantExp(nil) > longDoubleMaxExp {
		return nil, errNotFinite
	}
	text := bytes.TrimSuffix(bytes.TrimRight(spellLongDouble(sum), "0"), []byte("."))
	if string(text) == "-0" {
		return text[1:], nil
	}
	return text, nil
}

// spellLongDouble gives 17 decimals, and overwrites f. A number of usual size needs only one multiplication for them.
func spellLongDouble(f *big.Float) []byte {
	const one = 100_000_000_000_000_000
	wholeBits := f.MantExp(nil)
	if wholeBits < 0 || wholeBits >= longDoubleBits {
		return f.Append(nil, 'f', 17)
	}
	text := make([]byte, 0, 40)
	if f.Signbit() {
		text = append(text, '-')
	}
	mantissa, _ := f.SetMantExp(f.Abs(f), longDoubleBits-wholeBits).Uint64()
	decimals, rest := bits.Mul64(mantissa<<wholeBits, one)
	if rest > 1<<63 || rest == 1<<63 && decimals%2 == 1 {
		decimals++
	}
	text = strconv.AppendUint(text, mantissa>>(longDoubleBits-wholeBits)+decimals/one, 10)
	point := len(text)
	text = strconv.AppendUint(text, one+decimals%one, 10)
	text[point] = '.'
	return text
}
