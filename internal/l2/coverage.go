package l2

import "github.com/tiercel-cache/tiercel/policy"

// Coverage is what a Remote must know to judge the keys that a script finds only as it runs, where
// Origin.Inspect cannot be asked. It never changes.
type Coverage struct {
	// Covers has one for each policy, and the first match wins.
	Covers []Cover
}

// A Cover is one policy's part of a Coverage. For a policy that follows no table only Policy is set.
type Cover struct {
	Policy *policy.Policy
	ID     PolicyID
	Hooks  *PolicyHooks
	// NotReady, if set, is the answer to every use of its keys.
	NotReady error
	// These, where set, answer a write that is not ignored, a MOVE or COPY from another database, and a pattern of SORT.
	Unwritable, Unreachable, Unsortable error
	// Grouped says that its copies are in groups.
	Grouped bool
	// BypassCache and Outgrown are what a Need would say.
	BypassCache, ExceedsColumnWidth bool
}
