// Package derivation checks the invalidation that Tiercel derives from queries. It generates schemas,
// queries and changes from a seed, and compares every key with a direct SELECT after CACHE.SYNC.
package derivation
