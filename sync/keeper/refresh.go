package keeper

import (
	"context"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// maxAging bounds the keys that wait to be renewed. One that finds no room is noted by a later read.
const maxAging = 1024

// aging collects the keys that were read past their ttl under `refresh`.
type aging struct {
	mu    sync.Mutex
	names map[string]struct{}
	wake  syncx.Signal
}

// add runs under the store's lock.
func (a *aging) add(name []byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, noted := a.names[string(name)]; noted || len(a.names) == maxAging {
		return
	}
	if a.names == nil {
		a.names = map[string]struct{}{}
	}
	a.names[string(name)] = struct{}{}
	a.wake.Wake()
}

// renewAging loads one lot of aging keys at a time, so that renewals cannot fill the queue.
func (st *state) renewAging(ctx context.Context) {
	for st.aging.wake.Await(ctx) {
		st.aging.mu.Lock()
		names := make([][]byte, 0, len(st.aging.names))
		for name := range st.aging.names {
			names = append(names, []byte(name))
		}
		clear(st.aging.names)
		st.aging.mu.Unlock()
		failed := false
		for _, need := range st.request(names) {
			failed = await(ctx, need.Load) != nil || need.Load.Err != nil && need.Load != retry || failed
		}
		if failed {
			syncx.Sleep(ctx, retryDelay)
		}
	}
}

// request starts loading keys that no read is waiting for.
func (st *state) request(names [][]byte) []*cache.KeyDependency {
	needs, now := make([]*cache.KeyDependency, len(names)), time.Now()
	for i, name := range names {
		need := st.need(name, cache.Read, now)
		need.Client, needs[i] = ownUse, &need
	}
	st.k.Load(needs)
	return needs
}
