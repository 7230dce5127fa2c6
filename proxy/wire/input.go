package wire

import "github.com/tiercel-cache/tiercel/internal/bulk"

const (
	smallestRead = 2 << 10
	// A buffer that reads keep filling grows up to this size; beyond it, only to hold what is in it.
	largestRead = 128 << 10
)

// input is a connection's read buffer. Parsed calls point into it, so while any is outstanding
// it is pinned: no byte in it is moved or overwritten, and a new buffer takes over when it is full.
type input struct {
	buf     []byte
	parsed  int
	largest int  // of all the buffers so far, to which old calls may still point
	limit   int  // the limit on a request, once one is large
	full    bool // the last read filled the buffer
	frugal  bool // memory was short when a read last filled it
}

func (in *input) unparsed() []byte { return in.buf[in.parsed:] }

func (in *input) room() int { return cap(in.buf) - len(in.buf) }

// nextSize is twice what is unparsed while that is small. Larger sizes lead in even steps to where the
// request is expected to end, or else to the limit, so that the last two buffers fit in memory together.
func (in *input) nextSize(expected int) int {
	unparsed := len(in.unparsed())
	size, step := in.limit+largestRead, 2
	if expected > unparsed {
		size, step = expected+largestRead, 4
	}
	if unparsed <= largestRead || size < unparsed+smallestRead {
		return 2 * unparsed
	}
	for size/step >= unparsed/4*5 {
		size /= step
	}
	return size
}

// moveTo takes a new buffer.
func (in *input) moveTo(size int) {
	in.buf, in.parsed, in.largest = bulk.Append(make([]byte, 0, size), in.unparsed()), 0, max(in.largest, size)
}

// space returns room to read into.
func (in *input) space(pinned bool, expected int) []byte {
	rest := in.unparsed()
	if len(rest) == 0 && !pinned {
		in.buf, in.parsed = in.buf[:0], 0
	}
	most := largestRead
	if in.frugal {
		most = smallInput
	}
	size := max(2*smallestRead, in.nextSize(expected), min(cap(in.buf), most))
	if in.full {
		size, in.full = max(size, min(2*cap(in.buf), most)), false
	}
	switch room := in.room(); {
	case room >= smallestRead && (size <= cap(in.buf) || size > largestRead):
	case !pinned && size <= cap(in.buf):
		in.buf, in.parsed = append(in.buf[:0], rest...), 0
	default:
		in.moveTo(size)
	}
	return in.buf[len(in.buf):cap(in.buf)]
}

func (in *input) filled(n int) {
	in.buf = in.buf[:len(in.buf)+n]
	in.full = len(in.buf) == cap(in.buf)
}
