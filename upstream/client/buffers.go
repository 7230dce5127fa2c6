package client

import (
	"math/bits"
	"sync"

	"github.com/tiercel-cache/tiercel/internal/bulk"
)

const (
	// smallBuffer is the most that stays with a batch when it is recycled.
	smallBuffer = 256 << 10
	// largestBuffer is the most that is used again at all.
	largestBuffer = 4 << 20
	// idleBuffer is what a connection waits with.
	idleBuffer = 512
)

// A readBuffer is lent to a connection that one client has to itself, while its socket has more to give.
type readBuffer [16 << 10]byte

var readBuffers = sync.Pool{New: func() any { return new(readBuffer) }}

// largeBuffers[n] holds buffers of 1<<n bytes. Without them, clearing and collecting
// a buffer for each large value costs several times what relaying it does.
var largeBuffers [bits.UintSize]sync.Pool

// grow makes room for more bytes, moving the content to a larger buffer if it must. Up to largestBuffer that is a pooled one.
func grow(buffer []byte, more int) []byte {
	size := len(buffer) + more
	switch {
	case size <= cap(buffer):
		return buffer
	case size > largestBuffer:
		return bulk.Grow(buffer, more)
	}
	return growPooled(buffer, size)
}

func growPooled(buffer []byte, size int) (large []byte) {
	class := bits.Len(uint(size - 1))
	if pooled, ok := largeBuffers[class].Get().(*[]byte); ok {
		large = *pooled
	} else {
		large = make([]byte, 0, 1<<class)
	}
	large = bulk.Append(large, buffer)
	recycleBuffer(buffer)
	return large
}

// recycleBuffer empties a small buffer for reuse. It puts a large one in the pool and returns nil.
func recycleBuffer(buffer []byte) []byte {
	size := uint(cap(buffer))
	if size <= smallBuffer {
		return buffer[:0]
	}
	if size <= largestBuffer && bits.OnesCount(size) == 1 {
		large := buffer[:0]
		largeBuffers[bits.Len(size-1)].Put(&large)
	}
	return nil
}
