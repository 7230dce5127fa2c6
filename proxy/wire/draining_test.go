package wire

import (
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/internal/fanout"
	"github.com/tiercel-cache/tiercel/internal/memory"
)

func TestALargeReplyClosesOnlyAClientThatDoesNotRead(t *testing.T) {
	withConn(t, func(c *Conn, send func(string)) {
		const limit, reply = 64 << 20, 60 << 20
		send("PING\r\n")
		g := c.group
		g.Memory.SetLimit(limit)
		g.Limits.buffers.Store(memory.ClientShare(limit))
		c.usage.charge(reply)
		c.usage.handedOver.Add(reply)
		c.outputQueue.mu.Lock()
		c.outputQueue.progressAt = time.Now()
		c.outputQueue.mu.Unlock()

		g.limitBuffers()
		if c.Killed() {
			t.Error("a client that reads was closed")
		}
		time.Sleep(fanout.StalledAfter)
		g.limitBuffers()
		if !c.Killed() {
			t.Error("a client that does not read was kept")
		}
	})
}
