package proxy

import (
	"bytes"

	"github.com/tiercel-cache/tiercel/internal/socket"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// segmentScratch is reusable space for a vectored write.
type segmentScratch struct {
	pieces [][]byte
	sender socket.Gatherer
}

// sendSegments sends output that has segments with one vectored write. What the socket will not take of them
// is copied to the output queue, so a slow reader pins none of the store's memory. It returns the unsent
// end of the output's own buffer. The caller empties the output.
func (c *Conn) sendSegments() (rest []byte) {
	size, sent := c.out.Size(), 0
	c.withPieces(func(pieces [][]byte) {
		if rest = pieces[len(pieces)-1]; c.fd != noDescriptor && !c.outputQueue.active.Load() && !c.killed.Load() {
			sent, _ = c.sender.Send(c.fd, pieces) // after an error, the output queue's writer finds the cause
		}
	})
	unsent := size - len(rest) - sent
	if unsent <= 0 {
		return rest[-unsent:]
	}
	c.chargeCopy(unsent) // may evict data, which it cannot while the segments are held
	var copied []byte
	if !c.killed.Load() {
		c.withPieces(func(pieces [][]byte) { copied = bytes.Join(skip(pieces[:len(pieces)-1], sent), nil) })
	}
	c.chargeCopy(-unsent)
	c.out.Truncate(0)
	c.transmit(c.fd, copied, len(copied))
	return rest
}

func (c *Conn) chargeCopy(bytes int) {
	c.usage.replies.Add(int64(bytes))
	c.chargeGrowth(bytes)
}

func (c *Conn) withPieces(use func([][]byte)) {
	c.pieces = c.out.Hold(c.pieces[:0])
	defer c.out.Release()
	use(c.pieces)
	clear(c.pieces)
}

// skip returns pieces without so many of their first bytes, which are not all.
func skip(pieces [][]byte, bytes int) [][]byte {
	for bytes >= len(pieces[0]) {
		bytes, pieces = bytes-len(pieces[0]), pieces[1:]
	}
	pieces[0] = pieces[0][bytes:]
	return pieces
}

// recordSegments shows the sampler the true size of replies that record saw only in part.
func (c *Conn) recordSegments(calls []store.Call) {
	for i := range calls {
		call := &calls[i]
		if size := c.out.SizeOf(call.Result.Start, call.Result.End); call.Spec != nil && c.sampler.IsBulky(size) {
			c.sampler.Bulky(c.DB(), call.Spec, call.Args, size)
		}
	}
}
