package upstream

import (
	"errors"
	"fmt"
	"io"
	"net"
)

// A reader hands a link's replies to the parcels that wait for them.
type reader struct {
	link    *link
	scanner scanner
	pending []*parcel
	next    int // the one being answered
	pushing bool
	push    []byte
}

var errHungUp = errors.New("the server closed the connection")

func (r *reader) read(conn net.Conn) error {
	const smallest, largest = 2 << 10, 256 << 10
	buf := make([]byte, 0, smallest)
	for {
		n, err := conn.Read(buf[len(buf):cap(buf)])
		buf = buf[:len(buf)+n]
		r.link.progress.Add(1)
		used, fault := r.consume(buf)
		switch {
		case fault != nil:
			return fault
		case errors.Is(err, io.EOF):
			return errHungUp
		case err != nil:
			return err
		case len(buf) == cap(buf) && (used == 0 || cap(buf) < largest):
			buf = append(make([]byte, 0, 2*cap(buf)), buf[used:]...)
		default:
			buf = append(buf[:0], buf[used:]...)
		}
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
	const largestKept = 64 << 10
	n, ended, err = r.scanner.scan(in)
	if r.push = append(r.push, in[:n]...); ended {
		if r.link.onPush != nil {
			r.link.onPush(r.push)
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
	if p.in = append(p.in, in[:used]...); len(p.ends) == p.want {
		r.pending[r.next] = nil
		r.next++
		r.complete(p)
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

func (r *reader) complete(p *parcel) {
	l := r.link
	if p.patient {
		l.patient.Add(-1)
	}
	last := l.outstanding.Add(-1) == 0
	if p.finish(nil); last && !l.isOpen() {
		l.fail(errRetired)
	}
}
