package rowcache

import (
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A Prober finds the keys that one client's calls lack, and reserves their leases in the same hold of the lock.
// So a miss takes the lock three times: to find it, to fill it, and to answer it.
type Prober struct {
	cache *Cache
	// reserved is kept since read-through does not claim a lease for a miss that it answers without a query.
	reserved []reservation
}

type reservation struct {
	key  cache.Key
	held *keyspace.Lease
}

// NewProber returns the Prober of a new client.
func (c *Cache) NewProber() Prober { return Prober{cache: c} }

// Missed takes the rest of a batch, whose first call lacks a key. It probes no further than a deletion,
// since what is missing behind that is not known yet.
func (p *Prober) Missed(calls []store.Call) {
	for i := range calls {
		if deletes := p.probe(calls[i].Dependencies, i == 0); deletes {
			return
		}
	}
}

// Probe is store.Conn's. It takes the lock itself, unless Missed has left nothing to do.
func (p *Prober) Probe(calls []store.Call) {
	for len(calls) > 0 && (len(calls[0].Dependencies) == 0 || calls[0].Dependencies[0].Probed) {
		calls = calls[1:]
	}
	if len(calls) == 0 {
		return
	}
	p.cache.ks.Lock()
	defer p.cache.ks.Unlock()
	for i := range calls {
		p.probe(calls[i].Dependencies, false)
	}
}

func (p *Prober) probe(deps []cache.KeyDependency, again bool) (deletes bool) {
	for i := range deps {
		dep := &deps[i]
		deletes = deletes || dep.Use == cache.Delete
		if again || !dep.Probed {
			dep.Probed, dep.Missing, dep.Reservation = true, p.cache.lacks(dep), nil
			p.reserve(dep)
		}
	}
	return deletes
}

// maxReserved is small since the client may have to wait for memory before it loads.
const maxReserved = 8

// reserve leaves the other leases of a large batch to Cache.Lease, which lets other clients in between.
func (p *Prober) reserve(dep *cache.KeyDependency) {
	needsQuery := dep.Missing && dep.Load == nil && !dep.IsCacheAside() && !dep.ExceedsColumnWidth
	if !needsQuery || dep.Hooks.Groups == nil || len(p.reserved) == maxReserved {
		return
	}
	key := cache.Key{DB: dep.DB, Name: string(dep.Key), Policy: dep.Policy, Groups: dep.Hooks.Groups(dep.Key)}
	held := p.cache.leases.take(key)
	dep.Reservation, p.reserved = &held.Reservation, append(p.reserved, reservation{key, held})
}

// CancelUnclaimed ends the leases that read-through has not asked for. It precedes each batch, and the client's end.
func (p *Prober) CancelUnclaimed() {
	for _, r := range p.reserved {
		if r.held.Cancel() {
			p.cache.leases.end(cache.Lease{Key: r.key, Token: r.held.Token})
		}
	}
	p.reserved = nil
}
