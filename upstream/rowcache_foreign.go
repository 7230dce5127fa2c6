package upstream

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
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

// WalkForeign implements cache.RowCache, and needs no CopyOptions. It passes over the copies of every fleet and policy.
func (s *Store) WalkForeign(ctx context.Context, db int, wanted func(key []byte) bool, visit func(key []byte)) error {
	// Keys are classified in large batches, so that the scan has probably seen their records' prefixes too.
	const mostWaiting = 2000
	var prefixes, waiting []string
	classify := func() error {
		pl := s.internalPipeline()
		for _, key := range waiting {
			slot := topology.Slot(unsafex.Bytes(key))
			names := words{key}
			for _, prefix := range prefixes {
				names = append(names, string(topology.AppendSlotTag([]byte(prefix), slot))+key)
			}
			pl.addRequest(db, slot, evalOn(isForeign, names...)...)
		}
		pl.run()
		for i, key := range waiting {
			if pl.ops[i].reply.HasPrefix(":1") {
				visit(unsafex.Bytes(key))
			}
		}
		waiting = waiting[:0]
		return pl.firstFailure()
	}
	began := time.Now()
	err := s.scan(ctx, db, "*", func(names []Reply) (err error) {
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
	if failure := classify(); failure != nil {
		return failure
	}
	return err
}
