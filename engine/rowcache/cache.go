// Package rowcache keeps copies of a database's rows in the engine's keyspace. It serves read-through
// (leases, fills and invalidation), and readies the keys of each call that a policy covers, so that
// no command handler has to know of policies.
package rowcache

import (
	"context"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// A Cache is a cache.RowCache over a keyspace. The methods of that interface take the keyspace's lock,
// and the others, which serve a running call, need it held.
type Cache struct {
	ks      *keyspace.Keyspace
	publish func(channel, message []byte)
	leases  leaseTable
	aside   asideWrites
}

// New returns a keyspace's one Cache. It calls publish under the lock.
func New(ks *keyspace.Keyspace, publish func(channel, message []byte)) *Cache {
	ks.Hooks.DeleteRow = deleteRow
	return &Cache{ks: ks, publish: publish, leases: leaseTable{ks: ks}, aside: asideWrites{ks: ks}}
}

// Lease implements cache.RowCache. It takes the lock only for keys without a usable reservation.
func (c *Cache) Lease(_ context.Context, keys []cache.Key) ([]cache.Lease, error) {
	leases := make([]cache.Lease, len(keys))
	var rest []*cache.Lease
	for i, key := range keys {
		leases[i].Key = key
		if c.leases.claim(key) {
			leases[i].Token = key.Reservation.Token
		} else {
			rest = append(rest, &leases[i])
		}
	}
	c.ks.InSlices(len(rest), func(i int) {
		key := rest[i].Key
		if e, _ := c.ks.DBs[key.DB].FindCopy(unsafex.Bytes(key.Name), key.Policy); !e.Exists() || endsWithin(c.ks, e, key.Margin) {
			held := c.leases.take(key)
			held.Claim()
			rest[i].Token = held.Token
		}
	})
	return leases, nil
}

// Fill implements cache.RowCache.
func (c *Cache) Fill(_ context.Context, fills []cache.Fill) ([]bool, error) {
	stored := make([]bool, len(fills))
	c.ks.InSlices(len(fills), func(i int) {
		stored[i] = c.leases.end(fills[i].Lease) && c.ks.Memory.RoomForCopy(&fills[i])
		if stored[i] {
			storeFill(c.ks, &fills[i])
		}
	})
	return stored, nil
}

// Release implements cache.RowCache.
func (c *Cache) Release(_ context.Context, leases []cache.Lease) error {
	c.ks.InSlices(len(leases), func(i int) { c.leases.end(leases[i]) })
	return nil
}

// Drop implements cache.RowCache. It leaves a value that is not the policy's copy: one that the policy
// hides, or one under a key that no policy covers, as when the row's text holds the pattern's separator.
func (c *Cache) Drop(_ context.Context, keys []cache.Key) error {
	c.ks.InSlices(len(keys), func(i int) {
		db, name := c.ks.DBs[keys[i].DB], unsafex.Bytes(keys[i].Name)
		if e := db.Find(name); e.Exists() && c.ks.IsCopyFor(e, keys[i].Policy) {
			db.Drop(name)
			return
		}
		db.Forget(name)
		db.ChangedUnseen(name) // a client may have read that there was no such row, or a row that is not under the key
	})
	return nil
}

// DropPolicy implements cache.RowCache.
func (c *Cache) DropPolicy(_ context.Context, policy cache.PolicyID) error {
	c.ks.Lock()
	defer c.ks.Unlock()
	c.ks.Versions.BumpAll() // a new policy has no copies, but L1 may hold what its keys were before
	c.leases.epoch.Add(1)
	c.ks.Generations.Invalidate(policy)
	c.ks.InvalidateTracked() // the copies die unseen
	return nil
}

// DropGroups implements cache.RowCache.
func (c *Cache) DropGroups(_ context.Context, drop cache.GroupDrop) error {
	for _, groups := range drop.All() {
		c.ks.InSlices(len(groups), func(i int) {
			c.leases.epoch.Add(1)
			c.ks.InvalidateGroup(groups[i])
		})
	}
	return nil
}

// Publish implements cache.RowCache.
func (c *Cache) Publish(_ context.Context, channel string, messages []string) error {
	c.ks.InSlices(len(messages), func(i int) { c.publish(unsafex.Bytes(channel), unsafex.Bytes(messages[i])) })
	return nil
}
