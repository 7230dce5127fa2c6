package readthrough

import (
	"context"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// maxRefreshQueue bounds the keys that wait to be renewed. One that finds no room is noted by a later read.
const maxRefreshQueue = 1024

// A refresher reloads the keys that were read past their ttl under `refresh`.
type refresher struct {
	st    *policyState
	mu    sync.Mutex
	names map[string]struct{}
	wake  syncx.Signal
}

// add runs under the store's lock.
func (r *refresher) add(name []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, noted := r.names[string(name)]; noted || len(r.names) == maxRefreshQueue {
		return
	}
	r.names[string(name)] = struct{}{}
	r.wake.Wake()
}

// run reloads one batch of stale keys at a time, so that renewals cannot fill the queue.
func (r *refresher) run(ctx context.Context) {
	for r.wake.Await(ctx) {
		r.mu.Lock()
		names := make([][]byte, 0, len(r.names))
		for name := range r.names {
			names = append(names, []byte(name))
		}
		clear(r.names)
		r.mu.Unlock()
		failed := false
		for _, dep := range r.st.request(names) {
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
	st.c.Load(deps)
	return deps
}
