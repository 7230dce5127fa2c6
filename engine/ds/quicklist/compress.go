package quicklist

import (
	"github.com/klauspost/compress/s2"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
)

func (d *Quicklist) isInner(i int) bool {
	ends := d.limits.PlainEnds
	return ends > 0 && ends <= i && i < len(d.chunks)-ends
}

// compressInner compresses the inner chunks from lo up to hi, and those that a new chunk at an end
// has made inner. One that is no longer inner stays compressed until it changes.
func (d *Quicklist) compressInner(lo, hi int) {
	ends := d.limits.PlainEnds
	if !d.isInner(ends) {
		return
	}
	last := len(d.chunks) - 1 - ends
	d.compress(&d.chunks[ends])
	d.compress(&d.chunks[last])
	for i := max(lo, ends); i < min(hi, last); i++ {
		d.compress(&d.chunks[i])
	}
}

func (d *Quicklist) compress(c *chunk) {
	if c.compressed > 0 || c.incompressible || c.size() >= arena.LongBlock { // a long one would be expanded on the heap at each read
		return
	}
	size, short := c.size(), s2.Encode(nil, d.stored(c))
	if len(short) > size-size/8 {
		c.incompressible = true
		d.trim(c)
		return
	}
	d.free(c.block)
	c.block, c.start, c.end, c.compressed = d.alloc(len(short)), 0, uint32(size), uint32(len(short))
	copy(d.stored(c), short)
}

func (d *Quicklist) decompress(c *chunk) {
	old, short := c.block, d.stored(c)
	c.block, c.compressed = d.alloc(c.size()), 0
	expand(d.stored(c), short)
	d.free(old)
}

// expand fills dst, or else a new run.
func expand(dst Run, short []byte) Run {
	run, err := s2.Decode(dst, short)
	if err != nil {
		panic("quicklist: a compressed chunk is damaged: " + err.Error())
	}
	return run
}
