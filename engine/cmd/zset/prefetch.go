package zset

import (
	"github.com/tiercel-cache/tiercel/engine/ds/btree"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A Prefetcher overlaps the cache misses of a batch's changes to large sorted sets, for the last member of each.
type Prefetcher struct{ queue btree.PrefetchQueue }

// Prefetch runs before the batch.
func (p *Prefetcher) Prefetch(tx *keyspace.Tx, calls []store.Call) {
	const mostCalls = 64
	for i := range calls[:min(len(calls), mostCalls)] {
		call := &calls[i]
		if call.Reply != nil || call.Spec != command.ZAdd && call.Spec != command.ZIncrBy {
			continue
		}
		e, last := tx.DB.Keys.Find(call.Args[1]), len(call.Args)-1
		if e.Exists() && e.Boxed() && e.Kind() == keyspace.KindSortedSet {
			score, _ := resp.ParseFloat(call.Args[last-1])
			relative := call.Spec == command.ZIncrBy || resp.Is(call.Args[last-2], "incr")
			large, _ := tx.Keyspace.Objects.Of(e).(value.ZSetObject)
			p.queue.Add(large.Set, call.Args[last], score, relative)
		}
	}
	p.queue.Prefetch()
}
