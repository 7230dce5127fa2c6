package engine

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// prefetchScores overlaps the cache misses of a batch's changes to large sorted sets, for the last member of each.
func (c *session) prefetchScores(calls []store.Call) {
	const mostCalls = 64
	prefetchQueue := &c.engine.scores
	for i := range calls[:min(len(calls), mostCalls)] {
		call := &calls[i]
		if call.Reply != nil || call.Spec != command.ZAdd && call.Spec != command.ZIncrBy {
			continue
		}
		e, last := c.db.keys.Find(call.Args[1]), len(call.Args)-1
		if e.Exists() && e.Boxed() && e.Kind() == kindSortedSet {
			score, _ := resp.ParseFloat(call.Args[last-1])
			relative := call.Spec == command.ZIncrBy || resp.Is(call.Args[last-2], "incr")
			prefetchQueue.Add(c.db.zsetIn(nil, e).large, call.Args[last], score, relative)
		}
	}
	prefetchQueue.Prefetch()
}
