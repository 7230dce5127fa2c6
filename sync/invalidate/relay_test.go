package invalidate_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/tiercel-cache/tiercel/e2e/fakes"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// remoteFeed hands its Relay to the test.
type remoteFeed struct {
	source.Feed
	relay chan *invalidate.Relay
}

func (f remoteFeed) Run(_ context.Context, r *invalidate.Relay) { f.relay <- r }

func TestChangesThatAMemberMissedCountForEveryKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, cfg := &rig{t: t, db: fakes.NewServer(), cache: &fakes.Store{}}, fakes.Config()
		cfg.Database, cfg.Store, cfg.Trackers = r.db.Open(), r.cache, r.cache
		feed := remoteFeed{cfg.Database.Log(), make(chan *invalidate.Relay)}
		r.inv = invalidate.NewRelayed(cfg, feed)
		defer r.inv.Close()
		relay := <-feed.relay
		r.inv.Follow(fakes.Policies(t, users).Policies())
		r.Policy = r.inv.Policies()[0]
		pass(moment)
		statuses := map[cache.PolicyID]invalidate.PolicyStatus{r.ID: {Generation: 1}}
		relay.ApplyStatus(1, statuses, false)
		relay.ApplyStatus(2, statuses, false)
		r.equal("the last change", r.lastChange("user:1"), 1)
		relay.ApplyStatus(3, statuses, true)
		r.equal("after a gap", r.lastChange("user:1"), 3)
	})
}
