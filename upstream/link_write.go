package upstream

import (
	"context"
	"net"
	"runtime"
	"syscall"

	"github.com/tiercel-cache/tiercel/internal/coalesce"
	"github.com/tiercel-cache/tiercel/internal/socket"
)

const (
	// bulkyBytes is the size from which a write of its own costs less than a copy.
	bulkyBytes = 32 << 10
	// largestBatch is how much is gathered for one write, so that it is still in the processor's cache.
	largestBatch = 128 << 10
	// chunk is the most that is written without showing the watchdog progress.
	chunk = 1 << 20
)

// A writer sends a link's parcels.
type writer struct {
	link   *link
	conn   net.Conn
	quick  func(pieces [][]byte) int
	batch  []byte
	pieces [][]byte

	lap     coalesce.PollYield
	backoff coalesce.Backoff
}

// write returns why the link has ended.
func (l *link) write(conn net.Conn) error {
	err := l.greet(conn)
	if err != nil {
		l.fail(err)
	}
	close(l.greeted)
	w := writer{link: l, conn: conn, quick: quickWriter(conn)}
	context.AfterFunc(l.ctx, l.wake.Wake)
	for err == nil {
		<-l.wake
		w.gather()
		if err = l.ctx.Err(); err == nil {
			err = w.sendSome()
		}
	}
	w.lap.Close()
	return err
}

// gather lets other clients add their requests first, which saves a write and a wake of the server for each:
// those that are ready to run and, in a crowd, those whose requests have come meanwhile.
func (w *writer) gather() {
	const leastCrowd, plenty, longestBreak = 4, 32, 16
	if runtime.Gosched(); w.link.outstanding.Load() < leastCrowd || w.backoff.Skip() {
		return
	}
	if before, bytes := w.link.backlog(); before > 0 && before < plenty && bytes < bulkyBytes {
		w.lap.Run()
		after, _ := w.link.backlog()
		w.backoff.Note(after > before, 1, longestBreak)
	}
}

func (l *link) backlog() (parcels, bytes int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queued), l.unsent
}

func (w *writer) sendSome() error {
	long := false
	if bulky := w.take(); bulky == nil {
		w.pieces = append(w.pieces[:0], w.batch)
	} else {
		defer bulky.lent.Store(false)
		w.pieces, long = bulky.out.Hold(w.pieces[:0]), bulky.out.Size() > chunk // it has no loans to release
	}
	defer clear(w.pieces)
	sent := w.quick(w.pieces)
	for _, piece := range w.pieces {
		if err := w.send(piece[min(sent, len(piece)):]); err != nil {
			return err
		}
		if sent = max(0, sent-len(piece)); long { // a dead link takes shorter ones too, for a while
			w.link.progress.Add(1)
		}
	}
	return nil
}

// take expects the replies to the first of the queued parcels. It gathers their requests in the batch,
// or else returns one bulky parcel. If any are left, the link is woken again.
func (w *writer) take() (bulky *parcel) {
	l, taken, requests := w.link, 0, 0
	l.mu.Lock()
	defer l.mu.Unlock()
	for w.batch = w.batch[:0]; taken < len(l.queued) && bulky == nil && len(w.batch) < largestBatch; taken++ {
		p := l.queued[taken]
		if p.out.Size() < bulkyBytes {
			w.batch = append(w.batch, p.out.Buf...)
		} else {
			if taken > 0 {
				break
			}
			bulky = p
			p.lent.Store(true)
		}
		p.written, requests, l.unsent = true, requests+p.want, l.unsent-p.out.Size()
	}
	if requests > 0 {
		l.node.counts.requests.Add(int64(requests))
		l.node.counts.roundTrips.Add(1)
	}
	l.awaiting = append(l.awaiting, l.queued[:taken]...)
	if clear(l.queued[:taken]); taken == len(l.queued) {
		l.queued = l.queued[:0]
	} else {
		l.queued = l.queued[taken:]
		l.wake.Wake()
	}
	return bulky
}

func (w *writer) send(rest []byte) (err error) {
	for len(rest) > 0 && err == nil {
		var n int
		n, err = w.conn.Write(rest[:min(len(rest), chunk)])
		if rest = rest[n:]; len(rest) > 0 {
			w.link.progress.Add(1)
		}
	}
	return err
}

// quickWriter returns a function that writes what a plain socket takes at once, and says how much that was.
// After an error an ordinary write finds the cause.
func quickWriter(conn net.Conn) func(pieces [][]byte) int {
	var raw syscall.RawConn
	if direct, ok := conn.(*net.TCPConn); ok {
		raw, _ = direct.SyscallConn()
	}
	var sender socket.Gatherer
	var pending [][]byte
	var sent int
	try := func(fd uintptr) { sent, _ = sender.Send(int(fd), pending) }
	return func(pieces [][]byte) int {
		if pending, sent = pieces, 0; raw != nil && len(pieces[0]) > 0 {
			_ = raw.Control(try)
		}
		return sent
	}
}
