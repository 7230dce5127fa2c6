package quicklist

import (
	"math/bits"
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/ds/listpack"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Item is an element as a run keeps it: a number if it spells one that is not negative, and else text.
type Item struct {
	Text   []byte
	Number int64 // negative for text
}

func ItemOf(element []byte) Item {
	if len(element) > 0 && element[0]-'0' <= 9 {
		if n, ok := resp.ParseInt(element); ok {
			return Item{Number: n}
		}
	}
	return Item{element, -1}
}

// IsNumber reports which of the fields counts.
func (i Item) IsNumber() bool { return i.Number >= 0 }

// Spell returns the element. A number's digits are appended to scratch, which must be empty.
func (i Item) Spell(scratch []byte) []byte {
	if i.IsNumber() {
		return strconv.AppendInt(scratch, i.Number, 10)
	}
	return i.Text
}

// Is reports whether the two stand for the same element.
func (i Item) Is(other Item) bool {
	return i.Number == other.Number && listpack.Equal(i.Text, other.Text)
}

// Size is how many bytes the item takes in a Run.
func (i Item) Size() int {
	switch length := len(i.Text); {
	case i.IsNumber():
		return 2 + int(numberSizes[i.sizeCode()])
	case length < numberMark:
		return 2 + length
	default:
		return 2*((bits.Len(uint(length|0x80))+6)/7) + length
	}
}

func (i Item) sizeCode() byte { return byte(min(7, (bits.Len64(uint64(i.Number)>>4)+7)/8)) }
