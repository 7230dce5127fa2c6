package arena

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/tiercel-cache/tiercel/internal/unsafex"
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
}

type chunk struct {
	memory []byte
	huge   bool
}

// cut asks for huge pages, which spare a large keyspace, or the copy of a large value, most of its TLB misses.
// The first chunk goes without, so that a small keyspace stays small.
func (c *chunks) cut(size int) []byte {
	if len(c.rest) < size {
		room, huge := chunkSize, true
		if len(c.mapped) == 0 {
			room, huge = firstChunkSize, false
		}
		if len(c.rest) > 0 {
			giveBack(c.rest) // a huge page may have made it resident
		}
		memory := mapMemory(room + hugePageSize)
		preferHugePages(memory, huge)
		c.rest, c.mapped = memory[-unsafex.Address(memory)%hugePageSize:][:room], append(c.mapped, chunk{memory, huge})
	}
	piece := c.rest[:size:size]
	c.rest = c.rest[size:]
	return piece
}

// giveBack keeps the kernel from filling the hole again to make a huge page. Those that are whole stay.
func (c *chunks) giveBack(piece []byte) {
	from := slices.IndexFunc(c.mapped, func(ch chunk) bool {
		return unsafex.Address(piece)-unsafex.Address(ch.memory) < uintptr(len(ch.memory))
	})
	if ch := &c.mapped[from]; ch.huge {
		ch.huge = false
		preferHugePages(ch.memory, false)
	}
	giveBack(piece)
}

func (c *chunks) unmap() {
	for _, ch := range c.mapped {
		unmapMemory(ch.memory)
	}
}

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
