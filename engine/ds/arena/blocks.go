package arena

import (
	"math/bits"
	"os"
)

// A block this large has a mapping to itself. Smaller ones share, as a process may have only so many.
const ownMapping = hugePageSize

var systemPage = os.Getpagesize()

// blocks serves sizes above MaxSlot in whole pages of the system. Addresses are plentiful, so those of
// a freed block wait for another of its size, and only the memory behind them goes to other uses.
type blocks struct {
	idle     map[int][][]byte // by size: freed, still resident
	returned map[int][][]byte // by size: freed and given back
	shared   chunks
	mappings map[*byte][]byte // by first byte

	usedBytes, idleBytes int64
}

// blockSize rounds up by a sixteenth at most.
func blockSize(size int) int {
	step := max(systemPage, 1<<(bits.Len(uint(size))-5))
	return (size + step - 1) &^ (step - 1)
}

func takeFrom(bySize map[int][][]byte, size int) (block []byte) {
	if stack := bySize[size]; len(stack) > 1 {
		block, bySize[size] = stack[len(stack)-1], stack[:len(stack)-1]
	} else if len(stack) == 1 {
		block = stack[0]
		delete(bySize, size)
	}
	return block
}

// reuse returns an idle block, or nil.
func (b *blocks) reuse(size int) []byte {
	block := takeFrom(b.idle, size)
	b.usedBytes, b.idleBytes = b.usedBytes+int64(len(block)), b.idleBytes-int64(len(block))
	return block
}

// obtain takes memory from the system.
func (b *blocks) obtain(size int) []byte {
	b.usedBytes += int64(size)
	if size >= ownMapping {
		block := mapMemory(size)
		preferHugePages(block, true)
		b.mappings[&block[0]] = block
		return block
	}
	if block := takeFrom(b.returned, size); block != nil {
		return block
	}
	return b.shared.cut(size)
}

func (b *blocks) free(block []byte) {
	b.usedBytes, b.idleBytes = b.usedBytes-int64(len(block)), b.idleBytes+int64(len(block))
	b.idle[len(block)] = append(b.idle[len(block)], block)
}

// trim gives any idle block back to the system.
func (b *blocks) trim() {
	for size := range b.idle {
		block := takeFrom(b.idle, size)
		b.idleBytes -= int64(size)
		if size >= ownMapping {
			delete(b.mappings, &block[0])
			unmapMemory(block)
		} else {
			b.shared.giveBack(block)
			b.returned[size] = append(b.returned[size], block)
		}
		return
	}
}

func (b *blocks) unmap() {
	b.shared.unmap()
	for _, block := range b.mappings {
		unmapMemory(block)
	}
}
