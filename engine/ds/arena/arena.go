// Package arena is a slab allocator outside the Go heap, so that the collector never scans the data.
// It knows nothing of what its blocks hold, and is not safe for concurrent use.
package arena

import (
	"encoding/binary"
	"math"
	"slices"
)

const (
	pageBits  = 16
	pageSize  = 1 << pageBits
	alignBits = 3
	// MaxSlot is the largest size that shares a page. A larger block has memory to itself.
	MaxSlot = pageSize / 4

	offsetBits = pageBits - alignBits
	noSlot     = pageSize
	wholeClass = 0 // the class of a page that is one large block
)

// Ref is the address of a block in an Arena: a page number and an offset. It is never 0, and fits in 40 bits.
type Ref uint64

func (r Ref) page() int32 { return int32(r >> offsetBits) }
func (r Ref) offset() int { return int(r&(1<<offsetBits-1)) << alignBits }

var slotSizes, classOfWords = sizeClasses()

// sizeClasses steps by 8 bytes while sizes are small, then by about 6%, each size stretched to fill its page.
func sizeClasses() (sizes []int, classOfWords [MaxSlot>>alignBits + 1]uint8) {
	sizes = []int{wholeClass: 0}
	for size := 8; size <= MaxSlot; size += 8 {
		if size > 256 {
			size = pageSize / (pageSize / min(size+size/20, MaxSlot)) &^ 7
		}
		sizes = append(sizes, size)
	}
	for words := range classOfWords {
		class, _ := slices.BinarySearch(sizes, max(words, 1)<<alignBits)
		classOfWords[words] = uint8(class)
	}
	return sizes, classOfWords
}

func classOf(size int) uint8 {
	if size > MaxSlot {
		return wholeClass
	}
	return classOfWords[(size+7)>>alignBits]
}

// Arena hands out blocks. A page holds blocks of one size, and serves any size again once it is empty.
type Arena struct {
	memory [][]byte // by page number
	pages  []page
	roomy  [256]int32 // for each class, the first of its pages that have a free slot

	empty    []int32 // pages with no block, still resident
	returned []int32 // pages not resident: never used, or given back
	vacant   []int32 // page numbers with no memory
	draining []int32 // pages that a compaction is emptying
	chunks   chunks
	blocks   blocks
	pinned   map[Ref]*pinState

	// Idle memory is given back before more is taken, if the two would pass Ceiling.
	Ceiling int64
	// Shed, if set, frees the source of a Copy as it proceeds, so that a load does not hold a long element twice.
	Shed   func()
	copied int // since Shed

	used                   int64
	openPages, openClasses int
	pagesOf                [256]int32 // by class
}

type page struct {
	class      uint8
	draining   bool
	blocks     uint16
	freed      uint32 // offset of the last freed slot, which holds that of the one before
	fresh      uint32 // offset of the first slot never used
	prev, next int32  // in the class's roomy list
}

// New returns an arena that takes memory from the system as it needs it. Close gives it back.
func New() *Arena {
	return &Arena{
		memory: make([][]byte, 1), pages: make([]page, 1), pinned: map[Ref]*pinState{}, Ceiling: math.MaxInt64,
		blocks: blocks{idle: map[int][][]byte{}, returned: map[int][][]byte{}, mappings: map[*byte][]byte{}},
	}
}

// Bytes returns the memory from a block's start on. It may reach past the block's end.
func (a *Arena) Bytes(r Ref) []byte { return a.memory[r.page()][r.offset():] }

func (a *Arena) Size(r Ref) int {
	if class := a.pages[r.page()].class; class != wholeClass {
		return slotSizes[class]
	}
	return len(a.memory[r.page()])
}

// Suits reports whether a block can hold size bytes without undue waste.
func (a *Arena) Suits(r Ref, size int) bool {
	class := a.pages[r.page()].class
	if class != classOf(size) {
		return false
	}
	room := len(a.memory[r.page()])
	return class != wholeClass || size <= room && size >= room/2
}

// Alloc returns a block of at least size bytes, with arbitrary content.
func (a *Arena) Alloc(size int) Ref {
	class := classOf(size)
	if class == wholeClass {
		return a.allocWhole(size)
	}
	number := a.roomy[class]
	if number == 0 {
		number = a.openPage(class)
	}
	p, slot := &a.pages[number], uint32(slotSizes[class])
	offset := p.freed
	if offset != noSlot {
		p.freed = binary.LittleEndian.Uint32(a.memory[number][offset:])
	} else {
		offset = p.fresh
		p.fresh += slot
	}
	p.blocks++
	if p.full() {
		a.unlink(number)
	}
	a.used += int64(slot)
	return Ref(number)<<offsetBits | Ref(offset>>alignBits)
}

// Free takes a block back. Only its first four bytes change before the next Alloc or Trim, which hashtable's rebuild relies on.
func (a *Arena) Free(r Ref) {
	number := r.page()
	p := &a.pages[number]
	if p.class == wholeClass {
		a.freeWhole(r)
		return
	}
	a.used -= int64(slotSizes[p.class])
	if p.full() { // a draining page never is
		a.link(number)
	}
	binary.LittleEndian.PutUint32(a.Bytes(r), p.freed)
	p.freed = uint32(r.offset())
	p.blocks--
	switch {
	case p.blocks > 0:
	case p.draining:
		a.closePage(number)
	case p.prev != 0 || p.next != 0: // a class keeps its last, or a key that comes and goes would open and close one each time
		a.unlink(number)
		a.closePage(number)
	}
}

