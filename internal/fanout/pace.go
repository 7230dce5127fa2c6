package fanout

import (
	"context"
	"time"
)

// Waits count polls and not time, so that a paused process does not give up.
const (
	poll = time.Millisecond
	// copyPolls bounds a wait for copies to be offered to their sockets, which needs nothing of any client.
	copyPolls = 100
	// A wait for clients to read outlasts any that has stalled. A relayed message, whose refusal closes its subscriber, waits longer.
	publishPolls, receivePolls = int(2 * StalledAfter / poll), int(10 * StalledAfter / poll)
	// slowPolls is how long a publisher waits for clients that are reading to finish one message.
	slowPolls = 190
	// stalledPolls is how often such a wait looks for stalled clients, which takes a pass over all.
	stalledPolls = 50
)

// Burst is how many bytes of copies a paced sender may make at once.
func (p *Pool) Burst() int { return int(p.allowance() / 2) }

func (p *Pool) lags(copies int) bool { return int(p.queued.Load())+copies > p.Burst() }

// MayPace reports whether a sender of so many bytes, over all receivers, could be held back.
func (p *Pool) MayPace(size int) bool { return p.lags(int(p.held.Load()) + size) }

// Pace runs publish, which sends so many bytes to so many clients at most, once earlier messages have made room or
// have failed to in time. The publisher may be a subscriber too, so while it waits it must drain its own pushes.
func (p *Pool) Pace(size, clients int, drain, publish func()) {
	if size >= Small {
		p.awaitReaders(int64(size), drain)
	}
	if size >= Large && p.held.Load() == 0 && !p.fits(int64(size)) { // data gives way to one message, as to one reply
		p.Memory.Reclaim(int64(size) + 2*p.allowance())
	}
	if p.lags(size * clients) {
		for i := 0; p.lags(0) || !p.publishing.TryLock(); i++ {
			if i == copyPolls {
				p.publishing.Lock()
				break
			}
			drain()
			time.Sleep(poll)
		}
		defer p.publishing.Unlock()
	}
	publish()
}

// awaitReaders waits for room for a message while that is likely to come: messages are being freed, or a client
// that holds some may be about to count as stalled. Clients that only read slowly get the publisher a quick error.
func (p *Pool) awaitReaders(size int64, drain func()) {
	freed, freedAt := p.freed.Load(), 0
	if !p.couldFit(size) || p.vainAt.Load() == freed+1 {
		return
	}
	for i := 0; p.held.Load() > 0 && !p.fits(size); i++ {
		if now := p.freed.Load(); now != freed {
			freed, freedAt = now, i
		}
		drain()
		if quiet, looked := p.pollReaders(i); i == publishPolls || looked && i-freedAt >= slowPolls && quiet < slowPolls*poll/2 {
			p.vainAt.Store(freed + 1)
			return
		}
	}
}

// couldFit reports whether a message would fit were there no other.
func (p *Pool) couldFit(size int64) bool {
	return size <= max(p.allowance(), p.ceiling()-p.allowance())
}

// Lags reports whether copies are being made faster than they are offered to their sockets. The Pool may be nil.
func (p *Pool) Lags() bool { return p != nil && p.queued.Load() > 0 && p.lags(0) }

// PaceRelay comes before a copy of a message that was published elsewhere. undrained tells of its receiver's earlier ones.
func (p *Pool) PaceRelay(undrained func() bool) {
	for i := 0; i < copyPolls && p.lags(0) && (undrained() || !p.HasRoomForCopies()); i++ {
		time.Sleep(poll)
	}
}

// Receive is New for a message that was published elsewhere, and so waits for room. done ends the reference.
func (p *Pool) Receive(ctx context.Context, size int) (m *Message, done func(), err error) {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return nil, nil, context.Cause(ctx)
	}
	for i := 0; !p.reserve(size); i++ {
		if ctx.Err() != nil {
			return nil, nil, context.Cause(ctx)
		}
		if i == receivePolls || !p.couldFit(int64(size)) {
			p.Log.Warn("closing a subscriber whose message does not fit", "setting", "maxmemory", "bytes", size)
			return nil, nil, ErrNoRoom
		}
		p.pollReaders(i)
	}
	p.receiving.Add(1)
	m = p.allocate(size)
	return m, func() {
		m.End()
		p.receiving.Add(-1)
	}, nil
}

// pollReaders closes no client while messages are being received, since most turn out to be held already.
func (p *Pool) pollReaders(polls int) (quiet time.Duration, looked bool) {
	looked = polls%stalledPolls == stalledPolls-1 && p.receiving.Load() == 0
	if looked {
		quiet = p.CloseStalled()
	}
	time.Sleep(poll)
	return quiet, looked
}
