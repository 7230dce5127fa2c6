package fleet

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
	"github.com/tiercel-cache/tiercel/sync/source"
	"github.com/tiercel-cache/tiercel/upstream/rowcache"
)

// epochSample records a local time at which an epoch had not yet begun.
type epochSample struct {
	at   time.Duration
	next int64
}

// Run implements invalidate.RemoteFeed.
func (m *Member) Run(ctx context.Context, relay *invalidate.Relay) {
	m.relay = relay
	// minPollGap bounds what a stream of changes makes each member ask of the upstream.
	const minPollGap = 5 * time.Millisecond
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { m.cfg.Database.WatchRole(ctx) })
	defer m.stepDown()
	interval := max(min(m.cfg.MaxLag/pollsPerLag, m.lease()/4), time.Millisecond)
	for ok := true; ok; ok = m.wantPoll.Wait(ctx, interval) {
		err := m.poll(ctx)
		m.mu.Lock()
		isNewError := err != nil && (m.failure == nil || m.failure.Error() != err.Error())
		m.failure = err
		m.mu.Unlock()
		if isNewError && ctx.Err() == nil {
			m.cfg.Logger.Warn("out of touch with the fleet; retrying", "reason", err)
		}
		if m.syncing.Load() == 0 || err != nil {
			syncx.Sleep(ctx, min(minPollGap, interval))
		}
	}
}

func (m *Member) poll(ctx context.Context) error {
	configured := m.configured.Load() // before the policies are read
	store, policies := m.shared.store, m.relay.Policies()
	if _, err := store.Layout(); err != nil {
		return err
	}
	if err := m.register(policies); err != nil {
		return err
	}
	sent := time.Since(m.started)
	seen, err := m.shared.poll(m.term, m.requestedLease(configured), m.digest, m.unsent, m.lastSerial, m.statuses, m.stop != nil)
	if err != nil {
		return err
	}
	m.unsent = ""
	if !seen.registered {
		m.digest = ""
		m.wantPoll.Wake()
		sent = 0 // an epoch that lacks its policies cannot advance the watermark
	}
	m.applyStatus(seen, policies)
	m.campaign(ctx, seen)
	m.advanceWatermark(ctx, seen, sent)
	return nil
}

func (m *Member) register(policies []*policy.Policy) error {
	if m.digest != "" && slices.Equal(policies, m.registered) {
		return nil
	}
	reg := registration{MaxLag: m.cfg.MaxLag, FillWindow: m.cfg.FillWindow}
	reg.Policies, reg.Sharded = policy.Describe(policies)
	text, err := json.Marshal(reg)
	m.registered, m.digest, m.unsent, m.newlyRegistered = policies, m.shared.digest(text), string(text), true
	return err
}

// applyStatus passes a status on: to the Invalidator first, since nothing may be stored under a new generation
// before it knows of the change that caused that.
func (m *Member) applyStatus(seen *pollResult, policies []*policy.Policy) {
	status := &seen.status
	gap := !seen.complete || seen.begun.Origin != m.origin
	if seen.begun.Origin != m.origin {
		// The status may be an older one than the last, which would bring dropped rows back.
		m.freshAsOf.Store(0)
		m.origin, m.samples = seen.begun.Origin, nil
	}
	m.lastSerial = seen.serial
	m.followed.Store(&status.Checkpoint.Server)
	seq := source.Seq(m.seq.Load() + 1)
	for _, e := range seen.entries {
		for id, listed := range e {
			m.relay.Changed(seq, id, listed.Keys, listed.Ranges)
		}
	}
	for id, ps := range status.Policies {
		// The cause may be a lost privilege, which an open connection can keep.
		if ps.Problem != "" && m.statuses.Policies[id].Generation != 0 {
			m.cfg.Database.RetireConnections()
		}
	}
	m.statuses = status.policyStatuses
	m.relay.ApplyStatus(seq, status.Policies, gap)
	valid := &rowcache.ValidGenerations{Shards: status.Shards, Policies: map[cache.PolicyID]rowcache.Generation{}}
	for _, p := range policies {
		id := invalidate.IDOf(p)
		valid.Policies[id] = rowcache.Generation{Token: status.Policies[id].Generation, Type: p.Load.Type(), Overlapping: slices.Contains(status.Contested, id)}
	}
	m.shared.store.SetValidGenerations(valid)
	m.seq.Store(uint64(seq)) // only now does every read reflect the status
	if len(seen.entries) > 0 && m.shared.store.HasTrackers() {
		m.shared.store.Drain() // or L1 could give them the old replies again
	}
	m.relay.NotifyTrackers()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status = status.Follower
}

// advanceWatermark advances the freshness watermark to the last time at which the status's epoch had not begun.
func (m *Member) advanceWatermark(ctx context.Context, seen *pollResult, sent time.Duration) {
	const maxSamples, redialEvery = 1024, 500 * time.Millisecond
	next := seen.begun.Number + 1
	if n := len(m.samples); n > 0 && (m.samples[n-1].next == next || n == maxSamples) {
		m.samples = m.samples[:n-1]
	}
	m.samples = append(m.samples, epochSample{sent, next})
	var fresh time.Duration
	for completed := seen.status.Round; completed.Origin == m.origin && len(m.samples) > 0 && m.samples[0].next <= completed.Number; {
		fresh, m.samples = max(fresh, m.samples[0].at), m.samples[1:]
	}
	if *m.followed.Load() != "" && !m.isWithLeader() && time.Since(m.lastRedial) > redialEvery {
		brief, cancel := context.WithTimeout(ctx, m.lease()/2)
		defer cancel()
		_ = m.cfg.Database.Redial(brief) // an open connection would stay with a primary that has been replaced
		m.lastRedial = time.Now()
	}
	if fresh != 0 && m.isWithLeader() {
		m.cfg.Database.ConfirmPrimary(seen.status.Checkpoint.Server, m.started.Add(fresh))
		m.shared.store.Drain()
		m.freshAsOf.Store(max(m.freshAsOf.Load(), int64(fresh)))
		m.mu.Lock()
		m.advanced.Broadcast()
		m.mu.Unlock()
	}
	if called := m.lastSync.Load(); m.syncing.Load() > 0 && m.freshAsOf.Load() < called || m.newlyRegistered {
		m.newlyRegistered = false
		m.shared.store.Notify(syncRequestNotice)
	}
}
