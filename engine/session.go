package engine

import (
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/rowcache"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A session is one client's store.Conn.
type session struct {
	engine *Engine
	tx     keyspace.Tx
	// holdsLock is true during Do, when the host may call back. Only the client's goroutine uses it.
	holdsLock bool

	prober      rowcache.Prober
	watchedKeys keyspace.Watch
	watchedRows cache.WatchedRows
	wait        *wait

	// charged is the output's growth that the budget has been told of. Only the client's goroutine uses it.
	charged int64
	// postponed is set when a call has stopped the batch for a shortage, and lastAttempt when it must come to an answer.
	postponed, lastAttempt bool
	shortage               shortage
	// admitted is what room was made for before the running transaction.
	admitted transactionNeeds
	// scriptLacks is the room for want of which a script's command has just been refused.
	scriptLacks int64
}

// Open starts a client's session, in database 0.
func (e *Engine) Open(client *store.Client) store.Conn {
	c := &session{engine: e, prober: e.rows.NewProber()}
	c.tx = keyspace.Tx{Keyspace: e.ks, DB: e.ks.DBs[0], Client: client, Session: c}
	c.arrive()
	if e.disk != nil {
		return e.openDurable(c)
	}
	return c
}

// Do runs calls under one hold of the lock. It takes it again for a call that has had to wait for a collection.
func (c *session) Do(calls []store.Call, out *resp.Writer) (done int, stop store.Stop) {
	if c.engine.disk == nil { // or the replies have yet to wait for the log
		defer c.chargeOutput(0)
	}
	done, stop = c.attempt(calls, out)
	for attempts := 2; c.postponed; attempts++ {
		c.shortage.relieve(c.engine.ks.Memory.Budget)
		c.postponed, c.lastAttempt = false, attempts == mostAttempts
		var repeated int
		repeated, stop = c.attempt(calls[done:done+1], out)
		done += repeated
		if !c.postponed {
			c.lastAttempt, c.shortage = false, shortage{}
		}
	}
	return done, stop
}

func (c *session) attempt(calls []store.Call, out *resp.Writer) (done int, stop store.Stop) {
	e := c.engine
	e.mu.Lock()
	if e.ks.Memory.Budget.IsOverdrawn() {
		c.awaitMemory()
	}
	if e.runner.IsBusy() && c.answerIfBusy(&calls[0], out) {
		return 1, store.Proceed
	}
	began := e.ks.Tick()
	c.holdsLock = true
	defer c.leave(out, cap(out.Buf))

	if c.wait != nil {
		defer c.tx.Client.DrainPushes(out) // what the command caused follows its reply
		return c.resume(&calls[0], out)
	}
	c.tx.Client.DrainPushes(out)
	if e.disk != nil && e.disk.Stalls(calls) || c.postponeIfCrowded(calls, began) {
		return 0, store.Proceed
	}
	e.ks.Running, c.tx.Out, out.Guard = &c.tx, out, c
	c.prober.CancelUnclaimed()
	c.prefetch(calls)
	done, stop = c.runBatch(calls, began)
	if stop == store.Missing {
		c.prober.Missed(calls[done:])
	}
	return done, stop
}

// leave takes the size that the output's buffer had at first.
func (c *session) leave(out *resp.Writer, buffer int) {
	out.Guard = nil
	// Unlocking may run other clients before this one's connection can charge its buffer.
	if grown := int64(cap(out.Buf) - buffer); grown > keyspace.BulkyBytes {
		c.chargeOutput(grown)
	}
	if m := &c.engine.ks.Memory; m.IsFull() && !m.MustVerify(0) {
		m.FindRoom(0) // the batch may have freed some
	}
	c.holdsLock, c.tx.Out, c.tx.Call = false, nil, nil
	c.engine.unlock()
}

// Probe implements store.Conn.
func (c *session) Probe(calls []store.Call) { c.prober.Probe(calls) }

// Stats describes the keyspace, also from within Do.
func (c *session) Stats() store.Stats {
	if c.holdsLock {
		return c.engine.statsLocked()
	}
	return c.engine.Stats()
}

// Reset returns to the state of a new connection.
func (c *session) Reset() {
	c.engine.ks.Lock()
	defer c.engine.ks.Unlock()
	c.reset()
}

func (c *session) reset() {
	c.stopWaiting()
	c.forgetWait()
	c.prober.CancelUnclaimed()
	c.unwatchAll()
	c.engine.broker.Forget(c.tx.Client)
	c.engine.tracker.Set(c.tx.Client, nil)
	c.tx.Use(c.engine.ks.DBs[0])
}

func (c *session) forget() {
	c.reset()
	delete(c.engine.sessions, c.tx.Client.ID)
}