// Used is the size of all blocks.
func (a *Arena) Used() int64 { return a.used }

// Load is what the blocks would take at most after a compaction, which leaves a page of each size partly filled.
func (a *Arena) Load() int64 { return a.used + int64(a.openClasses)*pageSize }

// Footprint is the memory that holds blocks.
func (a *Arena) Footprint() int64 { return int64(a.openPages)*pageSize + a.blocks.usedBytes }

func (a *Arena) idle() int64 { return int64(len(a.empty))*pageSize + a.blocks.idleBytes }

// Reserved is the memory held from the system.
func (a *Arena) Reserved() int64 { return a.Footprint() + a.idle() }

// Trim gives idle memory back to the system in up to limit pieces, and reports whether more is left to give.
func (a *Arena) Trim(limit int) (more bool) {
	const keptBytes = 16 * pageSize
	for ; limit > 0 && a.idle() > keptBytes; limit-- {
		a.giveBackOne()
	}
	return a.idle() > keptBytes
}

// Limit sets the Ceiling, and returns the most that the arena keeps resident under it. That is more by the unused
// ends of two huge pages, one for pages and one for blocks, so it does without huge pages if those would pass a bound.
func (a *Arena) Limit(ceiling, bound int64) (resident int64) {
	const unusedEnds = 2 * hugePageSize
	huge := ceiling > firstChunkSize && ceiling+unusedEnds <= bound
	a.Ceiling = ceiling
	a.chunks.allowHugePages(huge)
	a.blocks.shared.allowHugePages(huge)
	a.TrimFor(0)
	if huge {
		return ceiling + unusedEnds
	}
	return ceiling
}

// TrimFor gives idle memory back until so many more bytes would fit under the Ceiling, or none is left.
func (a *Arena) TrimFor(bytes int) {
	for a.idle() > 0 && a.Reserved()+int64(bytes) > a.Ceiling {
		a.giveBackOne()
	}
}

func (a *Arena) giveBackOne() {
	if int64(len(a.empty))*pageSize <= a.blocks.idleBytes {
		a.blocks.trim()
		return
	}
	number := pop(&a.empty)
	a.chunks.giveBack(a.memory[number])
	a.returned = append(a.returned, number)
}

// Close gives all memory back. No block may be touched afterwards.
func (a *Arena) Close() {
	a.chunks.unmap()
	a.blocks.unmap()
	*a = Arena{}
}

func (p *page) full() bool { return p.freed == noSlot && int(p.fresh)+slotSizes[p.class] > pageSize }

func (a *Arena) allocWhole(size int) Ref {
	size = blockSize(size)
	block := a.blocks.reuse(size)
	if block == nil {
		a.TrimFor(size)
		block = a.blocks.obtain(size)
	}
	a.used += int64(size)
	return Ref(a.register(block)) << offsetBits
}

func (a *Arena) register(memory []byte) int32 {
	if len(a.vacant) == 0 {
		a.vacant = append(a.vacant, int32(len(a.pages)))
		a.memory, a.pages = append(a.memory, nil), append(a.pages, page{})
	}
	number := pop(&a.vacant)
	a.memory[number], a.pages[number] = memory, page{class: wholeClass}
	return number
}

func (a *Arena) openPage(class uint8) (number int32) {
	if len(a.empty) == 0 {
		a.TrimFor(pageSize)
	}
	switch {
	case len(a.empty) > 0:
		number = pop(&a.empty)
	case len(a.returned) > 0:
		number = pop(&a.returned)
	default:
		number = a.register(a.chunks.cut(pageSize))
	}
	a.pages[number] = page{class: class, freed: noSlot}
	a.link(number)
	a.openPages++
	a.pagesOf[class]++
	if a.pagesOf[class] == 1 {
		a.openClasses++
	}
	return number
}

// closePage takes a page that has no block and is in no list.
func (a *Arena) closePage(number int32) {
	p := &a.pages[number]
	p.draining, a.empty = false, append(a.empty, number)
	a.openPages--
	a.pagesOf[p.class]--
	if a.pagesOf[p.class] == 0 {
		a.openClasses--
	}
}

func (a *Arena) link(number int32) {
	p := &a.pages[number]
	p.prev, p.next = 0, a.roomy[p.class]
	a.pages[p.next].prev = number // page 0 absorbs the write when the list is empty
	a.roomy[p.class] = number
}

func (a *Arena) unlink(number int32) {
	p := &a.pages[number]
	a.pages[p.next].prev = p.prev
	if p.prev == 0 {
		a.roomy[p.class] = p.next
	} else {
		a.pages[p.prev].next = p.next
	}
}

func pop(stack *[]int32) int32 {
	top := (*stack)[len(*stack)-1]
	*stack = (*stack)[:len(*stack)-1]
	return top
}
