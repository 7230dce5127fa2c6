package memory

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// quotaPatience is how long the first in line waits for holders, who may be waiting for a lock or a slow client.
const quotaPatience = time.Second

// A Quota keeps work that can wait, or go in smaller steps, within memory that costs the data nothing: a quarter
// of the reserve, or a part of what is free. A claim that is larger goes alone, as any other Reservation.
type Quota struct {
	Budget *Budget // without one nothing is refused

	contended atomic.Bool

	mu   sync.Mutex
	held int64
	// epoch changes when the holders are no longer waited for. Their memory stays reserved.
	epoch int
	line  []*Claim
	timer *time.Timer // runs while there is a line
	calm  *time.Timer // ends contended
}

// A Claim is one goroutine's part of a Quota.
type Claim struct {
	Quota *Quota
	Waker syncx.Waker

	reserved Reservation
	counted  int64 // in the quota's held, unless the epoch has changed
	epoch    int
	waiting  bool
}

// IsContended reports whether a claim has been refused in the last second.
func (q *Quota) IsContended() bool { return q.contended.Load() }

// InUse reports whether the claim holds memory or a place in the line.
func (c *Claim) InUse() bool { return c.reserved.bytes > 0 || c.waiting }

// IsWaiting reports whether the claim has a place in the line.
func (c *Claim) IsWaiting() bool { return c.waiting }

// Try makes the claim at least so large if there is room and nobody waits.
func (c *Claim) Try(bytes int64) (fits bool) {
	fits, _ = c.raise(bytes, false)
	return fits
}

// Await is Try for work that cannot be made smaller. Unless it fits or never will, the Waker says when to call again.
func (c *Claim) Await(bytes int64) (fits bool, err error) { return c.raise(bytes, true) }

func (c *Claim) raise(bytes int64, waits bool) (fits bool, err error) {
	q, before := c.Quota, c.reserved.bytes
	switch b := q.Budget; {
	case b == nil || bytes <= before:
		return true, nil
	case bytes+b.Reserve()/4 > b.BufferCeiling():
		return false, ErrFull
	}
	admitted, alone := c.enter(bytes, waits)
	if !admitted {
		return false, nil
	}
	c.reserved.Budget = q.Budget
	fits = c.reserved.raise(bytes, 4)
	q.mu.Lock()
	defer q.mu.Unlock()
	if !fits {
		c.countLocked(before)
		q.noteRefusalLocked()
		if !c.waiting {
			q.advanceLocked()
		}
	}
	switch {
	case fits || !waits:
	case alone:
		err = ErrFull
	case q.held > c.counted:
		return false, nil // it stays first, for when the others are done
	default:
		c.Waker.Wake()
		return false, nil
	}
	c.leaveLocked()
	return fits, err
}

// enter counts the claim at its new size if it is its turn, and reports whether no other is counted.
func (c *Claim) enter(bytes int64, waits bool) (admitted, alone bool) {
	q := c.Quota
	b := q.Budget
	spare, headroom, more := b.Spare(), b.Reserve()/2, bytes-c.reserved.bytes
	size, evicts := max(headroom/2, spare/8), b.buffers.Load()+more > headroom && more+headroom > spare
	q.mu.Lock()
	defer q.mu.Unlock()
	if waits && c.counted > 0 && c.epoch == q.epoch { // those in line wait for it, so it cannot wait for them
		c.countLocked(bytes)
		return true, true
	}
	if waits && !c.waiting {
		c.waiting, q.line = true, append(q.line, c)
		if len(q.line) == 1 {
			q.restartTimerLocked()
		}
	}
	others := q.held
	if c.epoch == q.epoch {
		others -= c.counted
	}
	if len(q.line) > 0 && q.line[0] != c || (others+bytes > size || evicts) && (others > 0 || !waits) {
		q.noteRefusalLocked()
		return false, false
	}
	c.countLocked(bytes)
	return true, others == 0
}

func (c *Claim) countLocked(bytes int64) {
	q := c.Quota
	if c.epoch == q.epoch {
		q.held -= c.counted
	}
	q.held, c.counted, c.epoch = q.held+bytes, bytes, q.epoch
}

// Lower gives back what the claim holds above a size.
func (c *Claim) Lower(bytes int64) {
	less, q := c.reserved.bytes-bytes, c.Quota
	if less <= 0 {
		return
	}
	q.Budget.Charge(-less)
	c.reserved.bytes = bytes
	q.mu.Lock()
	defer q.mu.Unlock()
	if c.epoch == q.epoch {
		c.countLocked(bytes)
	}
	q.advanceLocked()
}

// Leave gives up the claim's place in the line, if it has one.
func (c *Claim) Leave() {
	if c.waiting {
		c.Quota.mu.Lock()
		defer c.Quota.mu.Unlock()
		c.leaveLocked()
	}
}

func (c *Claim) leaveLocked() {
	q := c.Quota
	i := slices.Index(q.line, c)
	if i < 0 {
		return
	}
	c.waiting, q.line = false, slices.Delete(q.line, i, i+1)
	if i == 0 {
		q.restartTimerLocked()
		q.advanceLocked()
	}
}

func (q *Quota) advanceLocked() {
	if len(q.line) > 0 {
		q.line[0].Waker.Wake()
	}
}

func (q *Quota) noteRefusalLocked() {
	q.contended.Store(true)
	if q.calm == nil {
		q.calm = time.AfterFunc(quotaPatience, func() { q.contended.Store(false) })
	}
	q.calm.Reset(quotaPatience)
}

func (q *Quota) restartTimerLocked() {
	if q.timer != nil {
		q.timer.Stop()
	}
	if len(q.line) > 0 {
		q.timer = time.AfterFunc(quotaPatience, q.stopWaitingForHolders)
	}
}

func (q *Quota) stopWaitingForHolders() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.held, q.epoch = 0, q.epoch+1
	q.restartTimerLocked()
	q.advanceLocked()
}
