package coalesce

import (
	"runtime"
	"sync/atomic"
)

// A YieldGroup is those who wait at one point for the others that are ready. The zero value is ready for concurrent use.
type YieldGroup struct {
	backoff           Backoff
	waiting, arrivals atomic.Int64
}

// Await lets the others run first. It does not if those who wait would then weigh more than most, or if nobody has come of late.
func (c *YieldGroup) Await(weight, most int64) {
	const solitaryTurns = 16
	arrivals := c.arrivals.Add(1)
	if c.backoff.Skip() {
		return
	}
	waiting := c.waiting.Add(weight)
	defer c.waiting.Add(-weight)
	if waiting > most {
		return
	}
	if runtime.Gosched(); waiting == weight {
		c.backoff.Note(c.arrivals.Load() > arrivals, solitaryTurns, solitaryTurns)
	}
}
