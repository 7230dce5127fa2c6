// Package packed keeps keys, strings and small collections in large pointer-free blocks outside the
// Go heap, so that the collector never sees them: an Arena of slots, a hash Table of entries in it,
// and a compact List encoding. It knows nothing of commands, and none of it is safe for concurrent use.
package packed

import (
	"encoding/binary"
	"slices"
)

const (
	pageBits  = 16
	pageSize  = 1 << pageBits
	alignBits = 3
	// MaxSlot is the largest size that shares a page. A larger block is an ordinary Go allocation.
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
	chunks   chunks

	used, wholeBytes int64
	forecast         forecast
}

type page struct {
	class      uint8
	blocks     uint16
	freed      uint32 // offset of the last freed slot, which holds that of the one before
	fresh      uint32 // offset of the first slot never used
	prev, next int32  // in the class's roomy list
}

// NewArena returns an arena that takes memory from the system as it needs it. Close gives it back.
func NewArena() *Arena {
	return &Arena{memory: make([][]byte, 1), pages: make([]page, 1)}
}

// Bytes returns the memory from a block's start on. It may reach past the block's end.
func (a *Arena) Bytes(r Ref) []byte { return a.memory[r.page()][r.offset():] }

// Size returns how many bytes a block can hold.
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
	if p.blocks++; p.full() {
		a.unlink(number)
	}
	a.used += int64(slot)
	return Ref(number)<<offsetBits | Ref(offset>>alignBits)
}

// Free takes a block back. Only its first four bytes change before the next Alloc or Trim, which rebuild relies on.
func (a *Arena) Free(r Ref) {
	number := r.page()
	a.used -= int64(a.Size(r))
	p := &a.pages[number]
	if p.class == wholeClass {
		a.wholeBytes -= int64(len(a.memory[number]))
		a.memory[number] = nil
		a.vacant = append(a.vacant, number)
		return
	}
	if p.full() {
		a.link(number)
	}
	binary.LittleEndian.PutUint32(a.Bytes(r), p.freed)
	p.freed = uint32(r.offset())
	// A class keeps its last page, or a key that comes and goes would open and close one each time.
	if p.blocks--; p.blocks == 0 && (p.prev != 0 || p.next != 0) {
		a.unlink(number)
		a.empty = append(a.empty, number)
	}
}

// Used is the size of all blocks.
func (a *Arena) Used() int64 { return a.used }

// Reserved is the memory held from the system.
func (a *Arena) Reserved() int64 {
	return int64(a.chunks.pages-len(a.returned))*pageSize + a.wholeBytes
}

// Trim gives up to limit empty pages back to the system, and reports whether more are left to give.
func (a *Arena) Trim(limit int) (more bool) {
	const keptPages = 16
	for ; limit > 0 && len(a.empty) > keptPages; limit-- {
		number := pop(&a.empty)
		giveBack(a.memory[number])
		a.returned = append(a.returned, number)
	}
	return len(a.empty) > keptPages
}

// Close gives all memory back. No block may be touched afterwards.
func (a *Arena) Close() {
	a.chunks.unmap()
	*a = Arena{}
}

func (p *page) full() bool { return p.freed == noSlot && int(p.fresh)+slotSizes[p.class] > pageSize }

func (a *Arena) allocWhole(size int) Ref {
	block := slices.Grow([]byte(nil), size)
	number := a.register(block[:cap(block)])
	a.used += int64(cap(block))
	a.wholeBytes += int64(cap(block))
	return Ref(number) << offsetBits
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
	switch {
	case len(a.empty) > 0:
		number = pop(&a.empty)
	case len(a.returned) > 0:
		number = pop(&a.returned)
	default:
		number = a.register(a.chunks.nextPage())
	}
	a.pages[number] = page{class: class, freed: noSlot}
	a.link(number)
	return number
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
