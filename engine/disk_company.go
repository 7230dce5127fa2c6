package engine

import (
	"runtime"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/engine/journal"
)

// A company lets the connections that are ready to run add their batches to the log before the first
// of them writes it, so that one system call serves them all. Nobody waits for a request to arrive.
type company struct {
	waiting atomic.Int32
	// solitary counts down the commits that go ahead alone, after a wait in which nobody came.
	solitary atomic.Int32
}

func (c *company) await(log *journal.Log) {
	const (
		// Those who wait hold buffers that are not charged to them.
		mostWaiting, mostBytes = 32, 1 << 20
		solitaryCommits        = 16
	)
	appended := log.Appended()
	if written := log.Written(); written >= appended || appended-written > mostBytes {
		return
	}
	if c.solitary.Load() > 0 {
		c.solitary.Add(-1)
		return
	}
	waiting := c.waiting.Add(1)
	defer c.waiting.Add(-1)
	if waiting > mostWaiting {
		return
	}
	if runtime.Gosched(); waiting == 1 && log.Appended() == appended {
		c.solitary.Store(solitaryCommits)
	}
}
