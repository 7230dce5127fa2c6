package quicklist

import "github.com/tiercel-cache/tiercel/engine/ds/arena"

// Freeze returns a function that gives the elements as they are now, a run at a time, whatever
// happens to the quicklist meanwhile. It must be called until the last before the next Freeze.
// Long runs go to long at once, which may pin their blocks, and are nil in their turn.
func (d *Quicklist) Freeze(long func(arena.Ref, Run)) func() (run Run, last bool) {
	d.frozen = arena.Freeze(len(d.chunks))
	compressed := make([]bool, len(d.chunks))
	for i := range d.chunks {
		c := &d.chunks[i]
		if !d.frozen.Add(c.block, d.stored(c)) {
			long(c.block, d.stored(c))
		}
		compressed[i] = c.compressed > 0
	}
	return func() (Run, bool) {
		stored, i, last := d.frozen.Next()
		if last {
			d.frozen = nil
		}
		if compressed[i] {
			return expand(nil, stored), last
		}
		return stored, last
	}
}

// AppendRun adds a chunk at the end, with a copy of a run of count elements.
func (d *Quicklist) AppendRun(run Run, count int) {
	i := len(d.chunks)
	copy(d.open(i, len(run), count), run)
	d.count += count
	d.settle(i, i+1)
}
