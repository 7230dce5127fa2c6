package packed

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/tiercel-cache/tiercel/internal/view"
)

const (
	hugePageSize   = 2 << 20
	firstChunkSize = 4 << 20
	chunkSize      = 32 << 20
)

// chunks maps memory from the system and cuts it into pages.
type chunks struct {
	mapped [][]byte
	rest   []byte // of the latest chunk
	pages  int    // cut so far
}

func (c *chunks) nextPage() []byte {
	if len(c.rest) == 0 {
		c.grow()
	}
	page := c.rest[:pageSize:pageSize]
	c.rest = c.rest[pageSize:]
	c.pages++
	return page
}

// grow asks for huge pages, which spare a large keyspace most of its TLB misses.
// The first chunk goes without, so that a small keyspace stays small.
func (c *chunks) grow() {
	size := chunkSize
	if len(c.mapped) == 0 {
		size = firstChunkSize
	}
	memory, err := unix.Mmap(-1, 0, size+hugePageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		panic(fmt.Errorf("out of memory: mapping %d bytes: %w", size, err))
	}
	c.rest = memory[-view.Address(memory)%hugePageSize:][:size]
	if len(c.mapped) > 0 {
		preferHugePages(c.rest)
	}
	c.mapped = append(c.mapped, memory)
}

func (c *chunks) unmap() {
	for _, memory := range c.mapped {
		_ = unix.Munmap(memory) // fails only for memory that Mmap did not return
	}
}

func giveBack(page []byte) {
	_ = unix.Madvise(page, unix.MADV_DONTNEED) // if refused, the page merely stays resident
}
