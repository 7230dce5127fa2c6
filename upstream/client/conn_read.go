package client

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"

	"github.com/tiercel-cache/tiercel/internal/fanout"
	"github.com/tiercel-cache/tiercel/internal/socket"
)

// A reader hands a connection's replies to the batches that wait for them.
type reader struct {
	conn *Conn
	buf  []byte // what has been read and not consumed
	// buf begins as idle, and lies in lent while that is set.
	idle    [idleBuffer]byte
	lent    *readBuffer
	scanner scanner
	pending []*Batch
	next    int // the one being answered
	pushing bool
	push    []byte
	// releasePush is set while push lies in the Conn's LargePush.
	releasePush func()
	// large says that the last batch's replies were large.
	large bool
}

var errHungUp = errors.New("the server closed the connection")

// read returns why the connection has ended.
func (r *reader) read(sock net.Conn) error {
	r.buf = r.idle[:0]
	if direct, ok := sock.(*net.TCPConn); ok && r.conn.use == Stateless {
		return r.readEagerly(direct)
	}
	for {
		n, err := sock.Read(r.room())
		err = cmp.Or(r.received(n), err)
		if errors.Is(err, io.EOF) {
			return errHungUp
		} else if err != nil {
			return err
		}
	}
}

// readEagerly spares the read that would only say that the socket is drained. That can overlook a close
// that came with the last reply, until the next write, so it is only for connections that are never long idle.
func (r *reader) readEagerly(sock *net.TCPConn) (failure error) {
	raw, err := sock.SyscallConn()
	if err != nil {
		return err
	}
	err = raw.Read(func(fd uintptr) (stop bool) {
		for failure == nil {
			room := r.room()
			switch n, err := socket.Receive(int(fd), room); {
			case errors.Is(err, syscall.EAGAIN):
				return false
			case errors.Is(err, syscall.EINTR):
			case err != nil || n == 0:
				failure = cmp.Or(err, errHungUp)
			default:
				// While replies are owed, no later write may come to show a close.
				failure = r.received(n)
				if failure == nil && n < len(room) && r.conn.outstanding.Load() == 0 {
					return false
				}
			}
		}
		return true
	})
	return cmp.Or(failure, err)
}

// room is small where a large reply is likely to begin, so that most of it can go straight to its batch.
func (r *reader) room() []byte {
	const headerRead = 1 << 10
	if room := r.roomInBatch(); room != nil {
		return room
	}
	room := r.buf[len(r.buf):cap(r.buf)]
	if r.large && r.scanner.left == 0 && r.scanner.body < headerRead {
		return room[:min(len(room), 2*headerRead)]
	}
	return room
}

// roomInBatch is where the middle of a large value can be read to without a copy, or nil.
// Its last byte comes the usual way, and ends the reply.
func (r *reader) roomInBatch() []byte {
	if r.scanner.body <= largeBytes || r.pushing {
		return nil
	}
	if batch := r.pending[r.next]; batch.room-len(batch.in) >= r.scanner.body {
		return batch.in[len(batch.in):][:r.scanner.body-1]
	}
	return nil
}

func (r *reader) received(n int) error {
	const largest = 128 << 10
	r.conn.progress.Add(1)
	if r.roomInBatch() != nil {
		batch := r.pending[r.next]
		batch.in, r.scanner.body = batch.in[:len(batch.in)+n], r.scanner.body-n
		return nil
	}
	in := r.buf[:len(r.buf)+n]
	used, err := r.consume(in)
	switch full, rest := len(in) == cap(in), in[used:]; {
	case full && (used == 0 || r.conn.use == Stateless && cap(in) < largest):
		r.buf = append(make([]byte, 0, 2*cap(in)), rest...)
	case r.conn.use == Stateful && (!full || r.scanner.between()) && len(rest) < idleBuffer:
		r.shrink(rest)
	case r.conn.use == Stateful && r.lent == nil:
		r.lent, _ = readBuffers.Get().(*readBuffer)
		r.buf = r.lent[:0]
		r.buf = append(r.buf, rest...)
	default:
		r.buf = append(r.buf[:0], rest...)
	}
	return err
}

// shrink lets go of the buffers before a wait that may be long.
func (r *reader) shrink(rest []byte) {
	r.buf = append(r.idle[:0], rest...)
	if r.lent != nil {
		readBuffers.Put(r.lent)
		r.lent = nil
	}
	if len(r.push) == 0 && cap(r.push) > idleBuffer && r.releasePush == nil {
		r.push = nil
	}
}

func (r *reader) consume(in []byte) (used int, err error) {
	for ended := true; ended && used < len(in); {
		if r.scanner.between() {
			r.pushing = in[used] == '>'
		}
		var n int
		if r.pushing {
			n, ended, err = r.takePush(in[used:])
		} else {
			n, ended, err = r.takeReplies(in[used:])
		}
		used += n
	}
	return used, err
}

func (r *reader) takePush(in []byte) (n int, ended bool, err error) {
	n, ended, err = r.scanner.scan(in)
	if size := len(r.push) + n + r.scanner.body; err == nil && size >= fanout.Large && (r.releasePush == nil || size > cap(r.push)) {
		err = r.growPush(max(size, 2*len(r.push)))
	}
	if err != nil {
		return n, false, err
	}
	r.push = append(r.push, in[:n]...)
	if ended {
		if onPush := r.conn.onPush.Load(); onPush != nil {
			(*onPush)(r.push)
		}
		r.endPush()
	}
	return n, ended, nil
}

func (r *reader) growPush(size int) (err error) {
	cn, start := r.conn, r.push
	if messages := cn.Messages.Load(); messages != nil {
		r.endPush() // or two that wait could each hold what the other needs
		cn.LargePush, r.releasePush, err = messages.Receive(cn.Ctx, size)
		if err == nil {
			r.push = append(cn.LargePush.Bytes, start...) //nolint:gocritic // it is empty, and only lends its room
		}
	}
	return err
}

func (r *reader) endPush() {
	r.push = r.push[:0]
	if r.releasePush != nil {
		r.releasePush()
		r.push, r.releasePush, r.conn.LargePush = nil, nil, nil
	} else if cap(r.push) > 2*fanout.Large {
		r.push = nil
	}
}

// takeReplies gives the current batch as many of its replies as follow each other.
func (r *reader) takeReplies(in []byte) (used int, ended bool, err error) {
	if r.next == len(r.pending) && !r.refill() {
		return 0, false, fmt.Errorf("the server sent %.80q unasked", in)
	}
	batch := r.pending[r.next]
	for more := true; more; more = ended && len(batch.ends) < batch.Want && used < len(in) && in[used] != '>' {
		if batch.errorsAreExtra && r.scanner.between() && in[used] == '-' {
			batch.Want++
		}
		var n int
		n, ended, err = r.scanner.scan(in[used:])
		batch.store(in[used:used+n], r.scanner.body, ended)
		used += n
	}
	if batch.Longest > Bulky && batch.Shared {
		r.conn.Node.unshare(r.conn)
	}
	if !r.conn.superseded.Load() && !r.conn.Node.Demoted.Load() {
		batch.BeforeFailover = len(batch.ends)
	}
	if len(batch.ends) == batch.Want {
		r.pending[r.next], r.large = nil, len(batch.in) > 2*largeBytes*batch.Want
		r.next++
		r.conn.complete(batch, nil)
	}
	return used, ended, err
}

func (r *reader) refill() bool {
	cn := r.conn
	cn.mu.Lock()
	defer cn.mu.Unlock()
	r.pending, cn.awaiting, r.next = cn.awaiting, r.pending[:0], 0
	return len(r.pending) > 0
}
