package binlog

// cursor reads an event's fields. Past the end it returns zeros and sets
// short, so that a caller checks once.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) bytes(n uint64) []byte {
	if n > uint64(len(c.rest)) {
		c.rest, c.short = nil, true
		return nil
	}
	field := c.rest[:n:n]
	c.rest = c.rest[n:]
	return field
}

// uint reads a little-endian number.
func (c *cursor) uint(size uint64) (v uint64) {
	for i, b := range c.bytes(size) {
		v |= uint64(b) << (8 * i)
	}
	return v
}

// packed reads a length-encoded number.
func (c *cursor) packed() uint64 {
	switch first := c.uint(1); first {
	case 0xfc:
		return c.uint(2)
	case 0xfd:
		return c.uint(3)
	case 0xfe:
		return c.uint(8)
	default:
		return first
	}
}

// bitmap holds a bit for each column, lowest first.
type bitmap []byte

func (c *cursor) bitmap(bits uint64) bitmap { return c.bytes(bits/8 + (bits%8+7)/8) }

func (b bitmap) has(i int) bool { return b[i/8]&(1<<(i%8)) != 0 }
