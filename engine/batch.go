package engine

import (
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A batch gives up the lock, and has its replies sent, once it has used this much time or output.
const (
	batchTime   = time.Millisecond
	batchOutput = 256 << 10
	// A quick command with a request or reply this large is timed by itself after all.
	bulkyBytes = 32 << 10
	bulkyArgs  = 64
)

func (c *session) runBatch(calls []store.Call, began time.Duration) (done int, stop store.Stop) {
	e, out := c.engine, c.out
	watch := stopwatch{calls: calls, last: began}
	limit := out.Size() + batchOutput
	for ; done < len(calls) && out.Size() < limit && watch.total < batchTime; done++ {
		call := &calls[done]
		if call.Reply == nil && !c.checkOOM(call) { // first, since it may evict what the call needs
			continue
		}
		if len(call.Dependencies) > 0 && c.lacksAny(call.Dependencies) {
			stop = store.Missing
			break
		}
		if call.Cached != nil && e.versions.Current(call.CachedStamp, e.now) {
			call.Result.L1Hit = true
		}
		alone := !call.IsAnswered() && !isQuick(call) && !isQuickTransaction(call)
		if alone && watch.next < done {
			if watch.lap(done, e.tick()); c.lacksAny(call.Dependencies) { // a copy has expired with that tick
				stop = store.Missing
				break
			}
		}
		if !alone && c.tracking == nil && c.isPlain(call) {
			done += c.runPlain(calls[done:]) - 1
		} else if c.runOutermost(call); c.wait != nil {
			stop = store.Waiting
			break
		}
		if alone || calls[done].Result.End-calls[done].Result.Start > bulkyBytes {
			watch.lap(done+1, e.tick())
		} else if call.IsAnswered() && watch.next == done {
			watch.next++ // it took no time worth a clock reading before the next
		}
		if len(e.ready) > 0 {
			e.serveWaiters()
		}
		c.client.DrainPushes(out)
	}
	if watch.next < done {
		watch.lap(done, e.tick())
	}
	return done, stop
}

// isPlain reports whether a call wants nothing but its handler, which cannot block.
func (c *session) isPlain(call *store.Call) bool {
	return call.Reply == nil && !call.WantStamp && len(call.Dependencies) == 0 &&
		call.Spec.Flags&(command.Quick|command.Blocking) == command.Quick && c.engine.handlers[call.Spec.ID] != nil
}

// runPlain is run for a plain, quick call that has passed checkOOM, and for as many such calls behind it
// as leave runBatch nothing to do between them. It returns how many it has answered.
func (c *session) runPlain(calls []store.Call) (done int) {
	defer func() {
		if c.engine.memory.abortingReply {
			c.replyError(c.abortReply(recover()))
			c.call.Result.End, done = c.out.Len(), done+1
		}
	}()
	limit := c.out.Size() + bulkyBytes
	for call := &calls[0]; ; {
		call.Result.Start, c.call = c.out.Len(), call
		if err := c.engine.handlers[call.Spec.ID](c, call.Args); err != nil {
			c.replyError(err)
		}
		call.Result.End, done = c.out.Len(), done+1
		if done >= len(calls) || c.out.Size() > limit || len(c.engine.ready) > 0 || c.client.HasPushes() {
			return done
		}
		call = &calls[done]
		if !c.isPlain(call) || !isQuick(call) || oomClasses[call.Spec.ID] != noOOMCheck && !c.hasRoomFor(call) {
			return done
		}
	}
}

func isQuick(call *store.Call) bool {
	return call.Spec.Is(command.Quick) && len(call.Args) < bulkyArgs && len(call.Args[len(call.Args)-1]) < bulkyBytes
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
	if keys := c.db.keys; keys.WorthPrefetching() && (len(calls) > 1 || calls[0].Queued != nil) {
		addPrefetches(keys, calls)
		keys.Prefetch()
	}
	if first := calls[0].Spec; len(calls) > 1 && (first == command.ZAdd || first == command.ZIncrBy) {
		c.prefetchScores(calls)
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
