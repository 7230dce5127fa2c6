package upstream

import (
	"sync"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// A parcel is a run of requests that one sender puts on one link, and later their replies.
// From send until done it belongs to the link.
type parcel struct {
	// out's inserts lie in the sender's own memory, which lasts until the parcel is done.
	out  resp.Writer
	want int // replies
	// patient lifts the limit on silence, for a command that blocks.
	patient bool
	// lenient leaves errors out of want, for commands that otherwise answer only with pushes.
	lenient bool
	waker   syncx.Waker
	fills   []*fill // finished by the link's reader, so that they never wait for the sender

	// meter is the client's, and is charged for replies once they are large. If it refuses, they are thrown away.
	meter   func(bytes int) (accepted bool)
	charged int
	refused bool

	link *link
	in   []byte
	ends []int
	// timely counts the replies that came before the sidecar moved on from their server.
	timely int
	// err is why replies are missing. Without written, the server saw none of the requests.
	err     error
	written bool
	done    atomic.Bool
	// lent is set while the link writes straight from out, which a server that answers early does not wait for.
	lent atomic.Bool

	users  int  // the sender's ops that refer to it, and the replies that it has lent
	fenced bool // L1 has heard of all that its requests changed
}

func (p *parcel) add(request words) {
	request.appendTo(&p.out)
	p.want++
}

func (p *parcel) addCommand(args [][]byte) {
	appendCommand(&p.out, args)
	p.want++
}

// appendCommand leaves large arguments where they are.
func appendCommand(w *resp.Writer, args [][]byte) {
	const frame = 32
	w.Array(len(args))
	for _, arg := range args {
		if len(arg) < bulkyBytes {
			w.Buf = withRoom(w.Buf, len(arg)+frame)
			w.Bulk(arg)
			continue
		}
		w.BulkSegment(arg, nil)
	}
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

// keep takes replies, of which so many more bytes are known to be coming.
func (p *parcel) keep(replies []byte, coming int) {
	if !p.refused {
		p.in = append(withRoom(p.in, len(replies)+coming), replies...)
		p.charge()
	}
}

func (p *parcel) charge() {
	const unmetered = 64 << 10
	if p.meter != nil && len(p.in) > p.charged+unmetered {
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

// Hold implements resp.Loan. The replies of a parcel that is done stay as they are.
func (p *parcel) Hold(lent []byte) []byte { return lent }

// Release implements resp.Loan.
func (p *parcel) Release() {}

// End implements resp.Loan. It ends any one use of the parcel.
func (p *parcel) End() {
	if p.users--; p.users == 0 {
		recycle(p)
	}
}

var parcels = sync.Pool{New: func() any { return new(parcel) }}

func recycle(p *parcel) {
	if p.charged > 0 {
		p.meter(-p.charged)
	}
	if !p.lent.Load() && max(cap(p.in), cap(p.out.Buf)) <= largestBuffer {
		clear(p.fills)
		p.out.Truncate(0)
		p.out.Buf = emptied(p.out.Buf)
		*p = parcel{out: p.out, in: emptied(p.in), ends: p.ends[:0], fills: p.fills[:0]}
		parcels.Put(p)
	}
}
