package engine

import (
	"time"

	"github.com/tiercel-cache/tiercel/engine/packed"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A batch gives up the lock, and has its replies sent, once it has used this much time or output.
const (
	batchTime   = time.Millisecond
	batchOutput = 256 << 10
	// A quick command with a request or reply this large is timed by itself after all.
	bulkyBytes = 32 << 10
	bulkyArgs  = 64
)

// A handler runs one command whose arity is right. It either writes one reply to c.out, or returns
// an error, which replaces whatever it wrote. It checks all that can fail before it changes anything.
type handler func(c *session, args [][]byte) error

type handlerTable [command.MaxID]handler

var handlers handlerTable

func bind(family map[*command.Spec]handler) {
	for spec, run := range family {
		handlers[spec.ID] = run
	}
}

// A session is one client's l2.Conn.
type session struct {
	engine *Engine
	client *l2.Client
	db     *database
	// holdsLock is true during Do, when the host may call back. Only the client's goroutine uses it.
	holdsLock bool

	out  *resp.Writer
	call *l2.Call // the innermost one running
	// nested is set inside a transaction or script, where nothing may block.
	nested bool
	// inScript is set while one of a script's commands runs.
	inScript bool

	overlay       []overlaid
	watch         watchState
	wait          *wait
	subscriptions subscriptions
	tracking      *tracking // nil when off
}

// Open starts a client's session, in database 0.
func (e *Engine) Open(client *l2.Client) l2.Conn {
	c := &session{engine: e, client: client, db: e.dbs[0]}
	c.arrive()
	if e.disk != nil {
		return e.openDurable(c)
	}
	return c
}

// Do runs calls under one hold of the lock.
func (c *session) Do(calls []l2.Call, out *resp.Writer) (done int, stop l2.Stop) {
	e := c.engine
	if e.mu.Lock(); e.memory.budget.IsOverdrawn() {
		c.awaitMemory()
	}
	if e.scripting.overrun != nil && c.answerIfBusy(&calls[0], out) {
		return 1, l2.Proceed
	}
	began := e.tick()
	c.holdsLock = true
	defer c.leave(out, cap(out.Buf))

	if c.wait != nil {
		defer c.client.Collect(out) // what the command caused follows its reply
		return c.resume(&calls[0], out)
	}
	c.client.Collect(out)
	e.running, c.out, out.Guard = c, out, c
	c.prefetch(calls)

	watch := stopwatch{calls: calls, last: began}
	limit := out.Size() + batchOutput
	for ; done < len(calls) && out.Size() < limit && watch.total < batchTime; done++ {
		call := &calls[done]
		if call.Reply == nil && !c.passesGuard(call) { // first, since it may evict what the call needs
			continue
		}
		if len(call.Needs) > 0 && c.lacksAny(call.Needs) {
			stop = l2.Missing
			break
		}
		if call.Cached != nil && e.versions.Current(call.Stamp, e.now) {
			call.Reply = call.Cached
		}
		alone := call.Reply == nil && !isQuick(call) && !isQuickTransaction(call)
		if alone && watch.next < done {
			if watch.lap(done, e.tick()); c.lacksAny(call.Needs) { // a copy has expired with that tick
				stop = l2.Missing
				break
			}
		}
		c.runOutermost(call)
		if c.wait != nil {
			stop = l2.Waiting
			break
		}
		if alone || call.End-call.Start > bulkyBytes {
			watch.lap(done+1, e.tick())
		}
		if len(e.ready) > 0 {
			e.serveWaiters()
		}
		c.client.Collect(out)
	}
	if watch.next < done {
		watch.lap(done, e.tick())
	}
	return done, stop
}

// leave takes the size that the output's buffer had at first.
func (c *session) leave(out *resp.Writer, buffer int) {
	out.Guard = nil
	// Unlocking may run other clients before this one's connection can charge its buffer.
	if grown := int64(cap(out.Buf) - buffer); grown > bulkyBytes {
		c.engine.memory.budget.Charge(grown)
		defer c.engine.memory.budget.Charge(-grown)
	}
	if c.engine.isFull() {
		c.engine.findRoom(0) // the batch may have freed some
	}
	c.holdsLock, c.out, c.call = false, nil, nil
	c.engine.unlock()
}

func isQuick(call *l2.Call) bool {
	return call.Spec.Is(command.Quick) && len(call.Args) < bulkyArgs && len(call.Args[len(call.Args)-1]) < bulkyBytes
}

// isQuickTransaction spares the usual short EXEC its own two clock readings.
func isQuickTransaction(call *l2.Call) bool {
	const mostCommands = 8
	if call.Spec != command.Exec || len(call.Queued) > mostCommands {
		return false
	}
	for i := range call.Queued {
		if !isQuick(&call.Queued[i]) {
			return false
		}
	}
	return true
}

// A stopwatch times calls with few clock readings: quick ones in a row share one, evenly.
type stopwatch struct {
	calls []l2.Call
	next  int // the first call not yet timed
	last  time.Duration
	total time.Duration
}

func (s *stopwatch) lap(end int, now time.Duration) {
	span := now - s.last
	each := span / time.Duration(end-s.next)
	for ; s.next < end; s.next++ {
		s.calls[s.next].Took = each
	}
	s.last, s.total = now, s.total+span
}

func (c *session) runOutermost(call *l2.Call) {
	if len(call.Needs) > 0 {
		c.runWithNeeds(call)
	} else {
		c.run(call)
	}
	if c.tracking != nil && c.wait == nil {
		c.endCachingRequest(call)
	}
}

func (c *session) runInnermost(call *l2.Call) {
	switch {
	case call.Reply == nil && !c.passesGuard(call):
	case len(call.Needs) > 0:
		c.runNestedWithNeeds(call)
	default:
		c.run(call)
	}
}

// run appends a call's reply to c.out, unless the call blocks.
func (c *session) run(call *l2.Call) {
	out := c.out
	call.Start = out.Len()
	c.call = call
	var err error
	if call.Reply != nil {
		out.Constant(call.Reply)
	} else if run := c.engine.handlers[call.Spec.ID]; run != nil {
		if err = c.invoke(run, call.Args); c.tracking != nil {
			c.trackRead(call)
		}
	} else {
		err = c.client.Host.Run(call, out)
	}
	if err != nil {
		out.Truncate(call.Start)
		out.Error(err)
	}
	if call.WantStamp && call.Reply == nil {
		if call.Stamp = (l2.Stamp{}); err == nil && len(c.overlay) == 0 {
			call.Stamp = c.db.stamp(call.Args[call.Spec.FirstKey])
		}
	}
	call.End = out.Len()
}

// runNested runs a command of a transaction or script, and has the host account for it.
func (c *session) runNested(call *l2.Call, fromScript bool) {
	outer, wasNested := c.call, c.nested
	c.nested, c.inScript = true, fromScript
	if call.Reply != nil || isQuick(call) {
		c.runInnermost(call)
	} else {
		began := c.engine.clock.read()
		c.runInnermost(call)
		call.Took = c.engine.clock.read() - began
	}
	c.call, c.nested, c.inScript = outer, wasNested, false
	c.client.Host.Record(call, c.out.Buf[call.Start:], fromScript)
}

// prefetch overlaps the cache misses of a batch's lookups.
func (c *session) prefetch(calls []l2.Call) {
	if keys := c.db.keys; keys.WorthPrefetching() && (len(calls) > 1 || calls[0].Queued != nil) {
		expectKeys(keys, calls)
		keys.Prefetch()
	}
	if first := calls[0].Spec; len(calls) > 1 && (first == command.ZAdd || first == command.ZIncrBy) {
		c.prefetchScores(calls)
	}
}

func expectKeys(keys *packed.Table, calls []l2.Call) (room bool) {
	room = true
	for i := 0; i < len(calls) && room; i++ {
		switch call := &calls[i]; {
		case call.Reply != nil || call.Cached != nil:
		case call.Spec.FirstKey > 0:
			room = keys.Expect(call.Args[call.Spec.FirstKey])
		case call.Queued != nil:
			room = expectKeys(keys, call.Queued)
		case call.Spec.Group == command.GroupScripting && len(call.Args) > 3:
			room = keys.Expect(call.Args[3]) // the first key, if it has any
		}
	}
	return room
}

// Stats describes the keyspace, also from within Do.
func (c *session) Stats() l2.Stats {
	if c.holdsLock {
		return c.engine.statsLocked()
	}
	return c.engine.Stats()
}

// Reset returns to the state of a new connection.
func (c *session) Reset() {
	c.engine.lock()
	defer c.engine.unlock()
	c.reset()
}

func (c *session) reset() {
	c.stopWaiting()
	c.forgetWait()
	c.unwatchAll()
	c.unsubscribeFromAll()
	c.setTracking(nil)
	c.use(c.engine.dbs[0])
}

func (c *session) forget() {
	c.reset()
	delete(c.engine.sessions, c.client.ID)
}

func (c *session) use(db *database) {
	c.db = db
	c.client.DB.Store(int32(db.number))
}
