package arena

import "github.com/tiercel-cache/tiercel/internal/bulk"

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

// LongBlock is the size from which a block is too long to be copied to the heap.
const LongBlock = 512 << 10

// Freeze returns a Frozen with room for so many blocks.
func Freeze(blocks int) *Frozen {
	return &Frozen{blocks: make([]frozenBlock, 0, blocks), inPlace: make(map[Ref]int, blocks)}
}

// Add takes a block and the part of it that matters. It declines a long one, for which Next gives nil.
func (f *Frozen) Add(r Ref, bytes []byte) (added bool) {
	if len(bytes) >= LongBlock {
		f.blocks = append(f.blocks, frozenBlock{})
		return false
	}
	f.inPlace[r] = len(f.blocks)
	f.blocks = append(f.blocks, frozenBlock{r, bytes})
	return true
}

// WillChange must come before that part of a block is written to, or the block is freed. f may be nil.
func (f *Frozen) WillChange(r Ref) {
	if f != nil {
		f.keep(r)
	}
}

func (f *Frozen) keep(r Ref) {
	if i, found := f.inPlace[r]; found {
		f.blocks[i].bytes = bulk.Append(nil, f.blocks[i].bytes)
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
