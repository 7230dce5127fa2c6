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

func TestAClientThatHasReadEverythingIsNotClosedForItsBuffers(t *testing.T) {
	withConn(t, func(c *Conn, send func(string)) {
		const limit, buffer = 64 << 20, 60 << 20
		send("PING\r\n")
		g := c.group
		g.Memory.SetLimit(limit)
		g.Limits.buffers.Store(memory.ClientShare(limit))
		c.usage.charge(buffer)
		c.usage.replies.Add(buffer)

		if g.limitBuffers(); c.Killed() {
			t.Error("it was closed")
		}
		c.Blocked.Store(true)
		if g.limitBuffers(); !c.Killed() {
			t.Error("one that is blocked, and so keeps them, was not closed")
		}
	})
}

func TestAClientIsClosedForACopyThatDoesNotFit(t *testing.T) {
	withConn(t, func(c *Conn, send func(string)) {
		const limit, unsent = 64 << 20, 60 << 20
		send("PING\r\n")
		c.group.Memory.SetLimit(limit)
		c.group.Limits.buffers.Store(memory.ClientShare(limit))
		if c.usage.chargeCopy(unsent); !c.Killed() {
			t.Error("the copy would have been made")
		}
	})
}
