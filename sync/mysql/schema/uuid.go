package schema

import (
	"bytes"
	"fmt"
	"slices"
)

// A UUIDOrder is the second argument of MySQL's UUID_TO_BIN, where a placeholder passes through that.
type UUIDOrder uint8

// The orders.
const (
	NoUUID UUIDOrder = iota
	AsWritten
	Swapped // the high part of the time comes first
)

// FromUUID returns a copy of a 16-byte binary column for a placeholder that reaches it through UUID_TO_BIN, or else nil.
// Its canonical form is still the stored bytes.
func (c *Column) FromUUID(order UUIDOrder) *Column {
	if c == nil || c.Kind != Binary || c.size != 16 {
		return nil
	}
	converted := *c
	converted.uuidOrder, converted.padded = order, true // UUID_TO_BIN gives nothing shorter
	return &converted
}

// IsFromUUID reports whether FromUUID made the column.
func (c *Column) IsFromUUID() bool { return c.uuidOrder != NoUUID }

// UUIDText does what BIN_TO_UUID does. It returns a value of another length as it is.
func (c *Column) UUIDText(raw []byte) []byte {
	if len(raw) != 16 {
		return raw
	}
	if c.uuidOrder == Swapped {
		raw = slices.Concat(raw[4:8], raw[2:4], raw[:2], raw[8:])
	}
	return fmt.Appendf(nil, "%x-%x-%x-%x-%x", raw[:4], raw[4:6], raw[6:8], raw[8:10], raw[10:])
}

// respellUUID is respellHex, and for a placeholder of UUID_TO_BIN does what that does.
func (c *Column) respellUUID(dst, text []byte) []byte {
	if c.uuidOrder != NoUUID && len(text) == 38 && bytes.HasPrefix(text, []byte("{")) && bytes.HasSuffix(text, []byte("}")) {
		text = text[1:37]
	}
	raw := c.respellHex(dst, text)
	if c.uuidOrder == Swapped && len(raw) == 16 {
		copy(raw, slices.Concat(raw[6:8], raw[4:6], raw[:4]))
	}
	return raw
}

// InQuery is Placeholder for the place where a policy's query has the placeholder.
func (c *Column) InQuery() string {
	switch c.uuidOrder {
	case AsWritten:
		return "BIN_TO_UUID(?)"
	case Swapped:
		return "BIN_TO_UUID(?, 1)"
	default:
		return c.Placeholder()
	}
}
