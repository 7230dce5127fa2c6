package fleet

import (
	"context"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
)

// pinnedStore keeps rows out of the store while queries may be reaching another server than the one
// that is followed.
type pinnedStore struct {
	Upstream
	member *Member
}

func (s pinnedStore) Fill(ctx context.Context, fills []cache.Fill) ([]bool, error) {
	if s.member.isSettled() {
		return s.Upstream.Fill(ctx, fills)
	}
	leases := make([]cache.Lease, len(fills))
	for i := range fills {
		leases[i] = fills[i].Lease
	}
	return make([]bool, len(fills)), s.Release(ctx, leases)
}

// Drop is for an operator's own drops. Clients may hold that a loaded key has no row, and the upstream would not tell them.
func (s pinnedStore) Drop(ctx context.Context, keys []cache.Key) error {
	if err := s.Upstream.Drop(ctx, keys); err != nil {
		return err
	}
	changed := entry{}
	for i, key := range keys {
		if p := s.member.Invalidator.ByID(key.Policy); p != nil && p.Matching().Loads() {
			changed.add(p.Matching(), keys[i:i+1])
		}
	}
	if len(changed) == 0 {
		return nil
	}
	defer s.Notify(statusChangedNotice)
	return s.member.shared.post("", nil, nil, changed)
}

// isSettled reports whether every query that may be ending now reached the followed server. Coming
// back to that from another is what a load balancer does; a restart or a failover only moves on.
func (m *Member) isSettled() bool {
	server, changes := m.cfg.Database.ObservedServer()
	m.mu.Lock()
	defer m.mu.Unlock()
	if changes != m.serverChanges && server == m.lastSettled {
		m.strayedAt = time.Now()
	}
	m.serverChanges = changes
	if server != *m.followed.Load() {
		return false
	}
	m.lastSettled = server
	return time.Since(m.strayedAt) > m.cfg.Limits.QueryTimeout
}
