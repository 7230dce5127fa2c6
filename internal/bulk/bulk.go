// Package bulk copies bytes that may be very many. The runtime cannot interrupt a copy, so a collection
// that begins during a long one would stop every client until it ends.
package bulk

import (
	"runtime"
	"slices"
)

const step = 4 << 20

// Copy is the built-in copy, for slices that do not overlap.
func Copy(dst, src []byte) {
	if len(src) <= step {
		copy(dst, src)
	} else {
		copyInSteps(dst, src)
	}
}

func copyInSteps(dst, src []byte) {
	for len(src) > 0 && len(dst) > 0 { // slices.Chunk would move every caller's src to the heap
		n := copy(dst, src[:min(len(src), step)])
		dst, src = dst[n:], src[n:]
		runtime.Gosched()
	}
}

// Append is the built-in append.
func Append(dst, src []byte) []byte {
	if len(dst)+len(src) <= step {
		return append(dst, src...)
	}
	return appendInSteps(dst, src)
}

// Grow is slices.Grow.
func Grow(buffer []byte, more int) []byte {
	size := len(buffer) + more
	if size <= max(step, cap(buffer)) {
		return slices.Grow(buffer, more)
	}
	grown := make([]byte, len(buffer), max(size, len(buffer)+len(buffer)/4)) // make clears in steps, which append does not
	Copy(grown, buffer)
	return grown
}

func appendInSteps(dst, src []byte) []byte {
	all := Grow(dst, len(src))[:len(dst)+len(src)]
	Copy(all[len(dst):], src)
	return all
}
