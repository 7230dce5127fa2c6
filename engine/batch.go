package engine

import (
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/pubsub"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
)

const (
	// batchTime is how long a batch runs before it gives up the lock and has its replies sent.
	batchTime = time.Millisecond
	// A quick command with this many arguments, or a bulky request or reply, is timed by itself after all.
	bulkyArgs = 64
)

func (c *session) runBatch(calls []store.Call, began time.Duration) (done int, stop store.Stop) {
	e, out := c.engine, c.tx.Out
	watch := stopwatch{calls: calls, last: began}
	limit := out.Size() + keyspace.BatchOutput
	for ; done < len(calls) && out.Size() < limit && watch.total < batchTime && !c.postponed; done++ {
		call := &calls[done]
		if call.Reply == nil && !c.checkOOM(call) { // first, since it may evict what the call needs
			continue
		}
		if len(call.Dependencies) > 0 && e.rows.LacksAny(call.Dependencies) {
			stop = store.Missing
			break
		}
		if call.Cached != nil && e.ks.Versions.Current(call.CachedVersion, e.ks.Now) {
			call.Result.L1Hit = true
		}
		alone := !call.IsAnswered() && !isQuick(call) && !isQuickTransaction(call)
		if alone && watch.next < done {
			watch.lap(done, e.ks.Tick())
			if e.rows.LacksAny(call.Dependencies) { // a copy has expired with that tick
				stop = store.Missing
				break
			}
		}
		done += c.run(call, c.mayFollow(call, calls[done+1:]))
		call = &calls[done]
		c.endCall(call)
		if c.wait != nil {
			stop = store.Waiting
			break
		}
		if alone || call.Result.End-call.Result.Start > keyspace.BulkyBytes {
			watch.lap(done+1, e.ks.Tick())
		} else if call.IsAnswered() && watch.next == done {
			watch.next++ // it took no time worth a clock reading before the next
		}
		e.serveWaiters()
		c.tx.Client.DrainPushes(out)
		if c.tx.Client.Messages.Lags() {
			limit = 0 // the proxy paces the rest
		}
	}
	if c.postponed {
		done-- // the last call has no reply yet
	}
	if watch.next < done {
		watch.lap(done, e.ks.Tick())
	}
	return done, stop
}

// endCall forgets what held only for an outermost call.
func (c *session) endCall(call *store.Call) {
	if c.tx.Overlay != nil {
		c.tx.DiscardOverlay()
	}
	if c.tx.Client.CachingAsked.Load() && c.wait == nil && !c.postponed {
		pubsub.EndCachingRequest(c.tx.Client, call)
	}
}

// mayFollow returns the calls that may share a call's run: none, if runBatch has work to do after it.
func (c *session) mayFollow(call *store.Call, behind []store.Call) []store.Call {
	if c.tx.Client.Tracking.Load() || !isPlain(call) {
		return nil
	}
	return behind
}

func isQuick(call *store.Call) bool { return call.Spec.Is(command.Quick) && isSmall(call) }

func isSmall(call *store.Call) bool {
	return len(call.Args) < bulkyArgs && len(call.Args[len(call.Args)-1]) < keyspace.BulkyBytes
}

// isQuickTransaction spares the usual short EXEC its own two clock readings.
func isQuickTransaction(call *store.Call) bool {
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
	calls []store.Call
	next  int // the first call not yet timed
	last  time.Duration
	total time.Duration
}

func (s *stopwatch) lap(end int, now time.Duration) {
	span := now - s.last
	each := span / time.Duration(end-s.next)
	for i, timed := 0, s.calls[s.next:end]; i < len(timed); i++ {
		timed[i].Result.Took = each
	}
	s.next, s.last, s.total = end, now, s.total+span
}

// prefetch overlaps the cache misses of a batch's lookups.
func (c *session) prefetch(calls []store.Call) {
	if keys := c.tx.DB.Keys; keys.WorthPrefetching() && (len(calls) > 1 || calls[0].Queued != nil) {
		addPrefetches(keys, calls)
		keys.Prefetch()
	}
	if first := calls[0].Spec; len(calls) > 1 && (first == command.ZAdd || first == command.ZIncrBy) {
		c.engine.scores.Prefetch(&c.tx, calls)
	}
}

func addPrefetches(keys *hashtable.Table, calls []store.Call) (room bool) {
	room = true
	for i := 0; i < len(calls) && room; i++ {
		switch call := &calls[i]; {
		case call.Reply != nil || call.Cached != nil:
		case call.Spec.FirstKey > 0:
			room = keys.AddPrefetch(call.Args[call.Spec.FirstKey])
		case call.Queued != nil:
			room = addPrefetches(keys, call.Queued)
		case call.Spec.Group == command.GroupScripting && len(call.Args) > 3:
			room = keys.AddPrefetch(call.Args[3]) // the first key, if it has any
		}
	}
	return room
}
