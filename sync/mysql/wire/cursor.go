// Package wire handles the parts of MySQL's protocol that are not left to go-mysql: event fields and the login.
package wire

// Cursor reads an event's fields. Past the end it returns zeros and sets
// Short, so that a caller checks once.
type Cursor struct {
	Rest  []byte
	Short bool
}

func (c *Cursor) Bytes(n uint64) []byte {
	if n > uint64(len(c.Rest)) {
		c.Rest, c.Short = nil, true
		return nil
	}
	field := c.Rest[:n:n]
	c.Rest = c.Rest[n:]
	return field
}

// Uint reads a little-endian number.
func (c *Cursor) Uint(size uint64) (v uint64) {
	for i, b := range c.Bytes(size) {
		v |= uint64(b) << (8 * i)
	}
	return v
}

// Packed reads a length-encoded number.
func (c *Cursor) Packed() uint64 {
	switch first := c.Uint(1); first {
	case 0xfc:
		return c.Uint(2)
	case 0xfd:
		return c.Uint(3)
	case 0xfe:
		return c.Uint(8)
	default:
		return first
	}
}

// Bitmap holds a bit for each column, lowest first.
type Bitmap []byte

func (c *Cursor) Bitmap(bits uint64) Bitmap { return c.Bytes(bits/8 + (bits%8+7)/8) }

func (b Bitmap) Has(i int) bool { return b[i/8]&(1<<(i%8)) != 0 }
