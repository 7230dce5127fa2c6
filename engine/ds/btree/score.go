package btree

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// ScoreSize is the length of a member's value in the table, and the most that AppendScore appends.
const ScoreSize = 8

// A shorter score is a whole number of one of these units. From the lowest bit on, it has two bits
// for the unit, one for the sign, and the magnitude.
var unitsInOne = [4]float64{1, 10, 100, 1000}

// AppendScore appends a score, in few bytes if it has few digits. It does not keep the sign of zero.
func AppendScore(dst []byte, score float64) []byte {
	for unit, scale := range &unitsInOne {
		if units := math.RoundToEven(score * scale); math.Abs(units) < 1<<53 && units/scale == score {
			n := int64(units)
			short := uint64(n<<1^n>>63)<<2 | uint64(unit)
			return binary.LittleEndian.AppendUint64(dst, short)[:len(dst)+(bits.Len64(short)+7)/8]
		}
	}
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(score))
}

// Score reads what AppendScore wrote, or a member's value in the table.
func Score(value []byte) float64 {
	var short uint64
	switch {
	case len(value) == ScoreSize:
		return math.Float64frombits(binary.BigEndian.Uint64(value))
	case cap(value) >= 8:
		short = binary.LittleEndian.Uint64(value[:8]) & (1<<(8*len(value)&63) - 1)
	default:
		for i, b := range value {
			short |= uint64(b) << (8 * i & 63)
		}
	}
	units := float64(int64(short>>3) ^ -int64(short>>2&1))
	if short&3 == 0 {
		return units
	}
	return units / unitsInOne[short&3]
}

func putScore(value []byte, score float64) {
	binary.BigEndian.PutUint64(value, math.Float64bits(score))
}
