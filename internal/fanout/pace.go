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
	for i := 0; i < publishPolls && size >= Small && p.held.Load() > 0 && !p.fits(int64(size)); i++ {
		drain()
		p.pollReaders(i)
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
		if i == receivePolls || int64(size) > p.ceiling()-p.allowance() {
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
func (p *Pool) pollReaders(polls int) {
	if polls%stalledPolls == stalledPolls-1 && p.receiving.Load() == 0 {
		p.CloseStalled()
	}
	time.Sleep(poll)
}
