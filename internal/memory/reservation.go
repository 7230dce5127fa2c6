package memory

// A Reservation is memory for something on its way from a database. It counts with the buffers, but it
// is refused where a buffer would cost a client its connection. Without a Budget nothing is refused.
type Reservation struct {
	Budget *Budget
	bytes  int64
}

// Raise makes it at least so large, and reports whether that fits. Data may be evicted for it, so the engine may not be locked.
func (r *Reservation) Raise(bytes int64) (fits bool) { return r.raise(bytes, 2) }

// raise leaves a part of the reserve free.
func (r *Reservation) raise(bytes, part int64) (fits bool) {
	b, more := r.Budget, bytes-r.bytes
	if b == nil || more <= 0 {
		return true
	}
	withHeadroom := more + b.Reserve()/part
	if b.buffers.Load()+more > b.Reserve()/2 {
		b.VerifyBufferCeiling(withHeadroom)
		b.Reclaim(withHeadroom)
		if b.buffers.Load()+withHeadroom > b.BufferCeiling() || !b.Admit(withHeadroom) {
			return false
		}
	}
	b.Charge(more)
	if b.Excess() > 0 { // another was promised the same room
		b.Charge(-more)
		return false
	}
	r.bytes = bytes
	b.ForceGCForBuffers(more)
	return true
}

// Release gives all of it back.
func (r *Reservation) Release() {
	if r.bytes > 0 {
		r.Budget.Charge(-r.bytes)
		r.bytes = 0
	}
}
