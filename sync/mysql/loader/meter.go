package loader

import (
	"fmt"

	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// keptBuffer is the most that the driver keeps as a connection's buffer, and so the most that it reads ahead.
const keptBuffer = 256 << 10

// A meter reserves memory for a query's result as it arrives. The driver holds each row whole,
// and reads all that is left of a result that is given up. Only the end of the connection stops it.
type meter struct {
	memory.Reservation
	maxBytes int
	values   int   // bytes that earlier rows have become
	arriving int   // bytes since the last row
	refusal  error // why the connection was ended
}

func errTooLarge(limit int) error {
	return source.DataError(fmt.Sprintf("the value is larger than the limit of %d bytes, which grows with max_memory", limit))
}

// received is told of what arrives on the socket.
func (m *meter) received(bytes int) error {
	switch m.arriving += bytes; {
	case m.refusal != nil:
	case m.arriving > m.maxBytes+2*keptBuffer:
		m.refusal = errTooLarge(m.maxBytes)
	case m.arriving > 2*keptBuffer:
		m.refusal = m.reserve(m.arriving)
	}
	return m.refusal
}

// admit comes before a row is added to values of some size.
func (m *meter) admit(values int, row [][]byte) error {
	size := 0
	for _, value := range row {
		size += len(value)
	}
	m.values, m.arriving = values, 0
	return m.reserve(min(size, m.maxBytes))
}

// reserve counts a row as it was read, as it is encoded and as it is kept. Values that grow are held twice.
func (m *meter) reserve(row int) error {
	const step = 128 << 10
	if steps := (2*m.values + 3*row) / step; !m.Raise(int64(steps * step)) {
		return memory.ErrFull
	}
	return nil
}
