package upstream

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// A connMode is a connection's database and protocol version.
type connMode struct {
	db    int32
	resp3 bool
}

// A conn is one pipelined connection. It accepts batches at once, even while it is connecting.
// It never reconnects, so whatever was sent on it ran in order on one server.
type conn struct {
	node *node
	mode connMode
	use  connUse // at first
	// onPush gets each push, which is valid only during the call. It runs on the reader's goroutine.
	onPush atomic.Pointer[func(Reply)]

	ctx  context.Context // ends, with the cause, when the connection does
	fail context.CancelCauseFunc
	// handshakeDone is closed when the handshake has ended, well or not. It sets peer.
	handshakeDone chan struct{}
	peer          peer

	mu       sync.Mutex
	queued   []*requestBatch
	unsent   int             // the size of their requests
	awaiting []*requestBatch // written, and not yet seen by the reader
	closed   bool            // takes no more batches
	wake     syncx.Signal

	// hasState is set once a connection of a client's own is sent something that a new connection would lack.
	hasState atomic.Bool
	// superseded is set once another server has taken the place of the one that it reached.
	superseded atomic.Bool
	// unblocking counts the CLIENT UNBLOCKs that name it and are in flight.
	unblocking atomic.Int32

	// For the watchdog.
	outstanding, blocking     atomic.Int32
	progress                  atomic.Uint32
	lastProgress              uint32
	silentTicks, overdueTicks int // ticks without progress, and those of them with a reply due
}

var (
	errRetired = errors.New("the connection was replaced")
	errClosed  = errors.New("the connection was closed")
)

func (cn *conn) setOnPush(onPush func(Reply)) {
	if onPush != nil {
		cn.onPush.Store(&onPush)
	}
}

// send queues a batch and returns at once. The batch is always finished in the end.
func (cn *conn) send(batch *requestBatch) {
	batch.conn = cn
	cn.mu.Lock()
	if cn.closed {
		cn.mu.Unlock()
		batch.finish(cn.cause())
		return
	}
	cn.outstanding.Add(1)
	if batch.blocking {
		cn.blocking.Add(1)
	}
	first := len(cn.queued) == 0
	cn.unsent, cn.queued = cn.unsent+batch.out.Size(), append(cn.queued, batch)
	cn.mu.Unlock()
	if first {
		cn.wake.Wake()
	}
}

// withdraw cancels a sender's unwritten batches, if the connection's queue is long.
// They are the sender's last, so what does run has no gap.
func (cn *conn) withdraw(sender syncx.Waker) {
	const tolerated = 1 << 20
	var withdrawn []*requestBatch
	cn.mu.Lock()
	if cn.unsent > tolerated {
		cn.queued = slices.DeleteFunc(cn.queued, func(batch *requestBatch) bool {
			if batch.waker == sender {
				cn.unsent, withdrawn = cn.unsent-batch.out.Size(), append(withdrawn, batch)
			}
			return batch.waker == sender
		})
	}
	cn.mu.Unlock()
	for _, batch := range withdrawn {
		cn.complete(batch, errClosed)
	}
}

// complete ends a batch that was outstanding, and with the last one a connection that is retired.
func (cn *conn) complete(batch *requestBatch, err error) {
	if batch.blocking {
		cn.blocking.Add(-1)
	}
	last := cn.outstanding.Add(-1) == 0
	if batch.finish(err); last && !cn.isOpen() {
		cn.fail(errRetired)
	}
}

// do sends requests and waits for their replies.
func (cn *conn) do(requests ...words) ([]Reply, error) {
	batch := new(requestBatch)
	for _, request := range requests {
		batch.add(request)
	}
	return cn.exchange(batch)
}

// sendNoReply sends a request whose reply is of no interest.
func (cn *conn) sendNoReply(request words) {
	batch := &requestBatch{waker: syncx.NewSignal()}
	batch.add(request)
	cn.send(batch)
}

func (cn *conn) exchange(batch *requestBatch) ([]Reply, error) {
	done := syncx.NewSignal()
	batch.waker = done
	cn.send(batch)
	if <-done; batch.err != nil {
		return nil, batch.err
	}
	return batch.replies(0, len(batch.ends)), nil
}

func (cn *conn) cause() error {
	if err := context.Cause(cn.ctx); err != nil {
		return err
	}
	return errRetired
}

func (cn *conn) isOpen() bool {
	cn.mu.Lock()
	defer cn.mu.Unlock()
	return !cn.closed
}

// isEstablished reports whether the connection is past its handshake and alive.
func (cn *conn) isEstablished() bool {
	select {
	case <-cn.handshakeDone:
		return cn.ctx.Err() == nil
	default:
		return false
	}
}

// close ends the connection now.
func (cn *conn) close() { cn.fail(errClosed) }

// retire closes the connection once its batches in flight have finished.
func (cn *conn) retire() {
	cn.mu.Lock()
	cn.closed = true
	cn.mu.Unlock()
	if cn.outstanding.Load() == 0 {
		cn.fail(errRetired)
	}
}

// run dials, starts the writer and reads until the connection ends. It then fails the unanswered batches.
func (cn *conn) run() {
	r := reader{conn: cn}
	sock, err := cn.node.dial(cn.ctx)
	if err != nil {
		cn.fail(err)
		close(cn.handshakeDone)
	} else {
		context.AfterFunc(cn.ctx, func() { _ = sock.Close() }) // nothing more is wanted from it
		var writer sync.WaitGroup
		writer.Go(func() { cn.fail(cn.write(sock)) })
		cn.fail(r.read(sock))
		writer.Wait()
	}
	cn.mu.Lock()
	cn.closed = true
	unanswered := slices.Concat(r.pending[r.next:], cn.awaiting, cn.queued)
	cn.unsent, cn.awaiting, cn.queued = 0, nil, nil
	cn.mu.Unlock()
	cn.node.forget(cn)
	for _, batch := range unanswered {
		batch.finish(cn.cause())
	}
}
