package upstream

import (
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

const (
	// batchOutput is how much output is handed back to be sent before more is gathered.
	batchOutput = 256 << 10
	// maxBytesInFlight bounds a client's unanswered requests, and the replies that it may expect.
	maxBytesInFlight = 4 << 20
	// initialReplyBytes is the size of reply that is expected of a new client.
	initialReplyBytes = 16 << 10
)

// A session is one client's store.Conn.
type session struct {
	pipeline
	client *store.Client
	mode   client.Mode
	// sent counts the calls that have ops: the first so many of those that Do is given next.
	sent int
	// barrier is set while the last of them must finish before another starts.
	barrier bool
	// onlyCall is set while starting a call that is alone in its batch.
	onlyCall bool
	// sentScripts is the scripts whose sources have been sent since Do was last called.
	sentScripts []sentScript
	// replyBytes is about the largest of its recent replies.
	replyBytes int

	nearState
	copyReads
	reads         readCounts
	watchedSlot   int16
	watchedRows   cache.WatchedRows
	subscriptions subscriptions
	tracking      *tracking // nil when off

	// onEveryShard is set while the client has state on each primary, which a new one would lack.
	onEveryShard atomic.Bool
	tracked      atomic.Pointer[tracking] // for the goroutines of its own connections
}

// Open starts a client's session, in database 0.
func (s *Store) Open(owner *store.Client) store.Conn {
	c := &session{pipeline: s.newPipeline(owner.Host), client: owner, replyBytes: initialReplyBytes}
	c.meter, c.blockedOn = owner.Meter, new(atomic.Pointer[client.Conn])
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions[owner.ID] = c
	return c
}

func (s *Store) session(id int64) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sessions[id]
}

// Do sends as many of the calls as it may, and appends the replies that have come.
func (s *session) Do(calls []store.Call, out *resp.Writer) (done int, stop store.Stop) {
	s.client.DrainPushes(out)
	if s.sent > 0 && calls[0].Abort != nil {
		s.interrupt(calls[0].Abort)
	}
	s.mode, s.now, s.groups, s.sentScripts = client.Mode{DB: s.client.DB.Load(), RESP3: out.RESP3}, 0, nil, nil
	done, stop = s.advance(calls, out)
	s.flush()
	s.publishCounts()
	s.reads.publish(s.store)
	return done, stop
}

func (s *session) advance(calls []store.Call, out *resp.Writer) (done int, stop store.Stop) {
	for limit := out.Size() + batchOutput; done < len(calls) && out.Size() < limit; {
		if s.sent > 0 && s.finish(&calls[done], out) {
			done++
			continue
		}
		if s.sent == 0 && s.lastWasHit {
			if n := s.answerHits(calls[done:], out, limit); n > 0 {
				done += n
				continue
			}
		}
		var started step
		if s.sent == 0 {
			started = s.startFirst(calls[done:], out)
		} else if started = s.startBehind(calls[min(done+s.sent, len(calls)):]); started != dispatched {
			return done, s.waitingStop()
		}
		switch started {
		case answered:
			done++
		case dispatched:
			for s.startBehind(calls[min(done+s.sent, len(calls)):]) == dispatched {
				continue
			}
		case needsLoad:
			return done, store.Missing
		case deferred:
			return done, store.Relaying
		}
	}
	return done, store.Proceed
}

func (s *session) waitingStop() store.Stop {
	if o := &s.ops[s.head]; o.connKind == connBlocking && o.batch != nil {
		s.blockedOn.Store(o.batch.Conn)
		return store.Waiting
	}
	return store.Relaying
}

// finish appends the first call's reply, if all its ops have theirs.
func (s *session) finish(call *store.Call, out *resp.Writer) bool {
	if !s.settleFirst() {
		return false
	}
	ops := s.ops[s.head:][:s.ops[s.head].parts]
	if callsLibrary(call) {
		s.retryWithLibrary(call, &ops[0])
	}
	s.invalidateWritten(call, ops)
	reply := ops[0].reply
	if call.Result.Start = out.Len(); ops[0].merge != nil {
		ops[0].merge(ops, out)
		reply = out.Buf[call.Result.Start:]
	} else {
		ops[0].appendReply(out)
	}
	call.Result.End = out.Len()
	s.replyBytes = max(len(reply), s.replyBytes-s.replyBytes/16)
	if !s.client.Observer {
		s.reads.count(call, reply, int64(ops[0].fromL1))
	}
	s.retire(len(ops))
	if s.sent--; s.barrier && s.sent == 0 {
		s.barrier = false
		s.mode.DB = s.client.DB.Load()
		if call.Spec == command.Exec {
			s.endWatch(true)
		}
	}
	if s.tracking != nil {
		s.tracking.finished(s, call)
	}
	return true
}

// settleFirst reports whether every op of the first call has its reply. After a retryable failure it waits
// for all that is in flight, to send again what may be in the right order.
func (s *session) settleFirst() bool {
	for {
		ops, settled := s.ops[s.head:][:s.ops[s.head].parts], true
		for i := range ops {
			if !ops[i].hasArrived() {
				return false
			}
		}
		for i := range ops {
			settled = s.settle(&ops[i]) && settled
		}
		if settled {
			return true
		}
		s.flush()
		s.await()
		s.retry()
	}
}

// Reset returns to the state of a new connection.
func (s *session) Reset() {
	s.endWatch(false)
	s.subscriptions.close(s)
	s.releaseOwn()
	s.stopTracking()
	s.client.DB.Store(0)
	s.written = nil
}

// Close forgets the client. Nothing waits on its behalf, and its requests do not pile up behind a slow server.
func (s *session) Close() {
	s.flush()
	for _, r := range s.routes {
		r.conn.Withdraw(&s.pipeline)
	}
	for _, o := range s.ops[s.head:] {
		if o.batch != nil && (o.connKind == connDedicated || o.connKind == connBlocking) {
			o.batch.Conn.Close()
		}
	}
	s.blockedOn.Store(nil)
	s.Reset()
	s.store.names.forget(s.client.ID)
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	delete(s.store.sessions, s.client.ID)
}

// Stats describes the upstream's keyspace.
func (s *session) Stats() store.Stats { return s.store.Stats() }

// ResetStats leaves the upstream's counters alone, which CONFIG RESETSTAT reaches by itself.
func (s *session) ResetStats() {}

// Exclusively needs no lock, since the store has no settings.
func (s *session) Exclusively(work func()) { work() }

// hangUp never blocks, and any goroutine may call it.
func (s *session) hangUp() { go s.client.Host.HangUp() }
