package syncx

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestUntil(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cond, count := sync.NewCond(new(sync.Mutex)), 0
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		go func() {
			for range 2 {
				time.Sleep(time.Second)
				cond.L.Lock()
				count++
				cond.Broadcast()
				cond.L.Unlock()
			}
		}()
		if !Until(ctx, cond, func() bool { return count == 2 }) || ctx.Err() != nil {
			t.Error("it missed the second broadcast")
		}
		if Until(ctx, cond, func() bool { return count == 3 }) || ctx.Err() == nil {
			t.Error("it did not wait for the context to end")
		}
		if !Until(ctx, cond, func() bool { return count == 2 }) {
			t.Error("an ended context hid a condition that holds")
		}
	})
}
