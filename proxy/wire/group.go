// Package wire is the socket side of a client's connection: reading, writing, TLS, and the buffers
// between. It enforces the limits on their memory, by backpressure, by discarding a request or by
// closing the client. It knows nothing of commands: a Session turns its input into output.
package wire

import (
	"cmp"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/fanout"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/proxy/observe"
)

// A Group is what all the connections of a server share. Set the exported fields but the last two, then call Init.
type Group struct {
	Memory   *memory.Budget
	Stats    *observe.Stats
	Log      *slog.Logger
	Running  *sync.WaitGroup // counts the goroutines that write for slow readers
	Conns    func() []*Conn  // returns the open connections
	Limits   Limits
	Messages fanout.Pool

	// clock is Unix milliseconds, as of the last Tick.
	clock        atomic.Int64
	flusher      flushBatcher
	backpressure *inputBackpressure // nil with the engine
	turns        inputTurns         // only with the engine
	evicting     sync.Mutex
	limiting     atomic.Bool // for limitBuffersSoon
	// closingBytes is the buffers of closed connections whose goroutines have yet to end.
	// discardingBytes is the input that open ones have been asked to discard.
	closingBytes, discardingBytes atomic.Int64
	// waitedInVain is the clock when awaitRoom last gave up.
	waitedInVain atomic.Int64
}

// Init fits the limits to the memory that all buffers may take, if that is not 0. With relays, requests go on to an upstream.
func (g *Group) Init(memory int64, relays bool) {
	if relays {
		g.backpressure = &inputBackpressure{group: g}
	}
	g.Limits.fit(memory, relays)
	g.Messages = fanout.Pool{Memory: g.Memory, Buffered: &g.Stats.Buffered, Limit: &g.Limits.buffers, CloseStalled: g.closeStalled, Log: g.Log}
	g.Messages.Init()
}

// TickInterval is how often Tick and each connection's CheckTimeouts must be called.
const TickInterval = recheckAfter / 2

// Tick sets the coarse clock, which spares each read a look at the real one.
func (g *Group) Tick(now time.Time) { g.clock.Store(now.UnixMilli()) }

func (g *Group) limitBuffers() {
	if isShort := g.Memory.VerifiedExcess(&g.closingBytes) > 0; isShort || g.areBuffersPastLimit(0) {
		g.evictClients(isShort)
	}
}

// limitBuffersSoon is limitBuffers in the background, for a caller that must not wait for the collector.
// Those who send much are held back meanwhile.
func (g *Group) limitBuffersSoon() {
	if (g.Memory.Excess() > 0 || g.areBuffersPastLimit(0)) && !g.limiting.Swap(true) {
		go func() {
			defer g.limiting.Store(false)
			g.limitBuffers()
		}()
	}
}

// areBuffersPastLimit leaves out replies that are being read, unless an operator has chosen the limit.
func (g *Group) areBuffersPastLimit(draining int64) bool {
	limit := g.Limits.buffers.Load()
	if draining > 0 && g.hasDefaultLimit() {
		limit += draining
	}
	return 0 < limit && limit < g.Stats.Buffered.Load()-g.discardingBytes.Load()
}

func (g *Group) hasDefaultLimit() bool {
	return g.Limits.buffers.Load() == memory.ClientShare(g.Memory.Limit())
}

func (g *Group) expectDiscard(bytes int64) {
	g.closingBytes.Add(bytes)
	g.discardingBytes.Add(bytes)
}

// awaitClosingConns holds a connection back for a moment while closed ones still have the memory that it may need.
func (g *Group) awaitClosingConns() {
	const longestMillis = 100
	for i := 0; i < longestMillis && g.closingBytes.Load() > 0 && g.Memory.Excess() > 0; i++ {
		time.Sleep(time.Millisecond)
	}
}

// closeStalled closes the clients that hold shared messages and do not read, and gives their writers a moment to let go.
// It returns the longest time for which any other holder has read nothing.
func (g *Group) closeStalled() (quiet time.Duration) {
	return g.closeStalledIf(func(c *Conn) bool { return c.outputQueue.shared.Load() != 0 })
}

func (g *Group) closeStalledIf(holdsMemory func(*Conn) bool) (quiet time.Duration) {
	const longestMillis = 20
	var stalled []*Conn
	for _, c := range g.Conns() {
		if !holdsMemory(c) || c.NoEvict.Load() {
			continue
		}
		if own := c.outputQueue.quietFor(); own < fanout.StalledAfter {
			quiet = max(quiet, own)
		} else {
			stalled = append(stalled, c)
			c.killOverLimit(&g.Stats.Evicted, "maxmemory", g.Memory.Limit())
		}
	}
	for i := 0; i < longestMillis && slices.ContainsFunc(stalled, (*Conn).HasQueuedOutput); i++ {
		time.Sleep(time.Millisecond)
	}
	return quiet
}

