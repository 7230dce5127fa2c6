// Package cache is the contract between a store and the read-through layer: cached rows, their
// leases, the keys that a command depends on, and the versions that validate L1's replies.
package cache

import (
	"context"
	"time"
)

// RowCache is how rows get into a store and out again. A fill takes a lease before it queries,
// anything that drops the key revokes the lease, and only a live lease stores.
type RowCache interface {
	// Lease returns a lease for each key. While a key's lease is live, every caller gets the same
	// token, so a reader may share a running query exactly when its token is that query's.
	Lease(ctx context.Context, keys []Key) ([]Lease, error)
	// Fill stores each value whose lease is still live, and ends the leases. Where the key holds a foreign
	// value, one that no fill wrote, that stays as it is and the copy is kept beside it.
	Fill(ctx context.Context, fills []Fill) (stored []bool, err error)
	// Release ends leases without storing anything.
	Release(ctx context.Context, leases []Lease) error
	// Drop removes the copies and negative entries of keys, and revokes their leases. It leaves a value
	// that is not a copy made for the key's policy.
	Drop(ctx context.Context, keys []Key) error
	// DropPolicy does so for all of a policy's keys at once, in constant time.
	DropPolicy(ctx context.Context, policy PolicyID) error
	// DropGroups does so for the keys in some groups, and perhaps for a few in others.
	DropGroups(ctx context.Context, groups GroupDrop) error
	// Publish sends messages to the subscribers of a channel.
	Publish(ctx context.Context, channel string, messages []string) error
	// Peek returns what is stored for each key, without counting as a use.
	Peek(ctx context.Context, keys []Key) ([]Entry, error)
	// Walk passes visit, a batch at a time, every key that has a copy or a negative entry
	// throughout the walk, or a lease at its start. The batch is valid only during the call, which may use the store.
	Walk(ctx context.Context, visit func([]Key) error) error
	// WalkForeign passes visit the wanted keys of a database that hold a value which is no policy's copy.
	// Neither function may keep the key or use the store.
	WalkForeign(ctx context.Context, db int, wanted func(key []byte) bool, visit func(key []byte)) error
}

// PolicyID names a policy to a store.
type PolicyID uint32

// Key is a key under a policy.
type Key struct {
	DB     int
	Name   string
	Policy PolicyID
	// A lease is in the Groups that Lease was given, and a copy in those that Fill was given.
	Groups Groups
	// Margin makes Lease pass over a copy that has no more than this left to live.
	Margin time.Duration
	// Overwrites lets Fill replace a foreign value, as PolicyHooks.Overwrites says.
	Overwrites bool
	// Reservation, if set, is that of the KeyDependency for which Lease is called.
	Reservation *Reservation
}

// Entry is what a store holds for a key.
type Entry struct {
	// Held is false if there is neither a value nor a negative entry.
	Held bool
	// Value has the time that is left as its TTL. It is Nil for a negative entry, and for
	// a type that no policy loads.
	Value     Value
	Null      bool
	TTLCapped bool
	// Expires tells one copy of a key from the next.
	Expires time.Time
}

// Lease is the right to store a key's value.
type Lease struct {
	Key Key
	// Token is 0 when the store already has the key or its negative entry, and no lease was taken.
	Token uint64
	// Void marks a token that only lets readers share a query: nothing revokes it, so nothing is stored under it.
	Void bool
	// RemoteLoad is set while another process holds the lease, and finishes with ErrRetry when that may have ended.
	RemoteLoad *Load
	// Groups is set by a store that needs its groups' state again in Fill. Callers only carry it there.
	Groups [MaxGroups]GroupToken
}

// Fill is a loaded value and the lease under which its query was sent.
type Fill struct {
	Lease Lease
	Value Value
	// Displaced is set by the store if the key holds a foreign value.
	Displaced bool
}
