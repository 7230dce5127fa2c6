package rowcache

import (
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/cache"
)

// A leaseTable issues and ends leases. They lie in the databases, where any change to a key revokes its lease.
type leaseTable struct {
	ks        *keyspace.Keyspace
	lastToken uint64
}

func (t *leaseTable) find(db int, name string) (held keyspace.Lease, live bool) {
	held, live = t.ks.DBs[db].Leases[name]
	return held, live && t.ks.Generations.IsCurrent(held.Tag)
}

// take returns a key's live lease, which may be new.
func (t *leaseTable) take(key cache.Key) keyspace.Lease {
	held, live := t.find(key.DB, key.Name)
	if !live || t.ks.Generations.PolicyOf(held.Tag) != key.Policy {
		t.lastToken++
		held = keyspace.Lease{Token: t.lastToken, Tag: t.ks.NewTag(key.Policy, key.Group)}
		t.ks.DBs[key.DB].Leases[key.Name] = held
	}
	return held
}

func (t *leaseTable) end(l cache.Lease) (wasLive bool) {
	held, live := t.find(l.Key.DB, l.Key.Name)
	if held.Token != l.Token {
		return false
	}
	delete(t.ks.DBs[l.Key.DB].Leases, l.Key.Name)
	return live
}
