package wire

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// recheckAfter is how long a connection is idle before it reads again, to notice a close that it missed.
const recheckAfter = time.Second

// Serve reads, and has the session work, until the input ends or the connection is over.
// It leaves the session its buffers, to answer what is left.
func (c *Conn) Serve() {
	c.group.awaitClosingConns()
	read := c.readPlainly
	if raw := c.Socket.raw; raw != nil {
		onReadable := c.onReadable
		read = func() error {
			defer c.idle.end()
			return raw.Read(onReadable)
		}
	}
	for !c.ended && !c.isOver() {
		if err := read(); errors.Is(err, os.ErrDeadlineExceeded) {
			c.ClearWake()
			c.discardOversizeRequest()
		} else if err != nil {
			c.ended = true
		}
	}
	c.pendingWrite.flush(&c.outputQueue)
	c.acquireBuffers()
}

func (c *Conn) isOver() bool {
	return c.Killed() || c.Quitting && (c.buffers == nil || !c.session.Pending().Queued)
}

// onReadable is called whenever the socket may be readable, until it returns true.
func (c *Conn) onReadable(fd uintptr) (stop bool) {
	c.idle.end()
	c.beginSocketUse(int(fd))
	stop = c.readDirectly()
	c.endSocketUse()
	if !stop && c.buffers == nil && (c.client.Subscribed.Load() || c.client.Tracking.Load()) {
		c.idle.begin(int(fd))
	}
	return stop
}

func (c *Conn) beginSocketUse(fd int) {
	c.Socket.fd = fd
	c.acquireBuffers()
}

func (c *Conn) endSocketUse() {
	c.Socket.fd = noDescriptor
	c.releaseBuffers()
	if c.buffers != nil || c.usage.buffers != 0 {
		c.chargeKeptBuffers()
	}
}

// readDirectly reads and works until it must wait for the socket, or stop.
//
// A read that does not fill the buffer has drained the socket, so the next read, which would only
// say so, is skipped. That can overlook a close that came with the data. Writing to a closed peer
// draws an event of its own; in every other case the read is made, at the latest after recheckAfter.
func (c *Conn) readDirectly() (stop bool) {
	for !c.Killed() {
		if c.buffers.in.full && !c.mayGrowInput() {
			break
		}
		space := c.inputSpace()
		n, err := c.Socket.receive(space)
		if t := c.Socket.tls; t != nil && t.hasRecords() { // an alert, or the answer to a change of keys
			c.Flush(Now)
		}
		switch {
		case err == syscall.EINTR: //nolint:errorlint // a bare errno, on the hot path
			continue
		case err == syscall.EAGAIN: //nolint:errorlint // as above
			c.work(0, false)
			c.socketDrained.Store(true)
			return c.isOver()
		case err != nil || n == 0:
			c.ended = true
			return true
		}
		c.received(n)
		c.work(n, n < len(space))
		if c.isOver() || c.woken.Load() {
			return true
		}
		if c.flushed && n < len(space) && c.sentMultipleBatches && !c.session.Pending().Queued {
			return false
		}
		c.sentMultipleBatches = true
	}
	return true
}

// readPlainly is for a connection without a descriptor of its own.
func (c *Conn) readPlainly() error {
	c.acquireBuffers()
	c.work(0, false)
	if c.isOver() {
		return nil
	}
	c.socketDrained.Store(true)
	n, err := c.Socket.conn.Read(c.inputSpace())
	c.received(n)
	return err
}

func (c *Conn) inputSpace() []byte {
	return c.buffers.in.space(c.session.Pending().pinsInput(), c.Parser.Expected)
}

func (c *Conn) received(n int) {
	c.buffers.in.filled(n)
	c.bytesIn.Add(int64(n))
	c.group.Stats.BytesIn.Add(int64(n))
	if now := c.group.clock.Load(); n > 0 && (c.lastActive.Load() != now || c.socketDrained.Load()) {
		c.lastActive.Store(now)
		c.socketDrained.Store(false)
	}
}

const (
	// In one wait of so many the connection keeps reading, to learn whether the client sends more meanwhile.
	readEvery = 64
	// If it does, the connection keeps reading for so many waits.
	eagerWaits = 1024
)

// upstreamWait decides when a connection waits for an upstream without reading. That saves most clients
// two system calls, as they send nothing until they are answered, and it makes a slow upstream slow its
// clients down instead of filling memory.
type upstreamWait struct {
	relaying     bool // what Work last reported
	waits, eager uint16
}

func (u *upstreamWait) skipsRead(drained bool) bool {
	if u.eager > 0 {
		u.eager--
		return false
	}
	u.waits++
	return drained && u.waits%readEvery != 1
}

// work follows a read, and returns when the next is due.
func (c *Conn) work(received int, drained bool) {
	u, bp := &c.upstream, c.group.backpressure
	if u.relaying && received > 0 {
		u.eager = eagerWaits
	}
	for {
		c.flushed = false
		u.relaying = c.session.Work()
		if !u.relaying || c.Killed() || !bp.mustDrain(c) && len(c.Unparsed()) < largestRead && !u.skipsRead(drained) {
			break
		}
		c.waitForUpstream()
	}
	if bp != nil {
		bp.throttle(c)
	}
}

// waitForUpstream blocks on a channel, so that Wake need not interrupt a wait for the socket.
func (c *Conn) waitForUpstream() {
	c.waitingForUpstream.Store(true)
	if !c.woken.Load() {
		<-c.wakeups
	}
	c.waitingForUpstream.Store(false)
	c.woken.Store(false)
}
