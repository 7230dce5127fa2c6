package upstream

import (
	"sync"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// A requestBatch is consecutive requests from one sender on one connection, and later their replies.
// From send until done it belongs to the connection.
type requestBatch struct {
	// out's inserts lie in the sender's own memory, which lasts until the batch is done.
	out  resp.Writer
	want int // replies
	// blocking exempts it from the timeout.
	blocking bool
	// errorsAreExtra leaves errors out of want, for commands that otherwise answer only with pushes.
	errorsAreExtra bool
	waker          syncx.Waker
	fills          []*fill // finished by the connection's reader, so that they never wait for the sender

	// meter is the client's, and is charged for replies once they are large. If it refuses, they are thrown away.
	meter     func(bytes int) (accepted bool)
	charged   int
	overLimit bool

	conn *conn
	in   []byte
	ends []int
	// beforeFailover counts the replies that came before their server was demoted or replaced.
	beforeFailover int
	// err is why replies are missing. Without written, the server saw none of the requests.
	err     error
	written bool
	done    atomic.Bool
	// sending is set while the connection writes straight from out, which a server that answers early does not wait for.
	sending atomic.Bool

	refs    int  // the sender's ops that refer to it, and the replies that it has lent
	drained bool // L1 has heard of all that its requests changed
}

func (batch *requestBatch) add(request words) {
	request.appendTo(&batch.out)
	batch.want++
}

func (batch *requestBatch) addCommand(args [][]byte) {
	appendCommand(&batch.out, args)
	batch.want++
}

// appendCommand leaves large arguments where they are.
func appendCommand(w *resp.Writer, args [][]byte) {
	const frame = 32
	w.Array(len(args))
	for _, arg := range args {
		if len(arg) < largeBytes {
			w.Buf = grow(w.Buf, len(arg)+frame)
			w.Bulk(arg)
			continue
		}
		w.BulkSegment(arg, nil)
	}
}

func (batch *requestBatch) reply(i int) Reply {
	start := 0
	if i > 0 {
		start = batch.ends[i-1]
	}
	return batch.in[start:batch.ends[i]:batch.ends[i]]
}

func (batch *requestBatch) replies(first, end int) []Reply {
	replies := make([]Reply, end-first)
	for i := range replies {
		replies[i] = batch.reply(first + i)
	}
	return replies
}

// appendReplies stores replies, and reserves room for the bytes that are known to be coming.
func (batch *requestBatch) appendReplies(replies []byte, coming int) {
	if !batch.overLimit {
		batch.in = append(grow(batch.in, len(replies)+coming), replies...)
		batch.charge()
	}
}

func (batch *requestBatch) charge() {
	const unmetered = 64 << 10
	if batch.meter != nil && len(batch.in) > batch.charged+unmetered {
		batch.overLimit = !batch.meter(len(batch.in) - batch.charged)
		batch.charged = len(batch.in)
	}
}

func (batch *requestBatch) finish(err error) {
	if batch.err = err; batch.overLimit {
		batch.in, batch.ends, batch.err = nil, nil, errClosed
	}
	for _, f := range batch.fills {
		f.complete(batch)
	}
	waker := batch.waker
	batch.done.Store(true)
	waker.Wake()
}

// Hold implements resp.Loan. The replies of a batch that is done stay as they are.
func (batch *requestBatch) Hold(lent []byte) []byte { return lent }

// Release implements resp.Loan.
func (batch *requestBatch) Release() {}

// End implements resp.Loan. It ends any one use of the batch.
func (batch *requestBatch) End() {
	if batch.refs--; batch.refs == 0 {
		recycle(batch)
	}
}

var batchPool = sync.Pool{New: func() any { return new(requestBatch) }}

func recycle(batch *requestBatch) {
	if batch.charged > 0 {
		batch.meter(-batch.charged)
	}
	if !batch.sending.Load() && max(cap(batch.in), cap(batch.out.Buf)) <= largestBuffer {
		clear(batch.fills)
		batch.out.Truncate(0)
		batch.out.Buf = recycleBuffer(batch.out.Buf)
		*batch = requestBatch{out: batch.out, in: recycleBuffer(batch.in), ends: batch.ends[:0], fills: batch.fills[:0]}
		batchPool.Put(batch)
	}
}
