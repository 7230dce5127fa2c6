package fleet

import (
	"maps"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
)

// findContested lists the policies that have the same keys as one in another sidecar's file, as in a rollout.
// Within a file, policies with the same glob share out its keys, and so do the shards of one policy.
func findContested(files [][]*policy.Policy) (contested []cache.PolicyID) {
	type keyspace struct {
		db   int
		glob string
	}
	ids, agreed, disputed := map[keyspace][]cache.PolicyID{}, map[keyspace]map[uint32]bool{}, map[keyspace]bool{}
	for _, policies := range files {
		fingerprints := map[keyspace]map[uint32]bool{}
		for _, p := range policies {
			fingerprint, pattern := p.Written()
			keys := keyspace{p.DB, pattern.Glob()}
			if fingerprints[keys] == nil {
				fingerprints[keys] = map[uint32]bool{}
			}
			fingerprints[keys][fingerprint], ids[keys] = true, append(ids[keys], invalidate.IDOf(p))
		}
		for keys, own := range fingerprints {
			disputed[keys] = disputed[keys] || agreed[keys] != nil && !maps.Equal(agreed[keys], own)
			agreed[keys] = own
		}
	}
	for keys := range ids {
		if disputed[keys] {
			contested = append(contested, ids[keys]...)
		}
	}
	slices.Sort(contested)
	return slices.Compact(contested)
}
