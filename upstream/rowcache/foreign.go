package rowcache

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
	"github.com/tiercel-cache/tiercel/upstream/scriptguard"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// A value that no record describes is foreign: the application's, or another policy's. It is never
// changed. The row's copy is then kept in the record, and a transaction sets the value aside while it runs.

// isForeign gets a key, and every record that it may have.
const isForeign = scriptguard.Ownership + `for i = 2, #KEYS do
  if free(KEYS[1], KEYS[i]) then return 0 end
end
return redis.call('EXISTS', KEYS[1])`

// recordPrefix matches what the names of one policy's records begin with, in any fleet.
var recordPrefix = regexp.MustCompile(`^tiercel:[0-9A-Za-z]+:c[0-9a-f]{8}`)

// WalkForeign implements cache.RowCache, and needs no Options. It passes over the copies of every fleet and policy.
func (c *Cache) WalkForeign(ctx context.Context, db int, wanted func(key []byte) bool, visit func(key []byte)) error {
	// Keys are classified in large batches, so that the scan has probably seen their records' prefixes too.
	const mostWaiting = 2000
	var prefixes, waiting []string
	classify := func() error {
		pl := c.router.Internal()
		for _, key := range waiting {
			slot := topology.Slot(unsafex.Bytes(key))
			names := client.Words{key}
			for _, prefix := range prefixes {
				names = append(names, string(topology.AppendSlotTag([]byte(prefix), slot))+key)
			}
			pl.AddCommand(db, slot, evalOn(isForeign, names...)...)
		}
		for i, o := range pl.Run() {
			if o.Reply.HasPrefix(":1") {
				visit(unsafex.Bytes(waiting[i]))
			}
		}
		waiting = waiting[:0]
		return pipeline.FirstFailure(pl.Ops())
	}
	began := time.Now()
	err := c.scan(ctx, db, "*", func(names []client.Reply) (err error) {
		for _, name := range names {
			switch prefix := recordPrefix.Find(name.Bytes()); {
			case prefix == nil && wanted(name.Bytes()):
				waiting = append(waiting, name.Text())
			case prefix != nil && !slices.Contains(prefixes, unsafex.String(prefix)):
				prefixes = append(prefixes, string(prefix))
			}
		}
		if len(waiting) >= mostWaiting {
			err = classify()
		}
		syncx.Sleep(ctx, time.Since(began)) // the upstream has other clients
		began = time.Now()
		return err
	})
	return cmp.Or(classify(), err)
}
