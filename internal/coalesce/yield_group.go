package coalesce

import (
	"runtime"
	"sync/atomic"
)

// A YieldGroup delays a write by one scheduler yield, so that runnable connections can join it. The zero value is ready for concurrent use.
type YieldGroup struct {
	backoff           Backoff
	waiting, arrivals atomic.Int64
}

// Await yields, unless the waiters' total weight would pass limit or no other goroutine has joined of late.
func (g *YieldGroup) Await(weight, limit int64) {
	const skipsWhenAlone = 16
	arrivals := g.arrivals.Add(1)
	if g.backoff.Skip() {
		return
	}
	waiting := g.waiting.Add(weight)
	defer g.waiting.Add(-weight)
	if waiting > limit {
		return
	}
	runtime.Gosched()
	if waiting == weight {
		g.backoff.Note(g.arrivals.Load() > arrivals, skipsWhenAlone, skipsWhenAlone)
	}
}
