package l2

import (
	"context"
	"time"
)

// Copies is how rows get into a store and out again. A fill takes a lease before it queries,
// anything that drops the key voids the lease, and only a live lease stores.
type Copies interface {
	// Lease returns a lease for each key. While a key's lease is live, every caller gets the same
	// token, so a reader may share a running query exactly when its token is that query's.
	Lease(ctx context.Context, keys []Key) ([]Lease, error)
	// Fill stores each value whose lease is still live, and ends the leases.
	Fill(ctx context.Context, fills []Fill) (stored []bool, err error)
	// Release ends leases without storing anything.
	Release(ctx context.Context, leases []Lease) error
	// Drop removes keys and their null markers, and voids their leases.
	Drop(ctx context.Context, fence Fence, keys []Key) error
	// DropPolicy does so for all of a policy's keys at once, in constant time.
	DropPolicy(ctx context.Context, fence Fence, policy PolicyID) error
}

// PolicyID names a policy to a store.
type PolicyID uint32

// Fence orders the followers that share a store, so that a deposed one can be ignored.
type Fence uint64

// Key is a key under a policy.
type Key struct {
	DB     int
	Name   string
	Policy PolicyID
}

// Lease is the right to store a key's value.
type Lease struct {
	Key Key
	// Token is 0 when the store already has the key or its null marker, and no lease was taken.
	Token uint64
}

// Fill is a loaded value and the lease under which its query was sent.
type Fill struct {
	Lease Lease
	Value Value
}

// Value is what the origin holds for a key.
type Value struct {
	Shape  Shape
	Text   []byte
	Fields [][]byte // names and values in turn; none reads as Absent
	TTL    time.Duration
}

// Shape is the Redis type of a Value.
type Shape uint8

const (
	// Absent means that there is no such row.
	Absent Shape = iota
	// Text is a string.
	Text
	// Fields is a hash.
	Fields
)
