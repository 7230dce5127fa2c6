// Package syncx has the wake-up signal and the cancellable sleep that package sync lacks.
package syncx

import (
	"context"
	"sync"
	"time"
)

// Waker is told, on any goroutine, that something it waits for has happened. It must not block.
type Waker interface{ Wake() }

// A Signal is a Waker that wakes one goroutine, now or when it next waits.
type Signal chan struct{}

// NewSignal returns one that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Wake never blocks.
func (s Signal) Wake() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Await waits for the signal, and reports false if ctx ends first.
func (s Signal) Await(ctx context.Context) bool {
	select {
	case <-s:
		return true
	case <-ctx.Done():
		return false
	}
}

// Wait waits for the signal, which may be nil, but at most for d. It reports whether ctx is still live.
func (s Signal) Wait(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-s:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Sleep waits for d, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool { return Signal(nil).Wait(ctx, d) }

// Until waits on cond until done, which runs under its lock, reports true. It reports false if ctx ends first.
func Until(ctx context.Context, cond *sync.Cond, done func() bool) bool {
	defer context.AfterFunc(ctx, func() {
		cond.L.Lock()
		defer cond.L.Unlock()
		cond.Broadcast()
	})()
	cond.L.Lock()
	defer cond.L.Unlock()
	for !done() {
		if ctx.Err() != nil {
			return false
		}
		cond.Wait()
	}
	return true
}
