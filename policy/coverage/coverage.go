// Package coverage describes the policies in force to a store that cannot ask about each key.
package coverage

import (
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/policy"
)

// Set is what a Remote must know to judge the keys that a script finds only as it runs, where
// Origin.Inspect cannot be asked. It never changes.
type Set struct {
	// Covers has one for each policy, and the first match wins.
	Covers []Entry
	// Shards has, for the hooks of each shard, the index of its policy in Covers.
	Shards map[*cache.PolicyHooks]int
}

// An Entry is one policy's part of a Set. For a policy that follows no table only Policy is set.
type Entry struct {
	Policy *policy.Policy
	ID     cache.PolicyID
	Hooks  *cache.PolicyHooks
	// NotReady, if set, is the answer to every use of its keys.
	NotReady error
	// These, where set, answer a write that is not ignored, a MOVE or COPY from another database, and a pattern of SORT.
	Unwritable, Unreachable, Unsortable error
	// Grouped says that its copies are in groups.
	Grouped bool
	// BypassCache and ExceedsColumnWidth are what a cache.Dependency would say.
	BypassCache, ExceedsColumnWidth bool
}
