// Package client is a pipelining Redis client: a Node is one server and its pool, a Conn is one
// connection, and a Batch is one sender's requests with their replies, which stay encoded.
// Package pipeline routes and retries. This one knows nothing of policies or L1.
package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/tiercel-cache/tiercel/internal/fanout"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// A Mode is a connection's database and protocol version.
type Mode struct {
	DB    int32
	RESP3 bool
}

// A Conn is one pipelined connection. It accepts batches at once, even while it is connecting.
// It never reconnects, so whatever was sent on it ran in order on one server.
type Conn struct {
	Node *Node
	mode Mode
	use  Use // at first
	// extra says that it did not fit the budget, and is lent only for Stateless use.
	extra bool
	// onPush gets each push, which is valid only during the call. It runs on the reader's goroutine.
	onPush atomic.Pointer[func(Reply)]
	// Messages, if it is set before any push is due, gives the room in which to read a large one. The reader waits for that.
	Messages atomic.Pointer[fanout.Pool]
	// LargePush is that room while onPush runs, or nil. Only the reader's goroutine uses it.
	LargePush *fanout.Message

	Ctx  context.Context // ends, with the cause, when the connection does
	fail context.CancelCauseFunc
	// HandshakeDone is closed when the handshake has ended, well or not. It sets Peer.
	HandshakeDone chan struct{}
	Peer          Peer

	mu       sync.Mutex
	queued   []*Batch
	unsent   int      // the size of their requests
	awaiting []*Batch // written, and not yet seen by the reader
	closed   bool     // takes no more batches
	wake     syncx.Signal
	// stoppedWriter is set while the writer has no goroutine, which Send then starts. writing counts that goroutine.
	stoppedWriter *writer
	writing       sync.WaitGroup

	// HasState is set once a connection of a client's own is sent something that a new connection would lack.
	HasState atomic.Bool
	// superseded is set once another server has taken the place of the one that it reached.
	superseded atomic.Bool
	// Unblocking counts the CLIENT UNBLOCKs that name it and are in flight.
	Unblocking atomic.Int32

	// For the watchdog.
	outstanding, blocking     atomic.Int32
	progress                  atomic.Uint32
	lastProgress              uint32
	silentTicks, overdueTicks int // ticks without progress, and those of them with a reply due
}

var (
	ErrRetired = errors.New("the connection was replaced")
	ErrClosed  = errors.New("the connection was closed")
)

func (cn *Conn) SetOnPush(onPush func(Reply)) {
	if onPush != nil {
		cn.onPush.Store(&onPush)
	}
}

// Send queues a batch and returns at once. The batch is always finished in the end.
func (cn *Conn) Send(batch *Batch) {
	batch.Conn = cn
	cn.mu.Lock()
	if cn.closed {
		cn.mu.Unlock()
		batch.finish(cn.Cause())
		return
	}
	cn.outstanding.Add(1)
	if batch.blocking {
		cn.blocking.Add(1)
	}
	first := len(cn.queued) == 0
	cn.unsent, cn.queued = cn.unsent+batch.Out.Size(), append(cn.queued, batch)
	stopped := cn.stoppedWriter
	if stopped != nil {
		cn.stoppedWriter = nil
		cn.writing.Add(1)
	}
	cn.mu.Unlock()
	if stopped != nil {
		go stopped.run()
	}
	if first {
		cn.wake.Wake()
	}
}

// Withdraw cancels a sender's unwritten batches, if the connection's queue is long.
// They are the sender's last, so what does run has no gap.
func (cn *Conn) Withdraw(sender syncx.Waker) {
	const tolerated = 1 << 20
	var withdrawn []*Batch
	cn.mu.Lock()
	if cn.unsent > tolerated {
		cn.queued = slices.DeleteFunc(cn.queued, func(batch *Batch) bool {
			if batch.waker == sender {
				cn.unsent, withdrawn = cn.unsent-batch.Out.Size(), append(withdrawn, batch)
			}
			return batch.waker == sender
		})
	}
	cn.mu.Unlock()
	for _, batch := range withdrawn {
		cn.complete(batch, ErrClosed)
	}
}

// complete ends a batch that was outstanding, and with the last one a connection that is retired.
func (cn *Conn) complete(batch *Batch, err error) {
	if batch.blocking {
		cn.blocking.Add(-1)
	}
	last := cn.outstanding.Add(-1) == 0
	batch.finish(err)
	if last && !cn.IsOpen() {
		cn.fail(ErrRetired)
	}
}

