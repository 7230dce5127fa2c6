package client

import (
	"net"
	"runtime"
	"syscall"

	"github.com/tiercel-cache/tiercel/internal/socket"
)

const (
	// largeBytes is the size from which a write of its own costs less than a copy.
	largeBytes = 32 << 10
	// largestBatch is how much is gathered for one write, so that it is still in the processor's cache.
	largestBatch = 128 << 10
	// chunk is the most that is written without showing the watchdog progress.
	chunk = 1 << 20
)

// A writer sends a connection's batches.
type writer struct {
	conn   *Conn
	sock   net.Conn
	quick  func(pieces [][]byte) int
	buf    []byte
	pieces [][]byte
}

// run writes until the connection ends, or until stopIfIdle.
func (w *writer) run() {
	cn := w.conn
	defer cn.writing.Done()
	for cn.Ctx.Err() == nil && !w.stopIfIdle() {
		<-cn.wake
		if cn.use == Stateless {
			runtime.Gosched() // each runnable client that joins the write saves a system call and a wake-up of the server
		}
		if cn.Ctx.Err() != nil {
			return
		}
		if err := w.sendSome(); isHangUp(err) {
			return // the server may have said why. The reader takes that, and then ends the connection.
		} else if err != nil {
			cn.fail(err)
		}
	}
}

// stopIfIdle gives up the goroutine and the buffer of a connection that one client has to itself, since thousands may be idle.
func (w *writer) stopIfIdle() (stopped bool) {
	cn := w.conn
	if cn.use == Stateless {
		return false
	}
	cn.mu.Lock()
	defer cn.mu.Unlock()
	if len(cn.queued) > 0 {
		return false
	}
	w.buf = nil
	if cn.Ctx.Err() == nil {
		cn.stoppedWriter = w
	}
	return true
}

func (w *writer) sendSome() error {
	long := false
	if large := w.take(); large == nil {
		w.pieces = append(w.pieces[:0], w.buf)
	} else {
		defer large.sending.Store(false)
		w.pieces, long = large.Out.Hold(w.pieces[:0]), large.Out.Size() > chunk // it has no loans to release
	}
	defer clear(w.pieces)
	sent := w.quick(w.pieces)
	for _, piece := range w.pieces {
		if err := w.send(piece[min(sent, len(piece)):]); err != nil {
			return err
		}
		sent = max(0, sent-len(piece))
		if long { // a dead connection takes shorter ones too, for a while
			w.conn.progress.Add(1)
		}
	}
	return nil
}

// take moves the first queued batches to awaiting. It copies their requests to buf, or else
// returns one batch to be written from where it lies. If any are left, the writer is woken again.
func (w *writer) take() (large *Batch) {
	cn, taken, requests := w.conn, 0, 0
	cn.mu.Lock()
	defer cn.mu.Unlock()
	for w.buf = w.buf[:0]; taken < len(cn.queued) && large == nil && len(w.buf) < largestBatch; taken++ {
		batch := cn.queued[taken]
		if batch.Out.Size() < largeBytes && (cn.use == Stateless || len(cn.queued) > 1 || batch.Out.Size() < idleBuffer) {
			w.buf = append(w.buf, batch.Out.Buf...)
		} else {
			if taken > 0 {
				break
			}
			large = batch
			batch.sending.Store(true)
		}
		batch.Written, requests, cn.unsent = true, requests+batch.Want, cn.unsent-batch.Out.Size()
	}
	if requests > 0 {
		cn.Node.Counts.Requests.Add(int64(requests))
		cn.Node.Counts.RoundTrips.Add(1)
	}
	cn.awaiting = append(cn.awaiting, cn.queued[:taken]...)
	clear(cn.queued[:taken])
	if taken == len(cn.queued) {
		cn.queued = cn.queued[:0]
	} else {
		cn.queued = cn.queued[taken:]
		cn.wake.Wake()
	}
	return large
}

func (w *writer) send(rest []byte) (err error) {
	for len(rest) > 0 && err == nil {
		var n int
		n, err = w.sock.Write(rest[:min(len(rest), chunk)])
		rest = rest[n:]
		if len(rest) > 0 {
			w.conn.progress.Add(1)
		}
	}
	return err
}

// quickWriter returns a function that writes what a plain socket takes at once, and says how much that was.
// After an error an ordinary write finds the cause.
func quickWriter(sock net.Conn) func(pieces [][]byte) int {
	var raw syscall.RawConn
	if direct, ok := sock.(*net.TCPConn); ok {
		raw, _ = direct.SyscallConn()
	}
	var sender socket.Gatherer
	var pending [][]byte
	var sent int
	try := func(fd uintptr) { sent, _ = sender.Send(int(fd), pending) }
	return func(pieces [][]byte) int {
		pending, sent = pieces, 0
		if raw != nil && len(pieces[0]) > 0 {
			_ = raw.Control(try)
		}
		return sent
	}
}
