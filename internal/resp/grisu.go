package resp

import (
	"math"
	"math/big"
	"math/bits"
)

// Redis prints doubles by Loitsch's Grisu2, which for about one in a thousand gives other digits
// than strconv does. Both read back as the same number, but clients that compare text would notice.

// A binaryFloat is mantissa * 2^exponent.
type binaryFloat struct {
	mantissa uint64
	exponent int
}

const leastPower, powerStep = -348, 8

var powersOfTen = func() (powers [87]binaryFloat) {
	for i := range powers {
		n := int64(leastPower + i*powerStep)
		exact := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(max(n, -n)), nil))
		if n < 0 {
			exact.Inv(exact)
		}
		rounded := new(big.Float).SetPrec(64).SetRat(exact)
		powers[i].exponent = rounded.MantExp(rounded) - 64
		powers[i].mantissa, _ = rounded.SetMantExp(rounded, 64).Uint64()
	}
	return powers
}()

func roundedProduct(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high + low>>63
}

// grisu appends the digits of a positive, finite number, and returns the power of ten of the last.
func grisu(digits []byte, f float64) (_ []byte, lastPlace int) {
	const hiddenBit = 1 << 52
	mantissa, exponent := math.Float64bits(f)%hiddenBit, int(math.Float64bits(f)>>52)
	if exponent > 0 {
		mantissa |= hiddenBit
	}
	// Every number within half a unit of the last bit reads back as f.
	shift := bits.LeadingZeros64(mantissa)
	mantissa, exponent = mantissa<<shift, max(exponent, 1)-1075-shift
	above := uint64(1) << (shift - 1)
	below := above
	if mantissa == hiddenBit<<shift {
		below /= 2
	}

	// Scale by a power of ten that leaves from 32 to 60 bits after the point.
	i := (int(float64(-exponent-len(powersOfTen))*(math.Ln2/math.Ln10)) - leastPower) / powerStep
	for -(exponent + powersOfTen[i].exponent + 64) > 60 {
		i++
	}
	for -(exponent + powersOfTen[i].exponent + 64) < 32 {
		i--
	}
	power := powersOfTen[i]
	top := roundedProduct(mantissa+above, power.mantissa) - 1
	width := top - (roundedProduct(mantissa-below, power.mantissa) + 1)
	digits, place := cutDigits(digits, top, width, top-roundedProduct(mantissa, power.mantissa), -(exponent + power.exponent + 64))
	return digits, place - (leastPower + i*powerStep)
}

// cutDigits appends the digits of top, a fixed-point number, until what is left of it is within
// width. It then lowers the last digit towards the true value, which lies excess below top.
func cutDigits(digits []byte, top, width, excess uint64, pointBits int) (_ []byte, place int) {
	rest, unit := top, uint64(1)<<pointBits
	for ; top/10 >= unit; unit *= 10 {
		place++
	}
	for {
		digits, rest = append(digits, '0'+byte(rest/unit)), rest%unit
		if rest < width || rest == width && place >= 0 {
			break
		}
		place--
		if place >= 0 {
			unit /= 10
		} else {
			rest, width, excess = rest*10, width*10, excess*10
		}
	}
	for rest < excess && width-rest >= unit && (rest+unit < excess || excess-rest > rest+unit-excess) {
		digits[len(digits)-1]--
		rest += unit
	}
	return digits, place
}
