package engine

import (
	"container/list"
	"math"
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// A blockSpec says what a blocking command that found nothing waits for.
type blockSpec struct {
	keys [][]byte
	kind hashtable.Kind
	// evenIfGone also retries the command when a key is deleted or changes its type.
	evenIfGone bool
	timeout    time.Duration // 0 is none
	// atTimeout is the encoded reply then, if that is not a null array.
	atTimeout string
}

// A wait is a blocked command. When one of its keys changes, whoever holds the lock runs its handler
// again, so that waiters are served in order and before any later command.
type wait struct {
	blockSpec
	call  store.Call // its arguments stay in place, as the connection is parked
	elems map[string]*list.Element
	timer *time.Timer

	blockedAgain bool
	finished     bool
	reply        resp.Writer
	charged      int64 // for the reply, until the connection takes it
}

type readyKey struct {
	db  *database
	key string
}

// block ends a handler that has written nothing and has nothing to give yet. Where it may not wait,
// or once the time is up, the reply is a null array.
func (c *session) block(b blockSpec) error {
	switch {
	case c.nested:
		b.giveUp(c.out)
	case c.wait != nil:
		c.wait.blockedAgain = true
	default:
		c.startWaiting(b)
	}
	return nil
}

func (b *blockSpec) giveUp(out *resp.Writer) {
	if b.atTimeout != "" {
		out.Raw(unsafex.Bytes(b.atTimeout))
	} else {
		out.NullArray()
	}
}

func (c *session) startWaiting(b blockSpec) {
	w := &wait{blockSpec: b, call: *c.call, elems: map[string]*list.Element{}, reply: resp.Writer{RESP3: c.out.RESP3, Guard: c}}
	c.wait = w
	for _, key := range b.keys {
		name := string(key)
		if w.elems[name] != nil {
			continue
		}
		if c.db.waiters[name] == nil {
			c.db.waiters[name] = list.New()
		}
		w.elems[name] = c.queueIn(c.db.waiters[name])
	}
	if b.timeout > 0 {
		w.timer = time.AfterFunc(b.timeout, func() {
			c.engine.lock()
			defer c.engine.unlock()
			if c.wait == w && !w.finished {
				w.giveUp(&w.reply)
				c.finishWaiting()
			}
		})
	}
}

// queueIn keeps stream readers ahead of waiters for other types, with whom they never compete. They
// alone care for a key that has gone, so serving one that is drained can stop at the first other.
func (c *session) queueIn(queue *list.List) *list.Element {
	for elem := queue.Back(); elem != nil; elem = elem.Prev() {
		if ahead, _ := elem.Value.(*session); c.wait.kind != kindStream || ahead.wait.kind == kindStream {
			return queue.InsertAfter(c, elem)
		}
	}
	return queue.PushFront(c)
}

// finishWaiting hands the reply in c.wait to the client.
func (c *session) finishWaiting() {
	c.stopWaiting()
	c.client.Host.Wake()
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
		queue := c.db.waiters[name]
		if queue.Remove(elem); queue.Len() == 0 {
			delete(c.db.waiters, name)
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
		c.engine.memory.budget.Charge(-c.wait.charged)
		c.wait = nil
	}
}

func (db *database) signalWaiters(key []byte) {
	e := db.engine
	if last := len(e.ready) - 1; last >= 0 && e.ready[last].db == db && e.ready[last].key == string(key) {
		return
	}
	if db.waiters[string(key)] != nil {
		e.ready = append(e.ready, readyKey{db, string(key)})
	}
}

// serveWaiters runs after each outermost command, so a transaction or script is over before anyone is served.
func (e *Engine) serveWaiters() {
	running := e.running
	for len(e.ready) > 0 {
		ready := e.ready
		e.ready = nil
		for _, r := range ready {
			r.db.serveWaitersOf(r.key)
		}
	}
	e.running = running
}

func (db *database) serveWaitersOf(key string) {
	queue := db.waiters[key]
	if queue == nil {
		return
	}
	for elem := queue.Front(); elem != nil; {
		c, _ := elem.Value.(*session)
		elem = elem.Next()
		switch e := db.find(unsafex.Bytes(key)); {
		case c.wait.evenIfGone || e.Exists() && e.Kind() == c.wait.kind:
			c.retry()
		case !e.Exists() && c.wait.kind != kindStream:
			return
		}
	}
}

func (c *session) retry() {
	w, out := c.wait, c.out
	// What is taken for a client that has gone is lost. Its connection will notice, and end the wait.
	if w.call.Spec.Is(command.Write) && c.client.Host.Gone() {
		return
	}
	c.engine.running, c.out, w.blockedAgain = c, &w.reply, false
	c.run(&w.call)
	if c.out = out; !w.blockedAgain {
		w.charged = int64(cap(w.reply.Buf))
		c.engine.memory.budget.Charge(w.charged)
		c.finishWaiting()
	}
}

// timeoutInSeconds reads the timeout of a blocking list or sorted set command.
func (c *session) timeoutInSeconds(arg []byte) (time.Duration, error) {
	seconds, ok := resp.ParseFloat(arg)
	if !ok {
		return 0, resp.Error("ERR timeout is not a float or out of range")
	}
	millis := math.Ceil(seconds * 1000)
	if millis >= math.MaxInt64 {
		return 0, errTimeoutRange
	}
	return c.timeoutOf(int64(max(millis, -1)))
}

const errTimeoutRange resp.Error = "ERR timeout is out of range"

// timeoutOf checks a timeout in milliseconds.
func (c *session) timeoutOf(millis int64) (time.Duration, error) {
	switch {
	case millis < 0:
		return 0, resp.Error("ERR timeout is negative")
	case millis > math.MaxInt64-c.engine.now:
		return 0, errTimeoutRange
	}
	return time.Duration(min(millis, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond, nil
}
