package schema

import (
	"math"
	"strconv"
	"strings"

	"github.com/tiercel-cache/tiercel/policy"
)

// Outline implements policy.Spelling. It is never certain of what takes a calendar, a character set or arithmetic to judge.
func (c *Column) Outline() policy.Outline {
	const ascii, date = "^[%z\x01-\x7f]*$", "^%d%d%d%d%-%d%d%-%d%d"
	switch c.Kind {
	case Integer, Bit:
		return c.outlineInteger()
	case Year:
		return policy.Outline{Min: "0", Max: "2155", Certain: "^2%d%d%d$"}
	case Decimal:
		return policy.Outline{Shape: "^%-?%d+%.?%d*$"}
	case Float, Double:
		return policy.Outline{Shape: "^%-?%d[%d.e+-]*$"}
	case Date:
		return policy.Outline{Shape: date + "$"}
	case DateTime, Timestamp:
		return policy.Outline{Shape: date + " %d%d:%d%d:[%d.]+$"}
	case Time:
		return policy.Outline{Shape: "^%-?%d+:%d%d:[%d.]+$"}
	case UUID:
		shape := "^" + strings.NewReplacer("x", "[%da-f]", "-", "%-").Replace("xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx") + "$"
		return policy.Outline{Shape: shape, Certain: policy.AnyText}
	case Inet:
		return policy.Outline{Shape: "^[%da-f]*[.:][%da-f]*[.:][%da-f.:]*$"}
	case Text, Binary:
		o := policy.Outline{MaxChars: c.size, Certain: ascii}
		switch {
		case c.size == 0:
			o.Certain = ""
		case c.padded && c.Kind == Text:
			o.Certain = strings.TrimSuffix(ascii, "$") + "[!-~]$"
		case c.padded:
			o.MinBytes = c.size
		}
		return o
	case Enum:
		if c.labels == nil {
			return policy.Outline{Certain: ascii}
		}
		return policy.Outline{Labels: c.labels, Certain: policy.AnyText}
	default:
		return policy.Outline{}
	}
}

func (c *Column) outlineInteger() policy.Outline {
	width := 8 * c.size
	if c.Kind == Bit {
		width = uint64(c.precision)
	}
	o, largest := policy.Outline{Min: "0", Certain: policy.AnyText}, uint64(math.MaxUint64)>>(64-width)
	if c.Kind == Integer && !c.unsigned {
		largest /= 2
		o.Min = "-" + strconv.FormatUint(largest+1, 10)
	}
	o.Max = strconv.FormatUint(largest, 10)
	return o
}
