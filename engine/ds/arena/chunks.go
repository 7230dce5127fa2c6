package arena

import (
	"fmt"
	"reflect"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	hugePageSize   = 2 << 20
	firstChunkSize = 4 << 20
	chunkSize      = 32 << 20
)

// chunks maps memory from the system and cuts it up.
type chunks struct {
	mapped []chunk
	rest   []byte // of the latest chunk
	// smallPages is set while there is no room for the unused part of a huge page.
	smallPages bool
}

type chunk struct {
	memory []byte
	huge   bool
}

// cut asks for huge pages, which spare a large keyspace, or the copy of a large value, most of its TLB misses.
// The first chunk goes without, so that a small keyspace stays small.
func (c *chunks) cut(size int) []byte {
	if len(c.rest) < size {
		room, huge := chunkSize, !c.smallPages
		if len(c.mapped) == 0 {
			room, huge = firstChunkSize, false
		}
		if len(c.rest) > 0 {
			giveBack(c.rest) // a huge page may have made it resident
		}
		memory := mapMemory(room + hugePageSize)
		preferHugePages(memory, huge)
		c.rest, c.mapped = memory[padding(memory, hugePageSize):][:room], append(c.mapped, chunk{memory, huge})
	}
	piece := c.rest[:size:size]
	c.rest = c.rest[size:]
	return piece
}

// allowHugePages takes effect with the next chunk if it allows them, and at once if not.
func (c *chunks) allowHugePages(allow bool) {
	c.smallPages = !allow
	if !allow && len(c.rest) > 0 && c.mapped[len(c.mapped)-1].huge {
		c.giveBack(c.rest)
	}
}

// giveBack keeps the kernel from filling the hole again to make a huge page. Those that are whole stay.
func (c *chunks) giveBack(piece []byte) {
	from := slices.IndexFunc(c.mapped, func(ch chunk) bool { return uint(Offset(piece, ch.memory)) < uint(len(ch.memory)) })
	if ch := &c.mapped[from]; ch.huge {
		ch.huge = false
		preferHugePages(ch.memory, false)
		if from == len(c.mapped)-1 && len(c.rest) > 0 {
			giveBack(c.rest) // the last huge page has made a part of it resident
		}
	}
	giveBack(piece)
}

func (c *chunks) unmap() {
	for _, ch := range c.mapped {
		unmapMemory(ch.memory)
	}
}

// address is only for arithmetic. The memory must not be empty.
func address(memory []byte) uintptr { return reflect.ValueOf(&memory[0]).Pointer() }

// Offset returns how far a part starts after the start of a whole. Neither may be empty.
func Offset(part, whole []byte) int { return int(address(part) - address(whole)) }

// padding is the number of bytes before the first address that is a multiple of alignment.
func padding(memory []byte, alignment int) int { return int(-address(memory) % uintptr(alignment)) }

func mapMemory(size int) []byte {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		panic(fmt.Errorf("out of memory: mapping %d bytes: %w", size, err))
	}
	return memory
}

func unmapMemory(memory []byte) {
	_ = unix.Munmap(memory) // fails only for memory that Mmap did not return
}

func giveBack(memory []byte) {
	_ = unix.Madvise(memory, unix.MADV_DONTNEED) // if refused, it merely stays resident
}
