package memory

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
)

func TestQuotaServesClaimsInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const large = 10 << 20
		q, woken := &Quota{Budget: New(64 << 20)}, syncx.NewSignal()
		holder, waiter, small := Claim{Quota: q, Waker: syncx.NewSignal()}, Claim{Quota: q, Waker: woken}, Claim{Quota: q}
		await := func(c *Claim, want bool) {
			t.Helper()
			if fits, err := c.Await(large); fits != want || err != nil {
				t.Fatalf("got %v, %v, want %v", fits, err, want)
			}
		}
		if _, err := holder.Await(64 << 20); !errors.Is(err, ErrFull) || holder.InUse() || small.Try(large) {
			t.Fatalf("a claim that is too large was not refused: %v", err)
		}
		await(&holder, true)
		await(&waiter, false)
		holder.Lower(0)
		if len(woken) == 0 || small.Try(1) {
			t.Fatal("the first in line was not woken, or was overtaken")
		}
		await(&waiter, true)

		await(&holder, false)
		time.Sleep(quotaPatience + time.Millisecond)
		await(&holder, true) // though the other has not let go
		holder.Lower(0)
		waiter.Lower(0)
		time.Sleep(2 * quotaPatience)
		if q.IsContended() || q.held != 0 || q.Budget.buffers.Load() != 0 {
			t.Errorf("%d bytes are counted and %d reserved", q.held, q.Budget.buffers.Load())
		}
	})
}
