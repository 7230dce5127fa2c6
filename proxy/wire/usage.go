package wire

import (
	"cmp"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/setting"
)

// connectionBytes is about what a connection costs while it holds no buffer, its stack included.
const connectionBytes = 12 << 10

// bufferUsage accounts for the memory that a connection's buffers take, and enforces the limits on its output.
type bufferUsage struct {
	conn *Conn
	// total is what is charged to the group, and far below 0 once the connection is over.
	total atomic.Int64
	// closingBytes is what total was at its end, until the goroutine has gone too.
	closingBytes atomic.Int64
	closeMu      sync.Mutex // makes that move one step
	// output is the push messages and the output queue. counted is the part of those that is left out of it,
	// since it is charged otherwise: once for all who share a message, or as a buffer that was handedOver to the queue.
	output, counted, handedOver atomic.Int64
	// replies is the buffers in which they are built.
	replies atomic.Int64
	// copying is the part of those that is about to be copied, since the socket would not take it.
	copying atomic.Int64
	// building is the output's buffer if that is large. A connection has one only while it works.
	building atomic.Int64
	// reserved is the replies of an upstream, from before they are read until they have been sent.
	reserved atomic.Int64
	// relayed is the large input of a connection to which backpressure has given the memory.
	relayed atomic.Int64
	// The input, as in Info.
	unparsed, room, multi atomic.Int64

	// discardRequest is the input to free instead of closing the connection: see noDiscard.
	discardRequest atomic.Int64
	// throttled is set while inputBackpressure holds the connection back.
	throttled atomic.Bool

	buffers   int       // the share of total that Buffers has; for the connection's goroutine
	overSince time.Time // the soft limit on output; for CheckTimeouts
}

// charge accounts for buffers that grew or shrank, and reports whether the group's total has grown.
func (u *bufferUsage) charge(bytes int) (grown bool) {
	if u.total.Add(int64(bytes)) < 0 {
		return false
	}
	u.conn.group.Stats.Buffered.Add(int64(bytes))
	u.conn.group.Memory.Charge(int64(bytes))
	return bytes > 0
}

// stop takes back all that the connection was charged, and ignores later charges.
func (u *bufferUsage) stop() {
	u.closeMu.Lock()
	defer u.closeMu.Unlock()
	if charged := u.total.Swap(math.MinInt64 / 2); charged > 0 {
		u.conn.group.Stats.Buffered.Add(-charged)
		u.conn.group.closingBytes.Add(charged)
		u.closingBytes.Add(charged)
	}
}

// release ends the budget's charge, which outlasts stop since the buffers do.
func (u *bufferUsage) release() {
	u.endDiscardRequest(cannotDiscard)
	bytes := u.closingBytes.Swap(0)
	u.conn.group.Memory.Charge(-bytes)
	u.conn.group.closingBytes.Add(-bytes)
}

// chargeGrowth evicts data before any client is closed, and then waits for closed clients' memory.
// The charge comes first, so that connections that wait meanwhile are not all promised the same room.
func (u *bufferUsage) chargeGrowth(bytes int) {
	u.buffers += bytes
	if u.charge(bytes) {
		u.freeMemory(bytes)
	}
}

func (u *bufferUsage) chargeCopy(bytes int) {
	u.replies.Add(int64(bytes))
	u.copying.Add(int64(bytes))
	u.chargeGrowth(bytes)
}

func (u *bufferUsage) freeMemory(bytes int) {
	g := u.conn.group
	g.Memory.Reclaim(0)
	g.limitBuffers()
	if !u.conn.Killed() && !u.isDiscardRequested() {
		g.awaitClosingConns()
		g.Memory.ForceGCForBuffers(int64(bytes))
	}
}

// chargeOutput accounts for output that has to wait or has left, and reports whether the
// connection is still worth keeping any for. Any goroutine may call it.
func (u *bufferUsage) chargeOutput(bytes int) (alive bool) {
	if waiting := u.output.Add(int64(bytes)); bytes > 0 {
		u.checkHardLimit(waiting + u.counted.Load())
	}
	switch {
	case !u.charge(bytes):
	case u.conn.Monitoring.Load(): // every client's command waits for this, even a PING
		u.conn.group.limitBuffersSoon()
	default:
		u.conn.group.limitBuffers()
	}
	return !u.conn.Killed()
}

// countOutput is chargeOutput for output whose memory is charged otherwise.
func (u *bufferUsage) countOutput(bytes int) (alive bool) {
	u.counted.Add(int64(bytes))
	if bytes > 0 {
		u.checkHardLimit(u.unsent())
	}
	return !u.conn.Killed()
}

func (u *bufferUsage) unsent() int64 { return u.output.Load() + u.counted.Load() }

// outputRoom is how much more output may wait within the hard limit.
func (u *bufferUsage) outputRoom() int64 {
	return cmp.Or(u.outputLimit().hard, math.MaxInt64) - u.unsent()
}

func (u *bufferUsage) outputLimit() outputLimit {
	limits := u.conn.group.Limits.output.Load()
	if u.conn.isSubscriber() {
		return limits[subscriberClass]
	}
	return limits[normalClass]
}

func (u *bufferUsage) checkHardLimit(output int64) {
	if limit := u.outputLimit().hard; 0 < limit && limit <= output {
		u.conn.killOverLimit(&u.conn.group.Stats.OutputOverruns, outputLimitSetting, limit)
	}
}

func (u *bufferUsage) checkSoftLimit(now time.Time) {
	switch limit := u.outputLimit(); {
	case limit.soft == 0 || u.unsent() < limit.soft:
		u.overSince = time.Time{}
	case u.overSince.IsZero():
		u.overSince = now
	case now.Sub(u.overSince) > setting.Duration(limit.softSeconds, time.Second):
		u.conn.killOverLimit(&u.conn.group.Stats.OutputOverruns, outputLimitSetting, limit.soft)
	}
}
