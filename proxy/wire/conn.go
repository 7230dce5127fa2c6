package wire

import (
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A Session runs a connection's requests.
type Session interface {
	// Work answers all that it can. It reports whether the next request waits for an upstream, which calls Wake soon.
	Work() (relaying bool)
	// Pending describes the requests in hand. It is called only between AcquireBuffers and ReleaseBuffers.
	Pending() Pending
	// AcquireBuffers returns buffers from the pool, or new ones. The session pools them with its own
	// queue, since that points into them.
	AcquireBuffers(fresh bool) *Buffers
	ReleaseBuffers(reuse bool)
	// AbortTransaction lets go of the commands of an open transaction, whose EXEC then fails with OOM.
	AbortTransaction()
	// Name is the client's name for itself. Any goroutine may call it.
	Name() string
	// OnKill is called by Kill, and so by any goroutine and perhaps more than once.
	OnKill()
}

// Pending is what a Session has parsed and not yet answered.
type Pending struct {
	Queued, InMulti bool
	// Bytes is the size of the requests since none was last Queued, and MultiBytes that of an open transaction.
	Bytes, MultiBytes int
	// ExecBytes is that of the transactions whose EXEC is Queued.
	ExecBytes int
}

// pinsInput reports whether any request still points into the input.
func (p Pending) pinsInput() bool { return p.Queued || p.InMulti }

// Conn is the socket side of one connection. One goroutine does all its work. Others only wake it,
// except the flushBatcher, which writes for it.
type Conn struct {
	Socket Socket
	Parser resp.Parser
	// Out is the output that has yet to be flushed.
	Out resp.Writer
	// Quitting ends the connection once all that has been parsed is answered.
	Quitting bool

	// The session sets these, and they decide which limits apply. Busy is set from before a request is parsed until all are answered.
	Busy, Blocked, Monitoring, NoEvict atomic.Bool

	group   *Group
	session Session
	client  *store.Client

	buffers      *Buffers // nil while there is nothing to do
	outputQueue  outputQueue
	pendingWrite pendingWrite
	usage        bufferUsage
	idle         idleHandoff
	upstream     upstreamWait

	ended               bool // the client will send no more
	discarding          bool // the input is the rest of a request for which there was no memory
	flushed             bool // the last call of Work had output
	sentMultipleBatches bool // so readDirectly may skip the read that finds nothing

	woken, waitingForUpstream, killed, socketDrained atomic.Bool
	wakeups                                          chan struct{}

	lastActive, bytesIn, bytesOut atomic.Int64
	// idleExemptAt is when CheckTimeouts last found the client exempt from the idle timeout.
	idleExemptAt time.Time
}

// Init must come first. It has the client's push messages counted and delivered.
func (c *Conn) Init(g *Group, s Socket, session Session, client *store.Client) {
	c.group, c.Socket, c.session, c.client, c.wakeups = g, s, session, client, make(chan struct{}, 1)
	c.outputQueue.conn, c.usage.conn = c, c
	client.Meter, client.AwaitMemory, client.OnPush = c.usage.chargeOutput, c.awaitMemory, c.onPush
	client.Messages, client.MeterShared, client.OutputRoom = &g.Messages, c.usage.countOutput, c.usage.outputRoom
	if s.tls != nil {
		s.tls.socket = &c.Socket
	}
	if g.backpressure != nil {
		client.Reserve, client.ReserveOutput = c.usage.reserve, c.usage.reserveOutput
	}
	c.AllowSegments(true)
	c.idle.ownerMu.Lock()
	c.lastActive.Store(g.clock.Load())
}

// Wake makes the connection's goroutine look at its state again. It never blocks.
// A deadline in the past is the one way to interrupt a wait for the socket.
func (c *Conn) Wake() {
	if c.woken.Swap(true) {
		return
	}
	if !c.waitingForUpstream.Load() {
		_ = c.Socket.conn.SetReadDeadline(time.Unix(1, 0)) // fails only once the socket is closed
	}
	select {
	case c.wakeups <- struct{}{}:
	default:
	}
}

// ClearWake lets the next Wake take effect. It comes before a look at the state.
func (c *Conn) ClearWake() {
	_ = c.Socket.conn.SetReadDeadline(time.Time{}) // fails only once the socket is closed
	c.woken.Store(false)
}

// AwaitWake is the way to wait once Serve has returned. It may return early.
func (c *Conn) AwaitWake() { <-c.wakeups }

// Kill ends the connection without sending what it still owes. It never blocks.
func (c *Conn) Kill() {
	c.killed.Store(true)
	c.session.OnKill()
	c.usage.stop()
	_ = c.Socket.conn.SetWriteDeadline(time.Unix(1, 0)) // fails only once the socket is closed
	c.Wake()
}

func (c *Conn) Killed() bool { return c.killed.Load() }

// killOverLimit closes a connection that has passed a limit. Any goroutine may call it.
func (c *Conn) killOverLimit(count *atomic.Int64, setting string, limit int64) {
	if !c.killed.Swap(true) {
		count.Add(1)
		c.group.Log.Warn("closing a client that passed a limit", "setting", setting, "bytes", limit,
			"client", c.client.ID, "name", c.session.Name(), "from", c.Socket.RemoteAddress(),
			"buffers", c.usage.total.Load(), "unparsed", c.usage.unparsed.Load(), "multi", c.usage.multi.Load(), "unsent", c.usage.unsent())
		c.Kill()
	}
}

// Close closes the socket, and gives the buffers' memory back.
func (c *Conn) Close() {
	c.pendingWrite.flush(&c.outputQueue)
	c.client.EndPushes()
	c.usage.stop()
	if !c.Killed() && !c.HasQueuedOutput() {
		c.Socket.sendCloseNotify()
	}
	_ = c.Socket.conn.Close() // the client sees the failure, if there is one
	c.usage.release()
}

func (c *Conn) idleTime() time.Duration {
	return time.Duration(c.group.clock.Load()-c.lastActive.Load()) * time.Millisecond
}

// CheckTimeouts enforces the limits that depend on time, and wakes a newly idle connection once: see recheckAfter.
func (c *Conn) CheckTimeouts(now time.Time) {
	if !c.socketDrained.Load() && c.idleTime() >= recheckAfter {
		c.Wake()
	}
	c.usage.checkSoftLimit(now)
	if c.HasQueuedOutput() {
		c.outputQueue.quietFor() // for a later look to compare with
	}
	if c.Busy.Load() || c.usage.throttled.Load() || c.Blocked.Load() || c.isSubscriber() {
		c.idleExemptAt = now
	}
	// The clock that idleTime reads is coarse, so it may be up to a tick ahead.
	timeout := setting.Duration(c.group.Limits.idleSeconds.Load(), time.Second)
	if timeout > 0 && c.idleTime() > timeout+TickInterval && now.Sub(c.idleExemptAt) > timeout+TickInterval {
		c.Kill()
	}
}

// isSubscriber counts a monitor as one, since neither can be slowed by not running its commands.
func (c *Conn) isSubscriber() bool { return c.client.Subscribed.Load() || c.Monitoring.Load() }

// Info is a connection's part of CLIENT LIST and INFO.
type Info struct {
	Idle time.Duration
	// The sizes of the unparsed input, the room behind it, an open transaction, the unsent output, and all together.
	Unparsed, Room, Multi, Output, Total int64
	OutputChunks                         int
	BytesIn, BytesOut                    int64
}

// Info may be called by any goroutine.
func (c *Conn) Info() Info {
	u := &c.usage
	return Info{
		Idle: c.idleTime(), Unparsed: u.unparsed.Load(), Room: u.room.Load(), Multi: u.multi.Load(), Output: u.unsent(),
		Total: connectionBytes + max(0, u.total.Load()) + c.outputQueue.shared.Load(), OutputChunks: c.outputQueue.length(), BytesIn: c.bytesIn.Load(), BytesOut: c.bytesOut.Load(),
	}
}
