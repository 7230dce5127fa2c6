package engine

import (
	"container/list"
	"time"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// A wait is a blocked command. When one of its keys changes, whoever holds the lock runs its handler
// again, so that waiters are served in order and before any later command.
type wait struct {
	keyspace.BlockSpec
	call  store.Call // its arguments stay in place, as the connection is parked
	elems map[string]*list.Element
	timer *time.Timer

	blockedAgain bool
	finished     bool
	reply        resp.Writer
	charged      int64 // for the reply, until the connection takes it
}

// Block implements keyspace.Session.
func (c *session) Block(b keyspace.BlockSpec) {
	if c.wait != nil {
		c.wait.blockedAgain = true
		return
	}
	w := &wait{BlockSpec: b, call: *c.tx.Call, elems: map[string]*list.Element{}, reply: resp.Writer{RESP3: c.tx.Out.RESP3, Guard: c}}
	c.wait = w
	for _, key := range b.Keys {
		name := string(key)
		if w.elems[name] != nil {
			continue
		}
		if c.tx.DB.Waiters[name] == nil {
			c.tx.DB.Waiters[name] = list.New()
		}
		w.elems[name] = c.queueIn(c.tx.DB.Waiters[name])
	}
	if b.Timeout > 0 {
		w.timer = time.AfterFunc(b.Timeout, func() {
			c.engine.ks.Lock()
			defer c.engine.ks.Unlock()
			if c.wait == w && !w.finished {
				w.GiveUp(&w.reply)
				c.finishWaiting()
			}
		})
	}
}

// queueIn keeps stream readers ahead of waiters for other types, with whom they never compete. They
// alone care for a key that has gone, so serving one that is drained can stop at the first other.
func (c *session) queueIn(queue *list.List) *list.Element {
	for elem := queue.Back(); elem != nil; elem = elem.Prev() {
		if ahead, _ := elem.Value.(*session); c.wait.Kind != keyspace.KindStream || ahead.wait.Kind == keyspace.KindStream {
			return queue.InsertAfter(c, elem)
		}
	}
	return queue.PushFront(c)
}

// finishWaiting hands the reply in c.wait to the client.
func (c *session) finishWaiting() {
	c.stopWaiting()
	c.tx.Client.Host.Wake()
}

func (c *session) stopWaiting() {
	w := c.wait
	if w == nil || w.finished {
		return
	}
	w.finished = true
	if w.timer != nil {
		w.timer.Stop()
	}
	for name, elem := range w.elems {
		queue := c.tx.DB.Waiters[name]
		queue.Remove(elem)
		if queue.Len() == 0 {
			delete(c.tx.DB.Waiters, name)
		}
	}
}

// resume is Do for a session that has been waiting.
func (c *session) resume(call *store.Call, out *resp.Writer) (done int, stop store.Stop) {
	if !c.wait.finished {
		if call.Abort == nil {
			return 0, store.Waiting
		}
		c.wait.reply.Error(call.Abort)
		call.Result.Interrupted = true
		c.stopWaiting()
	}
	call.Result.Start = out.Len()
	if reply := c.wait.reply.Buf; out.Len() == 0 && len(reply) > cap(out.Buf) {
		out.Buf = reply
	} else {
		out.Raw(reply)
	}
	call.Result.End = out.Len()
	c.forgetWait()
	return 1, store.Proceed
}

func (c *session) forgetWait() {
	if c.wait != nil {
		c.engine.ks.Memory.Budget.Charge(-c.wait.charged)
		c.wait = nil
	}
}

// serveWaiters runs after each outermost command, so a transaction or script is over before anyone is served.
func (e *Engine) serveWaiters() {
	for len(e.ks.Ready) > 0 {
		e.serveReady()
	}
}

func (e *Engine) serveReady() {
	running, ready := e.ks.Running, e.ks.Ready
	e.ks.Ready = nil
	for _, r := range ready {
		serveWaitersOf(r.DB, r.Key)
	}
	e.ks.Running = running
}

func serveWaitersOf(db *keyspace.DB, key string) {
	queue := db.Waiters[key]
	if queue == nil {
		return
	}
	for elem := queue.Front(); elem != nil; {
		c, _ := elem.Value.(*session)
		elem = elem.Next()
		switch e := db.Find(unsafex.Bytes(key)); {
		case c.wait.EvenIfGone || e.Exists() && e.Kind() == c.wait.Kind:
			c.retry()
		case !e.Exists() && c.wait.Kind != keyspace.KindStream:
			return
		}
	}
}

func (c *session) retry() {
	w, out := c.wait, c.tx.Out
	// What is taken for a client that has gone is lost. Its connection will notice, and end the wait.
	if w.call.Spec.Is(command.Write) && c.tx.Client.Host.Gone() {
		return
	}
	c.engine.ks.Running, c.tx.Out, w.blockedAgain = &c.tx, &w.reply, false
	c.run(&w.call, nil)
	c.tx.Out = out
	if !w.blockedAgain {
		w.charged = int64(cap(w.reply.Buf))
		c.engine.ks.Memory.Budget.Charge(w.charged)
		c.finishWaiting()
	}
}

// countAwaitedIfGone counts the keys whose deletion would wake a client.
func (e *Engine) countAwaitedIfGone() (keys int) {
	for _, db := range e.ks.DBs {
		for _, queue := range db.Waiters {
			for elem := queue.Front(); elem != nil; elem = elem.Next() {
				if c, _ := elem.Value.(*session); c.wait.EvenIfGone {
					keys++
					break
				}
			}
		}
	}
	return keys
}
