package client

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// A Batch is consecutive requests from one sender on one connection, and later their replies.
// From Send until Done it belongs to the connection.
type Batch struct {
	// Out's segments lie in the sender's own memory, which lasts until the batch is done.
	Out  resp.Writer
	Want int // replies
	// requestBytes is the part of what is reserved that is for Out.
	requestBytes int
	// Shared says that its connection has other senders too.
	Shared bool
	// blocking exempts it from the timeout.
	blocking bool
	// errorsAreExtra leaves errors out of Want, for commands that otherwise answer only with pushes.
	errorsAreExtra bool
	waker          syncx.Waker
	Fills          []Fill
	// MayCopy tells them that there is memory for their copies of the replies.
	MayCopy bool

	Conn *Conn
	replyBuffer
	// BeforeFailover counts the replies that came before their server was demoted or replaced.
	BeforeFailover int
	// Err is why replies are missing. Without Written, the server saw none of the requests.
	Err     error
	Written bool
	Done    atomic.Bool
	// sending is set while the connection writes straight from Out, which a server that answers early does not wait for.
	sending atomic.Bool

	// holders counts the connection until it is done, the sender while there are Refs, and each reference to a Body.
	holders atomic.Int32

	Refs    int  // the sender's ops that refer to it, and the replies that it has lent for one write
	Drained bool // L1 has heard of all that its requests changed
}

// A Fill is completed by the connection's reader when its batch is done, so that those who share it never wait for the sender.
type Fill interface{ Complete(*Batch) }

// NewBatch returns an empty batch, which goes to a pool once it is done and no longer used.
func NewBatch(waker syncx.Waker, reserve func(bytes int, mayWait bool) bool, shared, blocking bool) *Batch {
	var batch *Batch
	if blocking {
		batch = new(Batch) // one from the pool would keep its buffers for the whole wait
	} else {
		batch, _ = batchPool.Get().(*Batch)
	}
	batch.waker, batch.reserve, batch.blocking = waker, reserve, blocking
	batch.Shared, batch.mayWait = shared, !shared
	batch.holders.Store(2)
	return batch
}

func (batch *Batch) Add(requests ...Words) { batch.Want += Append(&batch.Out, requests...) }

func (batch *Batch) AddCommand(args [][]byte) {
	AppendCommand(&batch.Out, args)
	batch.Want++
}

// AppendCommand leaves large arguments where they are.
func AppendCommand(w *resp.Writer, args [][]byte) {
	w.Array(len(args))
	for _, arg := range args {
		appendArgument(w, arg)
	}
}

// AppendInPlace is Append for a batch's requests, which leaves large words where they are.
func AppendInPlace(w *resp.Writer, requests ...Words) int {
	for _, request := range requests {
		w.Array(len(request))
		for _, word := range request {
			appendArgument(w, unsafex.Bytes(word))
		}
	}
	return len(requests)
}

func appendArgument(w *resp.Writer, arg []byte) {
	const frame = 32
	if len(arg) >= largeBytes {
		w.BulkSegment(arg, nil)
		return
	}
	w.Buf = grow(w.Buf, len(arg)+frame)
	w.Bulk(arg)
}

func (batch *Batch) finish(err error) {
	batch.Err, batch.MayCopy = err, len(batch.Fills) > 0 && batch.reserveCopies()
	for _, f := range batch.Fills {
		f.Complete(batch)
	}
	waker := batch.waker
	batch.mayWait = true // only the sender reserves from here on
	batch.Done.Store(true)
	batch.release()
	waker.Wake()
}

// Hold implements resp.Loan. The replies of a batch that is done stay as they are.
func (batch *Batch) Hold(lent []byte) []byte { return lent }

// Release implements resp.Loan.
func (batch *Batch) Release() {}

// End implements resp.Loan. It ends any one use of the batch.
func (batch *Batch) End() {
	batch.Refs--
	if batch.Refs > 0 {
		return
	}
	if batch.holders.Load() > 1 { // a slow reader of its replies must not keep the requests
		batch.DropRequests()
	}
	batch.release()
}

// AwaitWriter follows the replies, which can come a moment before the writer has let go of the requests.
func (batch *Batch) AwaitWriter() {
	for batch.sending.Load() {
		time.Sleep(50 * time.Microsecond)
	}
}

// DropRequests lets go of the requests' memory, if the batch is done.
func (batch *Batch) DropRequests() {
	if batch.Done.Load() && !batch.sending.Load() {
		batch.Out = resp.Writer{}
		batch.Reserve(-min(batch.requestBytes, batch.held))
		batch.requestBytes = 0
	}
}

// ReserveRequests is Reserve for requests that their sender has not accounted for. It comes before Send.
func (batch *Batch) ReserveRequests(bytes int) (fits bool) {
	fits = batch.Reserve(bytes)
	if fits {
		batch.requestBytes += bytes
	}
	return fits
}

func (batch *Batch) release() {
	if batch.holders.Add(-1) == 0 {
		recycle(batch)
	}
}

var batchPool = sync.Pool{New: func() any { return new(Batch) }}

func recycle(batch *Batch) {
	replies := batch.emptied()
	if !batch.sending.Load() && cap(batch.Out.Buf) <= largestBuffer {
		clear(batch.Fills)
		batch.Out.Truncate(0)
		batch.Out.Buf = recycleBuffer(batch.Out.Buf)
		*batch = Batch{Out: batch.Out, replyBuffer: replies, Fills: batch.Fills[:0]}
		batchPool.Put(batch)
	}
}
