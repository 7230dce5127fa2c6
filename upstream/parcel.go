package upstream

import (
	"sync"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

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

var parcels = sync.Pool{New: func() any { return new(parcel) }}

func recycle(p *parcel) {
	const largestKept = 256 << 10
	if p.charged > 0 {
		p.meter(-p.charged)
	}
	if max(cap(p.in), cap(p.out.Buf)) <= largestKept {
		clear(p.fills)
		*p = parcel{out: resp.Writer{Buf: p.out.Buf[:0]}, in: p.in[:0], ends: p.ends[:0], fills: p.fills[:0]}
		parcels.Put(p)
	}
}
