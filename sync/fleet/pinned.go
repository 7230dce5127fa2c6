package fleet

import (
	"context"
	"time"

	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/upstream"
)

// pinnedStore keeps rows out of the store while queries may be reaching another server than the one
// that is followed.
type pinnedStore struct {
	*upstream.Store
	member *Member
}

func (s pinnedStore) Fill(ctx context.Context, fills []l2.Fill) ([]bool, error) {
	if s.member.isSettled() {
		return s.Store.Fill(ctx, fills)
	}
	leases := make([]l2.Lease, len(fills))
	for i := range fills {
		leases[i] = fills[i].Lease
	}
	return make([]bool, len(fills)), s.Release(ctx, leases)
}

// isSettled reports whether every query that may be ending now reached the followed server. Coming
// back to that from another is what a load balancer does; a restart or a failover only moves on.
func (m *Member) isSettled() bool {
	met, changes := m.pool.Met()
	m.mu.Lock()
	defer m.mu.Unlock()
	if changes != m.metChanges && met == m.lastSettled {
		m.strayedAt = time.Now()
	}
	if m.metChanges = changes; met != *m.followed.Load() {
		return false
	}
	m.lastSettled = met
	return time.Since(m.strayedAt) > m.cfg.Limits.QueryTimeout
}
