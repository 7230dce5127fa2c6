// Package quicklist keeps a long list of byte strings in chunks of an arena. Work at either end takes
// constant time, and an index is found by binary search. A short list needs only one Run.
// It knows nothing of keys or commands, and is not safe for concurrent use.
package quicklist

import (
	"slices"
	"sort"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/internal/bulk"
)

// Quicklist is a list of byte strings. Elements that it returns lie in place, and are valid until it
// next changes; elements given to it must lie elsewhere. Indexes must be within its length.
type Quicklist struct {
	arena  *arena.Arena
	limits *Limits
	// chunks is a window, from lead on, into room, so that it can grow both ways. None is empty.
	chunks, room []chunk
	lead         int

	count, blockBytes int
	frozen            *arena.Frozen // nil unless Freeze is under way
}

// New returns a quicklist with a copy of a run of count elements.
func New(a *arena.Arena, limits *Limits, run Run, count int) *Quicklist {
	d := &Quicklist{arena: a, limits: limits, count: count}
	if count > 0 {
		copy(d.open(0, len(run), count), run)
	}
	return d
}

func (d *Quicklist) Len() int { return d.count }

func (d *Quicklist) Bytes() int { return d.blockBytes + len(d.room)*chunkHeaderBytes }

// Short returns all elements as one run, if they lie in one chunk that is half empty.
func (d *Quicklist) Short() (run Run, ok bool) {
	if len(d.chunks) != 1 || !d.limits.Allow(2*d.chunks[0].size(), 2*d.count) {
		return nil, false
	}
	return d.run(&d.chunks[0]), true
}

// locate returns the chunk that holds an index, and the index within it. Len is in the last chunk.
func (d *Quicklist) locate(index int) (i, within int) {
	position := d.chunks[0].position + index
	switch last := len(d.chunks) - 1; {
	case index < d.chunks[0].count:
	case position >= d.chunks[last].position:
		i = last
	default:
		i = sort.Search(last, func(i int) bool { return d.chunks[i+1].position > position })
	}
	return i, position - d.chunks[i].position
}

// Walk shows the elements from one index up to another to visit, from the last if backward,
// for as long as it returns true.
func (d *Quicklist) Walk(from, to int, backward bool, visit func(Item) bool) {
	if from == to {
		return
	}
	first, skipped := d.locate(from)
	last, within := d.locate(to - 1)
	for n := range last - first + 1 {
		i := first + n
		if backward {
			i = last - n
		}
		c := &d.chunks[i]
		from, to = 0, c.count
		if i == first {
			from = skipped
		}
		if i == last {
			to = within + 1
		}
		run := d.run(c)
		if start, end := run.Span(from, to, c.count); !run[start:end].Walk(backward, visit) {
			return
		}
	}
}

// Insert puts an element before the one at an index, or at the end if that is Len.
func (d *Quicklist) Insert(index int, element Item) {
	size := element.Size()
	d.count++
	if d.count == 1 {
		d.arena.Copy(d.open(0, size, 1).putFrame(element), element.Text)
		return
	}
	i, within := d.locate(index)
	c := &d.chunks[i]
	offset := d.edit(c).Seek(within, c.count)
	if d.limits.Allow(c.size()+size, c.count+1) {
		d.splice(c, offset, 0, size).Put(element)
		c.count++
		d.settle(i, i+1)
		return
	}
	if rest := d.run(c)[offset:]; offset > 0 && len(rest) > 0 {
		copy(d.open(i+1, len(rest), c.count-within), rest)
		c = &d.chunks[i]
		c.end, c.count = c.start+uint32(offset), within
	}
	d.trim(c) // it is unlikely to grow again
	d.arena.Copy(d.open(i+min(offset, 1), size, 1).putFrame(element), element.Text)
	d.tidy(i, i+3)
}

// Set replaces the element at an index.
func (d *Quicklist) Set(index int, element Item) {
	i, within := d.locate(index)
	c := &d.chunks[i]
	start, end := d.edit(c).Span(within, within+1, c.count)
	if size := element.Size(); c.count == 1 || d.limits.Allow(c.size()-(end-start)+size, c.count) {
		d.splice(c, start, end-start, size).Put(element)
		d.compressInner(i, i+1)
		return
	}
	d.Delete(index, index+1)
	d.Insert(index, element)
}

// Delete removes the elements from one index up to another.
func (d *Quicklist) Delete(from, to int) {
	if from == to {
		return
	}
	first, within := d.locate(from)
	i := first
	for left := to - from; left > 0; i, within = i+1, 0 {
		c := &d.chunks[i]
		n := min(left, c.count-within)
		if n < c.count {
			start, end := d.edit(c).Span(within, within+n, c.count)
			d.splice(c, start, end-start, 0)
		}
		c.count -= n
		left -= n
	}
	d.count -= to - from
	d.tidy(first, i)
}

// Remove takes out up to limit elements equal to target, the last ones if backward.
func (d *Quicklist) Remove(target Item, limit int, backward bool) (removed int) {
	visited, all := 0, len(d.chunks)
	for ; visited < all && removed < limit; visited++ {
		c := &d.chunks[visited]
		if backward {
			c = &d.chunks[all-1-visited]
		}
		if size, n := d.edit(c).Remove(target, limit-removed, backward); n > 0 {
			d.splice(c, size, c.size()-size, 0)
			c.count -= n
			removed += n
		}
		if d.isInner(visited) && c.count > 0 {
			d.compress(c) // at once, so that the whole is never plain
		}
	}
	d.count -= removed
	if backward {
		d.tidy(all-visited, all)
	} else {
		d.tidy(0, visited)
	}
	return removed
}

// Clone returns a copy that shares nothing.
func (d *Quicklist) Clone() *Quicklist {
	clone := &Quicklist{arena: d.arena, limits: d.limits, room: slices.Clone(d.chunks), count: d.count}
	clone.chunks = clone.room
	for i := range clone.chunks {
		c, stored := &clone.chunks[i], d.stored(&d.chunks[i])
		c.block, c.start, c.end = clone.alloc(len(stored)), 0, uint32(c.size())
		bulk.Copy(clone.stored(c), stored)
	}
	return clone
}

// Release frees up to limit chunks and reports whether none is left.
// From its first call the quicklist is good for nothing else.
func (d *Quicklist) Release(limit int) (done bool) {
	kept := max(0, len(d.chunks)-limit)
	for _, c := range d.chunks[kept:] {
		d.free(c.block)
	}
	d.chunks = d.chunks[:kept]
	return kept == 0
}
