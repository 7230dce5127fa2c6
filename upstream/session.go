package upstream

import (
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/nearcache"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
	"github.com/tiercel-cache/tiercel/upstream/pubsub"
	"github.com/tiercel-cache/tiercel/upstream/rowcache"
	"github.com/tiercel-cache/tiercel/upstream/script"
	"github.com/tiercel-cache/tiercel/upstream/tracking"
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
	store  *Store
	client *store.Client
	pipe   *pipeline.Pipeline
	// sent counts the calls that have ops: the first so many of those that Do is given next.
	sent int
	// barrier is set while the last of them must finish before another starts.
	barrier bool
	// onlyCall is set while starting a call that is alone in its batch.
	onlyCall bool
	// replyBytes is about the largest of its recent replies.
	replyBytes int
	// checkBytes is the memory of the policy checks that are in flight.
	checkBytes  int
	reads       readCounts
	watchedSlot int
	watchedRows cache.WatchedRows

	l1            nearcache.Session
	rows          rowcache.Session
	scripts       script.Session
	tracking      tracking.Session
	subscriptions pubsub.Subscriptions
}

// Open starts a client's session, in database 0.
func (s *Store) Open(owner *store.Client) store.Conn {
	pipe := s.router.New()
	pipe.Client = owner
	c := &session{
		store: s, client: owner, pipe: pipe, replyBytes: initialReplyBytes, l1: s.L1.Session(pipe), subscriptions: pubsub.Subscriptions{Pipe: pipe},
		scripts: script.Session{Scripts: s.Scripts, Pipe: pipe}, tracking: tracking.Session{Registry: s.Trackers, Pipe: pipe},
	}
	c.rows = rowcache.Session{Cache: s.Rows, Pipe: pipe, L1: &c.l1}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions[owner.ID] = c
	return c
}

// Do sends as many of the calls as it may, and appends the replies that have come.
func (s *session) Do(calls []store.Call, out *resp.Writer) (done int, stop store.Stop) {
	s.client.DrainPushes(out)
	if s.sent > 0 && calls[0].Abort != nil && s.pipe.Interrupt(calls[0].Abort) {
		calls[0].Result.Interrupted = true
	}
	s.pipe.Mode = client.Mode{DB: s.client.DB.Load(), RESP3: out.RESP3}
	s.rows.StartBatch()
	s.scripts.StartBatch()
	done, stop = s.advance(calls, out)
	s.pipe.Flush()
	if done > 0 && s.sent == 0 {
		s.rows.ReleaseFetched()
	}
	s.l1.EndBatch()
	s.reads.publish(s.store)
	return done, stop
}

// Probe implements store.Conn.
func (s *session) Probe(calls []store.Call) {
	s.rows.Fetch(calls, false)
	s.l1.EndBatch()
}

func (s *session) advance(calls []store.Call, out *resp.Writer) (done int, stop store.Stop) {
	for limit := out.Size() + batchOutput; done < len(calls) && out.Size() < limit; {
		if s.sent > 0 && s.finish(&calls[done], out) {
			done++
			continue
		}
		if s.sent == 0 && s.l1.LastWasHit {
			if n := s.l1.AnswerHits(calls[done:], out, limit); n > 0 {
				done += n
				continue
			}
		}
		before := s.sent
		if before == 0 {
			switch s.startFirst(calls[done:], out) {
			case answered:
				done++
				continue
			case needsLoad:
				return done, store.Missing
			}
		}
		for done+s.sent < len(calls) && s.startBehind(calls[done+s.sent:]) {
			continue
		}
		if s.sent == before && s.pipe.NoteBlocked() {
			return done, store.Waiting
		} else if s.sent == before {
			return done, store.Relaying
		}
	}
	return done, store.Proceed
}

// finish appends the first call's reply, if all its ops have theirs.
func (s *session) finish(call *store.Call, out *resp.Writer) bool {
	ops := s.pipe.Settled()
	if ops == nil {
		return false
	}
	script.RetryWithLibrary(call, &ops[0], s.sent == 1)
	s.l1.Finished(call, ops)
	call.Result.Start = out.Len()
	before := out.Size()
	reply := s.appendReply(ops, out)
	call.Result.End = out.Len()
	s.replyBytes = max(out.Size()-before, s.replyBytes-s.replyBytes/16)
	if !s.client.Observer {
		s.reads.count(call, reply, int64(ops[0].FromL1))
	}
	s.reserveChecks(-ops[0].CheckBytes, false)
	s.pipe.Retire(len(ops))
	s.sent--
	if s.barrier && s.sent == 0 {
		s.barrier = false
		s.pipe.Mode.DB = s.client.DB.Load()
		if call.Spec == command.Exec {
			s.endWatch(true)
		}
	}
	if s.tracking.IsOn() {
		s.tracking.Finished(call)
	}
	return true
}

// Reset returns to the state of a new connection.
func (s *session) Reset() {
	s.endWatch(false)
	s.subscriptions.Close()
	s.pipe.Own.Release()
	s.tracking.Stop()
	s.client.DB.Store(0)
	s.pipe.Written = nil
}

// Close forgets the client.
func (s *session) Close() {
	s.pipe.Abandon()
	s.Reset()
	s.store.names.Set(s.client.ID, "", "", time.Time{})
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
