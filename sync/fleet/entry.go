package fleet

import (
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/policy"
)

// An entry tells members which keys and groups have been dropped, for their Bloom filters, their cache-aside writes
// and their clients' watches and caches.
type entry map[cache.PolicyID]listing

// An empty listing stands for too many to list.
type listing struct {
	Keys   [][]byte
	Ranges []uint64 `json:",omitempty"`
	bytes  int
}

// These bound one policy's keys in an entry. Where members only lose their clients' watches and
// caches for want of the list, it is not worth as much of the upstream's memory.
const maxListedBytes, maxListedForClients = 192 << 10, 24 << 10

// rangeBytes is about what a group takes in a listing.
const rangeBytes = 16

// add takes keys of one policy, which is nil if it is no longer in use.
func (e entry) add(p *policy.Policy, keys []cache.Key) {
	l := e[keys[0].Policy]
	for _, key := range keys {
		if l.admits(p, len(key.Name)) {
			l.Keys = append(l.Keys, []byte(key.Name))
		}
	}
	e[keys[0].Policy] = l
}

// addRanges is add for the groups that do not follow from the keys.
func (e entry) addRanges(p *policy.Policy, drop cache.GroupDrop) {
	if len(drop.Ranges) == 0 {
		return
	}
	l := e[drop.Policy]
	if l.admits(p, rangeBytes*len(drop.Ranges)) {
		l.Ranges = append(l.Ranges, drop.Ranges...)
	}
	e[drop.Policy] = l
}

// admits counts some more bytes, and empties the listing if they are too many.
func (l *listing) admits(p *policy.Policy, bytes int) bool {
	limit := maxListedForClients
	if p != nil && (!p.Loads() || p.Config.Bloom) {
		limit = maxListedBytes
	}
	if l.bytes += bytes; l.bytes > limit {
		l.Keys, l.Ranges = nil, nil
	}
	return l.bytes <= limit
}