// Do sends requests and waits for their replies.
func (cn *Conn) Do(requests ...Words) ([]Reply, error) {
	batch := new(Batch)
	batch.Add(requests...)
	return cn.exchange(batch)
}

// Call is Do for one request. An error reply is an error too.
func (cn *Conn) Call(request ...string) (Reply, error) {
	replies, err := cn.Do(request)
	if err != nil {
		return nil, err
	}
	return replies[0], replies[0].Err()
}

// Relay is Do for one request whose reply goes to a client.
func (cn *Conn) Relay(request Words) Reply {
	reply, err := cn.Call(request...)
	if reply == nil {
		return resp.EncodeError(Unreachable(err))
	}
	return reply
}

// SendNoReply sends a request whose reply is of no interest.
func (cn *Conn) SendNoReply(request Words) {
	batch := &Batch{waker: syncx.NewSignal()}
	batch.Add(request)
	cn.Send(batch)
}

func (cn *Conn) exchange(batch *Batch) ([]Reply, error) {
	done := syncx.NewSignal()
	batch.waker = done
	cn.Send(batch)
	<-done
	if batch.Err != nil {
		return nil, batch.Err
	}
	return batch.Replies(0, len(batch.ends)), nil
}

func (cn *Conn) Cause() error {
	if err := context.Cause(cn.Ctx); err != nil {
		return err
	}
	return ErrRetired
}

func (cn *Conn) IsOpen() bool {
	cn.mu.Lock()
	defer cn.mu.Unlock()
	return !cn.closed
}

// AwaitHandshake returns once the handshake has ended, with an error if the connection has too.
func (cn *Conn) AwaitHandshake() error {
	<-cn.HandshakeDone
	return context.Cause(cn.Ctx)
}

// IsEstablished reports whether the connection is past its handshake and alive.
func (cn *Conn) IsEstablished() bool {
	select {
	case <-cn.HandshakeDone:
		return cn.Ctx.Err() == nil
	default:
		return false
	}
}

// Close ends the connection now.
func (cn *Conn) Close() { cn.fail(ErrClosed) }

// Retire closes the connection once its batches in flight have finished.
func (cn *Conn) Retire() {
	cn.mu.Lock()
	cn.closed = true
	cn.mu.Unlock()
	if cn.outstanding.Load() == 0 {
		cn.fail(ErrRetired)
	}
}

// connect dials, logs in and goes on as the writer. The reader gets a new goroutine, since dialling grows the stack.
func (cn *Conn) connect() {
	sock, err := cn.Node.dial(cn.Ctx)
	if err != nil {
		cn.fail(err)
		close(cn.HandshakeDone)
		cn.end(nil)
		return
	}
	context.AfterFunc(cn.Ctx, func() {
		_ = sock.Close() // nothing more is wanted from it
		cn.wake.Wake()
	})
	cn.writing.Add(1)
	go func() {
		r := reader{conn: cn}
		cn.fail(r.read(sock))
		r.endPush()
		cn.end(r.pending[r.next:])
	}()
	err = cn.handshake(sock)
	if err != nil {
		cn.fail(err)
	}
	close(cn.HandshakeDone)
	(&writer{conn: cn, sock: sock, quick: quickWriter(sock)}).run()
}

// end fails the unanswered batches of a connection that has failed, starting with those that its reader had taken.
func (cn *Conn) end(taken []*Batch) {
	cn.mu.Lock()
	cn.stoppedWriter = nil
	cn.mu.Unlock()
	cn.writing.Wait()
	cn.mu.Lock()
	cn.closed = true
	unanswered := slices.Concat(taken, cn.awaiting, cn.queued)
	cn.unsent, cn.awaiting, cn.queued = 0, nil, nil
	cn.mu.Unlock()
	cn.Node.forget(cn)
	for _, batch := range unanswered {
		batch.finish(cn.Cause())
	}
}

func isHangUp(err error) bool {
	return errors.Is(err, errHungUp) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// Subscribe sends a command that answers only with pushes, unless it fails, and waits until it has run.
func (cn *Conn) Subscribe(request Words) (refusal Reply, err error) {
	batch := &Batch{errorsAreExtra: true}
	Append(&batch.Out, request)
	batch.Add(Mode{RESP3: true}.hello()) // the one command that is never refused
	replies, err := cn.exchange(batch)
	return FirstError(replies), err
}

// HasLostState is false for a connection that ended before its handshake did, since nothing ran there.
func (cn *Conn) HasLostState() bool {
	if cn.Ctx.Err() == nil || !cn.HasState.Load() {
		return false
	}
	<-cn.HandshakeDone
	return cn.Peer.ServerMode != ""
}
