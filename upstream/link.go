package upstream

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// A dialect is the state of a connection that decides what a command means.
type dialect struct {
	db    int32
	resp3 bool
}

// A link is one pipelined connection. It takes parcels from the start, while it is still connecting.
// It never reconnects, so whatever was sent on one link ran in order on one server.
type link struct {
	node    *node
	dialect dialect
	use     use // at first
	// onPush gets each push, which is valid only during the call. It runs on the reader's goroutine.
	onPush atomic.Pointer[func(Reply)]

	ctx  context.Context // ends, with the cause, when the link does
	fail context.CancelCauseFunc
	// greeted is closed when the handshake has ended, well or not. It sets peer.
	greeted chan struct{}
	peer    peer

	mu       sync.Mutex
	queued   []*parcel
	unsent   int       // the size of their requests
	awaiting []*parcel // written, and not yet seen by the reader
	closed   bool      // takes no more parcels
	wake     syncx.Signal

	// hasState is set once a link of a client's own is sent something that a new link would lack.
	hasState atomic.Bool
	// superseded is set once another server has taken the place of the one that it reached.
	superseded atomic.Bool
	// unblocking counts the CLIENT UNBLOCKs that name it and are under way.
	unblocking atomic.Int32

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

func (l *link) setOnPush(onPush func(Reply)) {
	if onPush != nil {
		l.onPush.Store(&onPush)
	}
}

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
	l.unsent, l.queued = l.unsent+p.out.Size(), append(l.queued, p)
	l.mu.Unlock()
	if first {
		l.wake.Wake()
	}
}

// withdraw takes back all of a sender's parcels that are not yet written, if the link is behind.
// They are its last, so what does run has no gap.
func (l *link) withdraw(sender syncx.Waker) {
	const tolerated = 1 << 20
	var withdrawn []*parcel
	l.mu.Lock()
	if l.unsent > tolerated {
		l.queued = slices.DeleteFunc(l.queued, func(p *parcel) bool {
			if p.waker == sender {
				l.unsent, withdrawn = l.unsent-p.out.Size(), append(withdrawn, p)
			}
			return p.waker == sender
		})
	}
	l.mu.Unlock()
	for _, p := range withdrawn {
		l.complete(p, errClosed)
	}
}

// complete ends a parcel that was outstanding, and with the last one a link that is retired.
func (l *link) complete(p *parcel, err error) {
	if p.patient {
		l.patient.Add(-1)
	}
	last := l.outstanding.Add(-1) == 0
	if p.finish(err); last && !l.isOpen() {
		l.fail(errRetired)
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
	p := &parcel{waker: syncx.NewSignal()}
	p.add(request)
	l.send(p)
}

func (l *link) exchange(p *parcel) ([]Reply, error) {
	done := syncx.NewSignal()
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
	l.unsent, l.awaiting, l.queued = 0, nil, nil
	l.mu.Unlock()
	l.node.forget(l)
	for _, p := range unanswered {
		p.finish(l.cause())
	}
}
