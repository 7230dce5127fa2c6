package fleet

import (
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/policy"
)

// An entry tells members which keys have been dropped, for their Bloom filters, their cache-aside writes
// and their clients' watches and caches.
type entry map[cache.PolicyID]listing

// A listing without keys stands for too many to list.
type listing struct {
	Keys  [][]byte
	bytes int
}

// These bound one policy's keys in an entry. Where members only lose their clients' watches and
// caches for want of the list, it is not worth as much of the upstream's memory.
const maxListedBytes, maxListedForClients = 192 << 10, 24 << 10

// add takes keys of one policy, which is nil if it is no longer in use.
func (e entry) add(p *policy.Policy, keys []cache.Key) {
	id, limit := keys[0].Policy, maxListedForClients
	if p != nil && (!p.Loads() || p.Config.Bloom) {
		limit = maxListedBytes
	}
	l := e[id]
	for _, key := range keys {
		l.bytes += len(key.Name)
		if l.bytes > limit {
			l.Keys = nil
			break
		}
		l.Keys = append(l.Keys, []byte(key.Name))
	}
	e[id] = l
}
