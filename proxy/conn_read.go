package proxy

import (
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/tiercel-cache/tiercel/internal/socket"
)

// serve is the connection's goroutine.
func (c *Conn) serve() {
	defer c.close()
	read := c.readPlainly
	if direct, ok := c.socket.(syscall.Conn); ok {
		if raw, err := direct.SyscallConn(); err == nil {
			onReadable := c.onReadable
			read = func() error {
				defer c.endIdle()
				return raw.Read(onReadable)
			}
		}
	}
	for !c.ended && !c.isOver() {
		if err := read(); errors.Is(err, os.ErrDeadlineExceeded) {
			c.clearWake()
			c.discardOversizeRequest()
		} else if err != nil {
			c.ended = true
		}
	}
	c.finish()
}

func (c *Conn) isOver() bool {
	return c.killed.Load() || c.quitting && (c.connBuffers == nil || len(c.queue) == 0)
}

func (c *Conn) clearWake() {
	_ = c.socket.SetReadDeadline(time.Time{}) // fails only once the socket is closed
	c.woken.Store(false)
}

// onReadable is called whenever the socket may be readable, until it returns true.
func (c *Conn) onReadable(fd uintptr) (stop bool) {
	c.endIdle()
	c.fd = int(fd)
	c.acquireBuffers()
	stop = c.readDirectly()
	if c.endSocketUse(); !stop && c.connBuffers == nil && (c.client.Subscribed.Load() || c.client.Tracking.Load()) {
		c.beginIdle(int(fd))
	}
	return stop
}

// readDirectly reads and works until it must wait for the socket, or stop.
//
// A read that does not fill the buffer has drained the socket, so the next read, which would only
// say so, is skipped. That can overlook a close that came with the data. Writing to a closed peer
// draws an event of its own; in every other case the read is made, at the latest after recheckAfter.
func (c *Conn) readDirectly() (stop bool) {
	for !c.killed.Load() {
		if c.in.full && !c.mayGrowInput() {
			break
		}
		space := c.in.space(c.isPinned(), c.parser.Expected)
		n, err := c.receive(space)
		switch {
		case err == syscall.EINTR: //nolint:errorlint // a bare errno, on the hot path
			continue
		case err == syscall.EAGAIN: //nolint:errorlint // as above
			c.workAndRelay(0, false)
			c.socketDrained.Store(true)
			return c.isOver()
		case err != nil || n == 0:
			c.ended = true
			return true
		}
		c.received(n)
		answered := c.workAndRelay(n, n < len(space))
		if c.isOver() || c.woken.Load() {
			return true
		}
		if answered && n < len(space) && len(c.queue) == 0 && c.sentMultipleBatches {
			return false
		}
		c.sentMultipleBatches = true
	}
	return true
}

func (c *Conn) receive(space []byte) (int, error) {
	if c.tls != nil {
		return c.tls.receive(space)
	}
	return socket.Receive(c.fd, space)
}

func (c *Conn) endSocketUse() {
	c.fd = noDescriptor
	if c.releaseBuffers(); c.connBuffers != nil || c.usage.connBuffers != 0 {
		c.chargeKeptBuffers()
	}
}

// readPlainly is for a connection without a descriptor of its own.
func (c *Conn) readPlainly() error {
	c.acquireBuffers()
	if c.workAndRelay(0, false); c.isOver() {
		return nil
	}
	c.socketDrained.Store(true)
	n, err := c.socket.Read(c.in.space(c.isPinned(), c.parser.Expected))
	c.received(n)
	return err
}

func (c *Conn) received(n int) {
	c.in.filled(n)
	c.batchStats.bytesIn += n
	if now := c.server.clock.Load(); n > 0 && (c.lastActive.Load() != now || c.socketDrained.Load()) {
		c.lastActive.Store(now)
		c.socketDrained.Store(false)
	}
}
