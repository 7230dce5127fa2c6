package store

import "time"

// Stats is what INFO and the metrics say of a store.
type Stats struct {
	Hits, Misses, Expired, Changes                              int64
	ExpiredFields                                               int64
	Channels, Patterns, ShardChannels                           int
	TrackingClients, TrackedKeys, TrackedItems, TrackedPrefixes int
	// AwaitedKeys are those that blocked clients wait for; for AwaitedIfGone a deletion ends the wait too.
	WatchedKeys, AwaitedKeys, AwaitedIfGone int
	// Large values are freed in the background.
	AwaitingRelease, Released int64
	Scripts                   ScriptStats
	// Evicted counts the keys removed for lack of memory, and EvictedCopies those that were copies of rows.
	Evicted, EvictedCopies int64
	EvictionPolicy         string
	Compacting             bool
	// DataBytes is what the data occupies, and ReservedBytes what is held from the system for it.
	DataBytes, ReservedBytes int64
	Databases                []DatabaseStats // those that have keys
	// Replication is the lines of that section of INFO that a Remote's server gives about its replicas.
	Replication []string
}

// ScriptStats counts scripts and functions.
type ScriptStats struct {
	Cached, Evicted, Libraries, Functions, SourceBytes int64
}

// DatabaseStats counts the keys of one database.
type DatabaseStats struct {
	Number, Keys, Expiring int
	// ExpiringHashes counts the hashes that have a field with a deadline.
	ExpiringHashes int
	AverageTTL     time.Duration
}
