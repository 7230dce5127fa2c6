package packed

// SnapshotIterator visits each entry that a table had when the iterator began, once and as it was then, while the
// table goes on changing. An entry that is about to change has its visit early.
//
// An entry is behind the iterator when its Visited mark agrees with the table's. Beginning an iterator flips
// the table's, so one must be stepped to its end before the next begins.
type SnapshotIterator struct {
	table *Table
	// visit reports whether the step has done enough. It may not change this table.
	visit   func(Entry) (enough bool)
	cursor  uint64
	entries []Entry
}

// BeginSnapshot takes constant time.
func (t *Table) BeginSnapshot(visit func(Entry) (enough bool)) *SnapshotIterator {
	t.visited ^= Visited
	t.iterator = &SnapshotIterator{table: t, visit: visit}
	return t.iterator
}

// WillChange must come before a write to an entry's value, or to an object that it refers to.
// It must also come before Reshape and its kin, which are too hot to check. Remove calls it.
func (t *Table) WillChange(e Entry) {
	if t.iterator != nil {
		t.iterator.reach(e)
	}
}

func (p *SnapshotIterator) reach(e Entry) (enough bool) {
	if Mark(e.bytes[1])&Visited == p.table.visited {
		return false
	}
	e.Flip(Visited)
	return p.visit(e)
}

// Step visits some entries, and reports whether none is left.
func (p *SnapshotIterator) Step() (done bool) {
	const entriesPerStep = 128
	t := p.table
	if t.iterator != p {
		return true
	}
	var next uint64
	p.entries, next = t.Scan(p.entries[:0], p.cursor, entriesPerStep)
	for _, e := range p.entries {
		if p.reach(e) {
			return false // the next step skips those that are marked
		}
	}
	if p.cursor = next; next == 0 {
		t.iterator = nil
	}
	return next == 0
}

// Frozen gives a series of blocks back as they were when they were added, while their owner goes
// on changing. It copies only those that change before their turn.
type Frozen struct {
	blocks  []frozenBlock
	inPlace map[Ref]int // by index
	next    int
}

type frozenBlock struct {
	ref   Ref
	bytes []byte
}

// Freeze returns a Frozen with room for so many blocks.
func Freeze(blocks int) *Frozen {
	return &Frozen{blocks: make([]frozenBlock, 0, blocks), inPlace: make(map[Ref]int, blocks)}
}

// Add takes a block and the part of it that matters.
func (f *Frozen) Add(r Ref, bytes []byte) {
	f.inPlace[r] = len(f.blocks)
	f.blocks = append(f.blocks, frozenBlock{r, bytes})
}

// WillChange must come before that part of a block is written to, or the block is freed. f may be nil.
func (f *Frozen) WillChange(r Ref) {
	if f != nil {
		f.keep(r)
	}
}

func (f *Frozen) keep(r Ref) {
	if i, found := f.inPlace[r]; found {
		f.blocks[i].bytes = append([]byte(nil), f.blocks[i].bytes...)
		delete(f.inPlace, r)
	}
}

// Next returns the next block and its index. The bytes are valid until the owner changes.
func (f *Frozen) Next() (bytes []byte, index int, last bool) {
	b := f.blocks[f.next]
	f.blocks[f.next] = frozenBlock{}
	delete(f.inPlace, b.ref)
	f.next++
	return b.bytes, f.next - 1, f.next == len(f.blocks)
}
