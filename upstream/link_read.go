package upstream

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"

	"github.com/tiercel-cache/tiercel/internal/socket"
)

// A reader hands a link's replies to the parcels that wait for them.
type reader struct {
	link    *link
	buf     []byte // what has been read and not consumed
	scanner scanner
	pending []*parcel
	next    int // the one being answered
	pushing bool
	push    []byte
	// bulky says that the last parcel's replies were large.
	bulky bool
}

var errHungUp = errors.New("the server closed the connection")

// read returns why the link has ended.
func (r *reader) read(conn net.Conn) error {
	const smallest = 2 << 10
	r.buf = make([]byte, 0, smallest)
	if direct, ok := conn.(*net.TCPConn); ok && r.link.use == anyones {
		return r.readEagerly(direct)
	}
	for {
		n, err := conn.Read(r.room())
		if err = cmp.Or(r.received(n), err); errors.Is(err, io.EOF) {
			return errHungUp
		} else if err != nil {
			return err
		}
	}
}

// readEagerly spares the read that would only say that the socket is drained. That can overlook a close
// that came with the last reply, until the next write, so it is only for links that are never long idle.
func (r *reader) readEagerly(conn *net.TCPConn) (failure error) {
	raw, err := conn.SyscallConn()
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
				if failure = r.received(n); failure == nil && n < len(room) && r.link.outstanding.Load() == 0 {
					return false
				}
			}
		}
		return true
	})
	return cmp.Or(failure, err)
}

// room is small where a large reply is likely to begin, so that most of it can go straight to its parcel.
func (r *reader) room() []byte {
	const glimpse = 1 << 10
	if room := r.roomInParcel(); room != nil {
		return room
	}
	room := r.buf[len(r.buf):cap(r.buf)]
	if r.bulky && r.scanner.left == 0 && r.scanner.body < glimpse {
		return room[:min(len(room), 2*glimpse)]
	}
	return room
}

// roomInParcel is where the middle of a large value can be read to without a copy, or nil.
// Its last byte comes the usual way, and ends the reply.
func (r *reader) roomInParcel() []byte {
	if r.scanner.body <= bulkyBytes || r.pushing {
		return nil
	}
	if p := r.pending[r.next]; !p.refused && cap(p.in)-len(p.in) >= r.scanner.body {
		return p.in[len(p.in):][:r.scanner.body-1]
	}
	return nil
}

func (r *reader) received(n int) error {
	const largest = 128 << 10
	r.link.progress.Add(1)
	if r.roomInParcel() != nil {
		p := r.pending[r.next]
		p.in, r.scanner.body = p.in[:len(p.in)+n], r.scanner.body-n
		p.charge()
		return nil
	}
	in := r.buf[:len(r.buf)+n]
	used, err := r.consume(in)
	if len(in) == cap(in) && (used == 0 || cap(in) < largest) {
		r.buf = make([]byte, 0, 2*cap(in))
	}
	r.buf = append(r.buf[:0], in[used:]...)
	return err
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
	const largestKept = 64 << 10
	n, ended, err = r.scanner.scan(in)
	if r.push = append(r.push, in[:n]...); ended {
		if onPush := r.link.onPush.Load(); onPush != nil {
			(*onPush)(r.push)
		}
		if r.push = r.push[:0]; cap(r.push) > largestKept {
			r.push = nil
		}
	}
	return n, ended, err
}

// takeReplies gives the current parcel as many of its replies as follow each other, with one copy.
func (r *reader) takeReplies(in []byte) (used int, ended bool, err error) {
	if r.next == len(r.pending) && !r.refill() {
		return 0, false, fmt.Errorf("the server sent %.80q unasked", in)
	}
	p := r.pending[r.next]
	for more := true; more; more = ended && len(p.ends) < p.want && used < len(in) && in[used] != '>' {
		if p.lenient && r.scanner.between() && in[used] == '-' {
			p.want++
		}
		var n int
		n, ended, err = r.scanner.scan(in[used:])
		if used += n; ended {
			p.ends = append(p.ends, len(p.in)+used)
		}
	}
	if !r.link.superseded.Load() && !r.link.node.demoted.Load() {
		p.timely = len(p.ends)
	}
	if p.keep(in[:used], r.scanner.body); len(p.ends) == p.want {
		r.pending[r.next], r.bulky = nil, len(p.in) > 2*bulkyBytes*p.want
		r.next++
		r.link.complete(p, nil)
	}
	return used, ended, err
}

func (r *reader) refill() bool {
	l := r.link
	l.mu.Lock()
	defer l.mu.Unlock()
	r.pending, l.awaiting, r.next = l.awaiting, r.pending[:0], 0
	return len(r.pending) > 0
}
