package upstream

import (
	"context"
	"errors"
	"net"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A dialect is the state of a connection that decides what a command means.
type dialect struct {
	db    int32
	resp3 bool
}

// A parcel is a run of requests that one sender puts on one link, and later their replies.
// From send until done it belongs to the link.
type parcel struct {
	out  resp.Writer
	want int // replies
	// patient lifts the limit on silence, for a command that blocks.
	patient bool
	// lenient leaves errors out of want, for commands that otherwise answer only with pushes.
	lenient bool
	waker   l2.Waker
	fills   []*fill // finished by the link's reader, so that they never wait for the sender

	// meter is the client's, and is charged for replies once they are large. If it refuses, they are thrown away.
	meter   func(bytes int) (accepted bool)
	charged int
	refused bool

	link *link
	in   []byte
	ends []int
	// err is why replies are missing. Without written, the server saw none of the requests.
	err     error
	written bool
	done    atomic.Bool

	users  int  // the sender's ops that refer to it
	fenced bool // L1 has heard of all that its requests changed
}

func (p *parcel) add(request words) {
	request.appendTo(&p.out)
	p.want++
}

func (p *parcel) reply(i int) Reply {
	start := 0
	if i > 0 {
		start = p.ends[i-1]
	}
	return p.in[start:p.ends[i]:p.ends[i]]
}

func (p *parcel) replies(first, end int) []Reply {
	replies := make([]Reply, end-first)
	for i := range replies {
		replies[i] = p.reply(first + i)
	}
	return replies
}

func (p *parcel) keep(replies []byte) {
	const unmetered = 64 << 10
	if p.refused {
		return
	}
	if p.in = append(p.in, replies...); p.meter != nil && len(p.in) > p.charged+unmetered {
		p.refused = !p.meter(len(p.in) - p.charged)
		p.charged = len(p.in)
	}
}

func (p *parcel) finish(err error) {
	if p.err = err; p.refused {
		p.in, p.ends, p.err = nil, nil, errClosed
	}
	for _, f := range p.fills {
		f.land(p)
	}
	waker := p.waker
	p.done.Store(true)
	waker.Wake()
}

// A link is one pipelined connection. It takes parcels from the start, while it is still connecting.
// It never reconnects, so whatever was sent on one link ran in order on one server.
type link struct {
	node    *node
	dialect dialect
	use     use // at first
	// onPush gets each push, which is valid only during the call. It runs on the reader's goroutine.
	onPush func(Reply)

	ctx  context.Context // ends, with the cause, when the link does
	fail context.CancelCauseFunc
	// greeted is closed when the handshake has ended, well or not. It sets peer.
	greeted chan struct{}
	peer    peer

	mu       sync.Mutex
	unsent   []byte
	queued   []*parcel // their requests are in unsent
	awaiting []*parcel // written, and not yet seen by the reader
	closed   bool      // takes no more parcels
	wake     l2.Signal

	// For the watchdog.
	outstanding, patient atomic.Int32
	progress             atomic.Uint32
	lastProgress         uint32
	still, owing         int // rounds without progress, and those of them with a reply due
}

var (
	errRetired = errors.New("the connection was replaced")
	errClosed  = errors.New("the connection was closed")
)

// send queues a parcel and returns at once. The parcel is always finished in the end.
func (l *link) send(p *parcel) {
	p.link = l
	l.mu.Lock()
	if l.closed {
		l.mu.Unlock()
		p.finish(l.cause())
		return
	}
	l.outstanding.Add(1)
	if p.patient {
		l.patient.Add(1)
	}
	first := len(l.queued) == 0
	l.unsent, l.queued = append(l.unsent, p.out.Buf...), append(l.queued, p)
	l.mu.Unlock()
	if first {
		l.wake.Wake()
	}
}

// ask sends requests and waits for their replies.
func (l *link) ask(requests ...words) ([]Reply, error) {
	p := new(parcel)
	for _, request := range requests {
		p.add(request)
	}
	return l.exchange(p)
}

// post sends a request whose reply is of no interest.
func (l *link) post(request words) {
	p := &parcel{waker: l2.NewSignal()}
	p.add(request)
	l.send(p)
}

func (l *link) exchange(p *parcel) ([]Reply, error) {
	done := l2.NewSignal()
	p.waker = done
	l.send(p)
	if <-done; p.err != nil {
		return nil, p.err
	}
	return p.replies(0, len(p.ends)), nil
}

func (l *link) cause() error {
	if err := context.Cause(l.ctx); err != nil {
		return err
	}
	return errRetired
}

func (l *link) isOpen() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.closed
}

// isGreeted reports whether the link is past its handshake and alive.
func (l *link) isGreeted() bool {
	select {
	case <-l.greeted:
		return l.ctx.Err() == nil
	default:
		return false
	}
}

// close ends the link now.
func (l *link) close() { l.fail(errClosed) }

// retire lets what is under way finish first.
func (l *link) retire() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	if l.outstanding.Load() == 0 {
		l.fail(errRetired)
	}
}

// run is the link's life. Its goroutine reads.
func (l *link) run() {
	r := reader{link: l}
	conn, err := l.node.dial(l.ctx)
	if err != nil {
		l.fail(err)
		close(l.greeted)
	} else {
		context.AfterFunc(l.ctx, func() { _ = conn.Close() }) // nothing more is wanted from it
		var writer sync.WaitGroup
		writer.Go(func() { l.fail(l.write(conn)) })
		l.fail(r.read(conn))
		writer.Wait()
	}
	l.mu.Lock()
	l.closed = true
	unanswered := slices.Concat(r.pending[r.next:], l.awaiting, l.queued)
	l.unsent, l.awaiting, l.queued = nil, nil, nil
	l.mu.Unlock()
	l.node.forget(l)
	for _, p := range unanswered {
		p.finish(l.cause())
	}
}

func (l *link) write(conn net.Conn) error {
	const largestKept, chunk = 256 << 10, 1 << 20
	err := l.greet(conn)
	if err != nil {
		l.fail(err)
	}
	close(l.greeted)
	var batch []byte
	context.AfterFunc(l.ctx, l.wake.Wake)
	for err == nil {
		<-l.wake
		// Clients that are ready to run add their requests first, which saves a write for each.
		runtime.Gosched()
		if err = l.ctx.Err(); err != nil {
			break
		}
		batch = l.take(batch[:0])
		for rest := batch; len(rest) > 0 && err == nil; {
			var n int
			n, err = conn.Write(rest[:min(len(rest), chunk)])
			if rest = rest[n:]; len(rest) > 0 {
				l.progress.Add(1)
			}
		}
		if cap(batch) > largestKept {
			batch = nil
		}
	}
	return err
}

// take swaps the queued requests for an empty buffer, and expects their replies.
func (l *link) take(spare []byte) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	requests := 0
	for _, p := range l.queued {
		p.written, requests = true, requests+p.want
	}
	if requests > 0 {
		l.node.counts.requests.Add(int64(requests))
		l.node.counts.roundTrips.Add(1)
	}
	batch := l.unsent
	l.awaiting = append(l.awaiting, l.queued...)
	clear(l.queued)
	l.unsent, l.queued = spare, l.queued[:0]
	return batch
}