// reclaimFromStalled closes the clients that have stopped reading, and discards the large requests that have stopped arriving.
func (g *Group) reclaimFromStalled() {
	g.closeStalledIf(func(c *Conn) bool { return c.usage.total.Load() >= largeOutput })
	for _, c := range g.Conns() {
		if c.usage.total.Load() >= largeOutput && !c.isActive() && !c.NoEvict.Load() {
			c.usage.requestDiscard()
		}
	}
}

func (c *Conn) isActive() bool {
	return c.Busy.Load() && !c.Blocked.Load() || c.usage.throttled.Load() || c.idleTime() <= fanout.StalledAfter+TickInterval
}

// draining is the memory of large replies that the client is reading, and of large requests that are on their way to
// an answer. They were let in only because there was room, and no more are meanwhile, so the memory is as good as free.
func (c *Conn) draining() int64 {
	u := &c.usage
	bytes := u.building.Load() + u.handedOver.Load() + u.reserved.Load()
	switch input := u.input(u.total.Load()); {
	case !c.isActive():
		return bytes
	case c.Busy.Load() && c.keepsUp() && u.discardRequest.Load() == cannotDiscard:
		return u.total.Load()
	case u.discardRequest.Load() == cannotDiscard && (input > 2*largestRead || u.unparsed.Load()+u.multi.Load() > smallInput):
		return bytes + max(0, input)
	}
	return bytes + u.relayed.Load()
}

// keepsUp reports whether the client has read all that it was sent, and waits for nothing but its turn.
func (c *Conn) keepsUp() bool {
	return c.usage.unsent()+c.usage.handedOver.Load()+c.usage.copying.Load() == 0 && !c.Blocked.Load()
}

// givesWay reports whether a connection's memory will come back without its being closed. It may ask it to discard its input.
func (c *Conn) givesWay(bytes, draining int64) bool {
	return draining > bytes/2 || c.usage.requestDiscard() || draining > 0 || c.keepsUp()
}

// evictClients closes the connections that hold the most, or has them discard their input, until the rest
// fit their limit, and the memory if that is short.
func (g *Group) evictClients(isShort bool) {
	if !g.evicting.TryLock() {
		return
	}
	defer g.evicting.Unlock()
	g.closeStalled()
	type holder struct {
		conn     *Conn
		bytes    int64
		draining int64
	}
	var holders []holder
	var left int64 // what the connections held that have not had their turn, but for what is draining
	var draining, queued int64
	for _, c := range g.Conns() {
		bytes, replies, stalled := max(0, c.usage.total.Load()), int64(0), c.outputQueue.isStalled()
		if !stalled {
			replies = min(bytes, c.draining())
		}
		if !stalled && g.backpressure != nil && !c.isSubscriber() { // it runs no more commands until it has read this
			queued += c.usage.output.Load()
		}
		left, draining = left+bytes-replies, draining+replies
		if bytes > 0 && !c.NoEvict.Load() {
			holders = append(holders, holder{c, bytes, replies})
		}
	}
	slices.SortFunc(holders, func(a, b holder) int { return cmp.Compare(b.bytes, a.bytes) })
	for _, h := range holders {
		c, needed := h.conn, isShort && g.closingBytes.Load()+draining < g.Memory.Excess()
		switch {
		case (needed || isShort && c.usage.isDiscardRequested()) && c.usage.requestDiscard():
		case h.bytes <= smallInput && g.hasDefaultLimit():
			return // maxclients bounds what such clients hold
		case needed && (left <= g.Memory.Reserve() || c.usage.total.Load() < h.bytes/2 && !c.Killed()):
			return // the list is out of date, and the next charge makes another
		case needed && h.draining > 0:
		case needed && c.keepsUp():
			c.Wake() // to give up its output's buffer
		case needed:
			c.killOverLimit(&g.Stats.Evicted, "maxmemory", g.Memory.Limit())
		case g.areBuffersPastLimit(draining+queued) && g.hasDefaultLimit() && c.givesWay(h.bytes, h.draining):
		case g.areBuffersPastLimit(draining + queued):
			c.killOverLimit(&g.Stats.Evicted, "maxmemory-clients", g.Limits.buffers.Load())
		default:
			return
		}
		left -= h.bytes - h.draining
	}
}
