package client

import (
	"sync/atomic"
	"time"
)

// Health records why something does not work, and since when. Its zero value is healthy.
type Health struct{ current atomic.Pointer[outage] }

type outage struct {
	err   error
	since time.Time
}

// Fail records an error, and reports whether it differs from the last.
func (h *Health) Fail(err error) bool {
	next, old := &outage{err, time.Now()}, h.current.Load()
	if old != nil {
		next.since = old.since
	}
	h.current.Store(next)
	return old == nil || old.err.Error() != err.Error()
}

// Recover clears the error, and reports whether there was one.
func (h *Health) Recover() bool { return h.current.Load() != nil && h.current.Swap(nil) != nil }

func (h *Health) Failing() bool { return h.current.Load() != nil }

func (h *Health) Cause() error { return h.CauseAfter(0) }

// CauseAfter returns the cause once it has lasted for d.
func (h *Health) CauseAfter(d time.Duration) error {
	if o := h.current.Load(); o != nil && time.Since(o.since) >= d {
		return o.err
	}
	return nil
}
