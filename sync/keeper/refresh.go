package keeper

import (
	"context"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// maxRefreshQueue bounds the keys that wait to be renewed. One that finds no room is noted by a later read.
const maxRefreshQueue = 1024

// refreshQueue collects the keys that were read past their ttl under `refresh`.
type refreshQueue struct {
	mu    sync.Mutex
	names map[string]struct{}
	wake  syncx.Signal
}

// add runs under the store's lock.
func (a *refreshQueue) add(name []byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, noted := a.names[string(name)]; noted || len(a.names) == maxRefreshQueue {
		return
	}
	if a.names == nil {
		a.names = map[string]struct{}{}
	}
	a.names[string(name)] = struct{}{}
	a.wake.Wake()
}

// refreshLoop reloads one batch of stale keys at a time, so that renewals cannot fill the queue.
func (st *policyState) refreshLoop(ctx context.Context) {
	for st.refreshQueue.wake.Await(ctx) {
		st.refreshQueue.mu.Lock()
		names := make([][]byte, 0, len(st.refreshQueue.names))
		for name := range st.refreshQueue.names {
			names = append(names, []byte(name))
		}
		clear(st.refreshQueue.names)
		st.refreshQueue.mu.Unlock()
		failed := false
		for _, dep := range st.request(names) {
			failed = await(ctx, dep.Load) != nil || dep.Load.Err != nil && dep.Load != retry || failed
		}
		if failed {
			syncx.Sleep(ctx, retryDelay)
		}
	}
}

// request starts loading keys that no read is waiting for.
func (st *policyState) request(names [][]byte) []*cache.KeyDependency {
	deps, now := make([]*cache.KeyDependency, len(names)), time.Now()
	for i, name := range names {
		dep := st.dependency(name, cache.Read, now)
		dep.Client, deps[i] = internalClient, &dep
	}
	st.k.Load(deps)
	return deps
}
