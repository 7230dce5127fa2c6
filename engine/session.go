package engine

import (
	"github.com/tiercel-cache/tiercel/engine/pubsub"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A session is one client's store.Conn.
type session struct {
	engine *Engine
	client *store.Client
	db     *database
	// holdsLock is true during Do, when the host may call back. Only the client's goroutine uses it.
	holdsLock bool

	out  *resp.Writer
	call *store.Call // the innermost one running
	// nested is set inside a transaction or script, where nothing may block.
	nested bool
	// inScript is set while one of a script's commands runs.
	inScript bool

	overlay    []overlaid
	watch      watchState
	wait       *wait
	subscriber pubsub.Subscriber
	tracking   *tracking // nil when off
}

// Open starts a client's session, in database 0.
func (e *Engine) Open(client *store.Client) store.Conn {
	c := &session{engine: e, client: client, db: e.dbs[0], subscriber: pubsub.Subscriber{Client: client}}
	c.arrive()
	if e.disk != nil {
		return e.openDurable(c)
	}
	return c
}

// Do runs calls under one hold of the lock.
func (c *session) Do(calls []store.Call, out *resp.Writer) (done int, stop store.Stop) {
	e := c.engine
	if e.mu.Lock(); e.memory.budget.IsOverdrawn() {
		c.awaitMemory()
	}
	if e.scripting.busyScript != nil && c.answerIfBusy(&calls[0], out) {
		return 1, store.Proceed
	}
	began := e.tick()
	c.holdsLock = true
	defer c.leave(out, cap(out.Buf))

	if c.wait != nil {
		defer c.client.DrainPushes(out) // what the command caused follows its reply
		return c.resume(&calls[0], out)
	}
	c.client.DrainPushes(out)
	if e.disk != nil && e.disk.stalls(calls) {
		return 0, store.Proceed
	}
	e.running, c.out, out.Guard = c, out, c
	c.prefetch(calls)
	return c.runBatch(calls, began)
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

func (c *session) runOutermost(call *store.Call) {
	if len(call.Dependencies) > 0 {
		c.runWithDependencies(call)
	} else {
		c.run(call)
	}
	if c.overlay != nil {
		c.discardOverlay()
	}
	if c.tracking != nil && c.wait == nil {
		c.endCachingRequest(call)
	}
}

func (c *session) runInnermost(call *store.Call) {
	switch {
	case call.Reply == nil && !c.checkOOM(call):
	case len(call.Dependencies) > 0:
		c.runNestedWithDependencies(call)
	default:
		c.run(call)
	}
}

// run appends a call's reply to c.out, unless the call blocks.
func (c *session) run(call *store.Call) {
	out := c.out
	call.Result.Start = out.Len()
	c.call = call
	var err error
	if call.Reply != nil {
		out.Constant(call.Reply)
	} else if call.Result.L1Hit {
		out.Constant(call.Cached)
	} else if run := c.engine.handlers[call.Spec.ID]; run != nil {
		if err = c.invoke(run, call.Args); c.tracking != nil {
			c.trackRead(call)
		}
	} else {
		err = c.client.Host.Run(call, out)
	}
	if err != nil {
		c.replyError(err)
	}
	if call.WantStamp && !call.IsAnswered() {
		call.Result.L1Miss = true
		if err == nil && len(c.overlay) == 0 {
			call.Result.Stamp = c.db.stamp(call.Args[call.Spec.FirstKey])
		}
	}
	call.Result.End = out.Len()
}

// replyError replaces whatever the running call has written.
func (c *session) replyError(err error) {
	c.out.Truncate(c.call.Result.Start)
	c.out.Error(err)
}

// runNested runs a command of a transaction or script, and has the host account for it.
func (c *session) runNested(call *store.Call, fromScript bool) {
	outer, wasNested := c.call, c.nested
	c.nested, c.inScript = true, fromScript
	if call.Reply != nil || isQuick(call) {
		c.runInnermost(call)
	} else {
		began := c.engine.clock.read()
		c.runInnermost(call)
		call.Result.Took = c.engine.clock.read() - began
	}
	c.call, c.nested, c.inScript = outer, wasNested, false
	c.client.Host.Record(call, c.out.Buf[call.Result.Start:], fromScript)
}

// Stats describes the keyspace, also from within Do.
func (c *session) Stats() store.Stats {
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
	c.engine.broker.UnsubscribeAll(&c.subscriber)
	c.updateSubscriptionCounts()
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

type sessionSet map[*session]struct{}

// join adds a session to the named set, making it and the map if need be.
func join(sets *map[string]sessionSet, name string, c *session) {
	if *sets == nil {
		*sets = map[string]sessionSet{}
	}
	if (*sets)[name] == nil {
		(*sets)[name] = sessionSet{}
	}
	(*sets)[name][c] = struct{}{}
}

// leave undoes join, and forgets a set that is then empty.
func leave(sets map[string]sessionSet, name string, c *session) {
	if delete(sets[name], c); len(sets[name]) == 0 {
		delete(sets, name)
	}
}
