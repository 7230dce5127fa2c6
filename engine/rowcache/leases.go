package rowcache

import (
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/cache"
)

// A leaseTable issues and ends leases. They lie in the databases, where any change to a key revokes its lease.
type leaseTable struct {
	ks        *keyspace.Keyspace
	lastToken uint64
	// epoch counts the drops of policies and groups, which revoke leases without visiting them.
	epoch atomic.Uint64
}

// find returns nil if the key has no lease.
func (t *leaseTable) find(db int, name string) (held *keyspace.Lease, live bool) {
	held = t.ks.DBs[db].Leases[name]
	return held, held != nil && t.ks.Generations.IsCurrent(held.Tag, held.TagTail)
}

// take returns a key's live lease, which may be new.
func (t *leaseTable) take(key cache.Key) *keyspace.Lease {
	held, live := t.find(key.DB, key.Name)
	if !live || t.ks.Generations.PolicyOf(held.Tag) != key.Policy || held.Groups != key.Groups {
		t.ks.DBs[key.DB].EndLease(key.Name)
		t.lastToken++
		held = new(keyspace.Lease)
		held.Tag, held.TagTail = t.ks.NewTag(key.Policy, key.Groups)
		held.Token, held.Groups = t.lastToken, key.Groups
		t.ks.DBs[key.DB].Leases[key.Name] = held
	}
	held.Epoch.Store(t.epoch.Load())
	return held
}

// claim reports, without the lock, whether a key's reservation is still live, and so as good as a lease taken now.
// Under one that has ended, the reader could share an old answer or repeat a load that has just been stored.
func (t *leaseTable) claim(key cache.Key) bool {
	r := key.Reservation
	return r != nil && r.Groups == key.Groups && r.Epoch.Load() == t.epoch.Load() && r.Claim()
}

func (t *leaseTable) end(l cache.Lease) (wasLive bool) {
	held, live := t.find(l.Key.DB, l.Key.Name)
	if held == nil || held.Token != l.Token {
		return false
	}
	t.ks.DBs[l.Key.DB].EndLease(l.Key.Name)
	return live
}
