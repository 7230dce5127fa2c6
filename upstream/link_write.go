package upstream

import (
	"context"
	"net"
	"runtime"
	"syscall"

	"github.com/tiercel-cache/tiercel/internal/gather"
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
	link  *link
	conn  net.Conn
	quick func([]byte) int
	batch []byte

	lap     gather.Lap
	backoff gather.Backoff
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
	bulky := w.take()
	if bulky == nil {
		return w.send(w.batch)
	}
	defer bulky.lent.Store(false)
	pieces := net.Buffers(bulky.out.Hold(nil)) // it has no loans to release
	if _, plain := w.conn.(*net.TCPConn); plain && len(pieces) > 1 && bulky.out.Size() <= chunk {
		_, err := pieces.WriteTo(w.conn)
		return err
	}
	for _, piece := range pieces {
		if err := w.send(piece); err != nil {
			return err
		}
		if bulky.out.Size() > chunk { // a dead link takes smaller ones too, for a while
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

func (w *writer) send(requests []byte) (err error) {
	for rest := requests[w.quick(requests):]; len(rest) > 0 && err == nil; {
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
func quickWriter(conn net.Conn) func([]byte) int {
	var raw syscall.RawConn
	if direct, ok := conn.(*net.TCPConn); ok {
		raw, _ = direct.SyscallConn()
	}
	var pending []byte
	var sent int
	try := func(fd uintptr) { sent, _ = socket.Send(int(fd), pending) }
	return func(batch []byte) int {
		if pending, sent = batch, 0; raw != nil && len(batch) > 0 {
			_ = raw.Control(try)
		}
		pending = nil
		return max(sent, 0)
	}
}
