package quicklist

import "github.com/tiercel-cache/tiercel/engine/ds/arena"

// Limits shape a quicklist's chunks. They may change between calls, and apply to a chunk when it next does.
type Limits struct {
	// Size is the most elements in a chunk, which then has 8 KB at most. From -1 to -5 it means any
	// number in 4 to 64 KB. It bounds what one change moves. A longer element has a chunk to itself.
	Size int
	// PlainEnds is how many chunks at each end are left uncompressed; 0 is all.
	PlainEnds int
}

func (l *Limits) bytes() int {
	if l.Size >= 0 {
		return 8 << 10
	}
	return 2 << 10 << min(-l.Size, 5)
}

// Allow reports whether a run may have so many bytes and elements.
func (l *Limits) Allow(bytes, count int) bool {
	return bytes <= l.bytes() && (l.Size < 0 || count <= max(l.Size, 1))
}

// A chunk is a run in a block, which may have room on both sides.
type chunk struct {
	block      arena.Ref
	start, end uint32
	// compressed is the length of what the block holds in place of the run, or 0.
	compressed uint32
	// incompressible is set once compressing the run, as it is now, has been tried in vain.
	incompressible bool

	count int
	// position is the index of the first element, plus an amount that is the same for all chunks.
	// So a change at either end of the quicklist renumbers only the chunk there.
	position int
}

const chunkHeaderBytes = 40

func (c *chunk) size() int { return int(c.end - c.start) }

// stored is what a chunk's block holds.
func (d *Quicklist) stored(c *chunk) []byte {
	if c.compressed > 0 {
		return d.arena.Bytes(c.block)[:c.compressed]
	}
	return d.arena.Bytes(c.block)[c.start:c.end:c.end]
}

// run returns a chunk's elements, to be read.
func (d *Quicklist) run(c *chunk) Run {
	if c.compressed > 0 {
		return expand(nil, d.stored(c))
	}
	return d.stored(c)
}

// edit returns a chunk's elements in place. The caller compresses it again.
func (d *Quicklist) edit(c *chunk) Run {
	d.frozen.WillChange(c.block)
	c.incompressible = false
	if c.compressed > 0 {
		d.decompress(c)
	}
	return d.stored(c)
}

func (d *Quicklist) alloc(size int) arena.Ref {
	block := d.arena.Alloc(size)
	d.blockBytes += d.arena.Size(block)
	return block
}

func (d *Quicklist) free(block arena.Ref) {
	d.frozen.WillChange(block)
	d.blockBytes -= d.arena.Size(block)
	d.arena.Free(block)
}

// splice replaces cut bytes of a chunk's run, from at on, with a gap that it returns to be filled.
func (d *Quicklist) splice(c *chunk, at, cut, gap int) Run {
	run := d.edit(c)
	room, most, growth := d.arena.Size(c.block), d.limits.bytes(), gap-cut
	size, block := len(run)+growth, d.arena.Bytes(c.block)
	wasteful := size < room/4 || room > most && size < room/2
	if len(run) >= arena.LongBlock && !wasteful {
		d.arena.WillWrite(c.block, run)
	}
	switch start, tail := int(c.start), run[at+cut:]; {
	case growth == 0:
	case !wasteful && at < len(tail) && growth <= start:
		copy(block[start-growth:], run[:at])
		c.start = uint32(start - growth)
	case !wasteful && start+size <= room:
		copy(block[start+at+gap:], tail)
		c.end = uint32(start + size)
	default:
		d.move(c, max(size, min(2*size, most)), run[:at], gap, tail)
	}
	return d.run(c)[at : at+gap]
}

// move gives a chunk a new block, with the spare room at the side where the gap is.
func (d *Quicklist) move(c *chunk, room int, head Run, gap int, tail Run) {
	old, size := c.block, len(head)+gap+len(tail)
	c.block, c.start = d.alloc(room), 0
	if len(head) == 0 {
		c.start = uint32(room - size)
	}
	c.end = c.start + uint32(size)
	run := d.run(c)
	copy(run, head)
	copy(run[size-len(tail):], tail)
	d.free(old)
}

// trim gives a chunk's spare room back, if there is enough to matter.
func (d *Quicklist) trim(c *chunk) {
	if size := c.size(); d.arena.Size(c.block) > size+size/8 {
		d.move(c, size, d.run(c), 0, nil)
	}
}

// open adds a chunk at i and returns its run, to be filled. The caller renumbers it.
func (d *Quicklist) open(i, size, count int) Run {
	d.resize(i, 0, 1)
	d.chunks[i] = chunk{block: d.alloc(size), end: uint32(size), count: count}
	return d.run(&d.chunks[i])
}

// resize replaces cut chunks, from at on, with a gap, by moving the shorter side.
func (d *Quicklist) resize(at, cut, gap int) {
	head, tail, growth := d.chunks[:at], d.chunks[at+cut:], gap-cut
	length := len(d.chunks) + growth
	if len(head) < len(tail) {
		d.lead -= growth
	}
	if d.lead < 0 || d.lead+length > len(d.room) || length < len(d.room)/8 {
		d.lead = length/2 + 1
		d.room = make([]chunk, length+2*d.lead)
	}
	d.chunks = d.room[d.lead : d.lead+length]
	// The side that stays is copied onto itself, which costs nothing.
	copy(d.chunks, head)
	copy(d.chunks[at+gap:], tail)
}

// tidy follows a change to the chunks from lo up to hi: it drops empty ones and joins small neighbours.
func (d *Quicklist) tidy(lo, hi int) {
	lo, hi = max(lo-1, 0), min(hi+1, len(d.chunks))
	kept := lo
	for _, c := range d.chunks[lo:hi] {
		switch {
		case c.count == 0:
			d.free(c.block)
		case kept > lo && d.limits.Allow(2*(d.chunks[kept-1].size()+c.size()), 2*(d.chunks[kept-1].count+c.count)):
			previous := &d.chunks[kept-1]
			copy(d.splice(previous, previous.size(), 0, c.size()), d.run(&c))
			previous.count += c.count
			d.free(c.block)
		default:
			d.chunks[kept] = c
			kept++
		}
	}
	if kept < hi {
		d.resize(kept, hi-kept, 0)
	}
	d.settle(lo, kept)
}

// settle ends a change to the chunks from lo up to hi.
func (d *Quicklist) settle(lo, hi int) {
	d.renumber(lo, hi)
	d.compressInner(lo, hi)
}

// renumber follows a change to the counts from lo up to hi. It keeps the positions of the longer side.
func (d *Quicklist) renumber(lo, hi int) {
	chunks := d.chunks
	if lo < len(chunks)-hi {
		for i := hi - 1; i >= 0; i-- {
			chunks[i].position = chunks[i+1].position - chunks[i].count
		}
		return
	}
	for i := max(lo, 1); i < len(chunks); i++ {
		chunks[i].position = chunks[i-1].position + chunks[i-1].count
	}
}
