package pipeline

import "github.com/tiercel-cache/tiercel/internal/memory"

// connBudget is what the sender's new connections must fit. The sidecar's own are few, and never refused.
func (pl *Pipeline) connBudget() *memory.Budget {
	if pl.Client == &sidecar {
		return nil
	}
	return pl.Router.Memory
}

// reserveOwn is store.Client's Reserve for the sidecar's own pipelines. They do not count against the clients' share,
// and have a little room however full memory is, so that no client can hold up an invalidation.
func (r *Router) reserveOwn(bytes int, mayWait bool) (fits bool) {
	m, size := r.Memory, int64(bytes)
	headroom := m.Reserve() / 4
	fits = size < 0 || r.reserved.Load()+size <= headroom || m.Fits(size+headroom) || mayWait && m.Admit(size+headroom)
	if fits {
		r.reserved.Add(size)
		m.Charge(size)
	}
	return fits
}

// boundOwnRequests follows an op of the sidecar's that has added so many bytes to its batch. Such an op is never refused.
// If the batch is large or its memory is short, it is sent and answered before any more is encoded.
func (pl *Pipeline) boundOwnRequests(o *Op, added int) {
	const largestBatch = 512 << 10
	if batch := o.Batch; !batch.ReserveRequests(2*added) || batch.Out.Len() >= largestBatch { // a buffer doubles as it grows
		pl.Flush()
		pl.await(o)
		batch.AwaitWriter()
		batch.DropRequests()
	}
}

// unreserveOwn ends the charge as the sidecar gets its replies. The budget measures what stays on the heap.
func (pl *Pipeline) unreserveOwn() {
	for _, o := range pl.Ops() {
		if o.Batch != nil {
			o.Batch.Unreserve()
		}
	}
}
