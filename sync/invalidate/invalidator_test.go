package invalidate_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/fakes"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
	"github.com/tiercel-cache/tiercel/sync/source"
)

var users = policy.Config{Key: "user:<id>", Table: "user", Load: "json"}

const moment = 20 * time.Millisecond

// A rig is an Invalidator with one policy, over a fake database and store, on a fake clock.
type rig struct {
	*invalidate.Policy
	t     *testing.T
	inv   *invalidate.Invalidator
	db    *fakes.Server
	cache *fakes.Store
}

func follow(t *testing.T, config policy.Config, test func(*rig)) {
	followWith(t, fakes.Config(), config, test)
}

func followWith(t *testing.T, cfg invalidate.Config, config policy.Config, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, db: fakes.NewServer(), cache: &fakes.Store{}}
		cfg.Database, cfg.Store, cfg.Trackers = r.db.Open(), r.cache, r.cache
		r.inv = invalidate.New(cfg)
		defer r.inv.Close()
		r.inv.Follow(fakes.Policies(t, config).Policies())
		r.Policy = r.inv.Policies()[0]
		pass(moment)
		r.cache.TakeCalls()
		test(r)
	})
}

// pass advances the fake clock, and lets all work come to rest.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) equal(what string, got, want any) {
	r.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// expect compares the calls of the store since the last time.
func (r *rig) expect(calls ...string) {
	r.t.Helper()
	pass(moment)
	r.equal("calls of the store", strings.Join(r.cache.TakeCalls(), "; "), strings.Join(calls, "; "))
}

func (r *rig) lastChange(key string) source.Seq {
	return r.LastChange(r.Plan().ScopeOf([]byte(key)))
}

func TestChangesBecomeDrops(t *testing.T) {
	config := users
	config.InvalidateOn = []policy.SourceConfig{{Table: "profile", Match: []string{"id=user_id"}}, {Table: "setting", All: true}}
	follow(t, config, func(r *rig) {
		r.db.Set("user", "1", "")
		r.db.Set("profile", "2", "")
		r.db.Set("unwatched", "3", "")
		r.expect("drop user:1", "drop user:2")
		r.db.Set("setting", "4", "")
		r.expect("drop policy")
		r.equal("the last change of any row", r.lastChange("user:9"), r.Visible())
	})
	follow(t, policy.Config{Key: "page:<id>:*", Table: "user"}, func(r *rig) {
		r.db.Set("user", "1", "")
		r.expect("drop groups", "drop page:1:", "flush page:")
	})
}

// A fill or a write that comes just too late for the drop must find the mark.
func TestAChangeIsMarkedBeforeItsKeyIsDropped(t *testing.T) {
	config := users
	config.InvalidateOn = []policy.SourceConfig{{Table: "setting", All: true}}
	follow(t, config, func(r *rig) {
		var marked []bool
		r.cache.OnDrop = func() { marked = append(marked, r.lastChange("user:1") > r.Visible()) }
		r.db.Set("user", "1", "")
		r.db.Set("setting", "1", "")
		r.expect("drop user:1", "drop policy")
		r.equal("marked at each drop", marked, "[true true]")
	})
}

// A subscriber would read the old row again.
func TestAnAnnouncementWaitsUntilItsChangeIsVisible(t *testing.T) {
	config := users
	config.Publish = "changed"
	follow(t, config, func(r *rig) {
		commit := r.db.Begin("user", "1", "")
		r.expect("drop user:1")
		commit()
		r.expect("publish changed user:1")
	})
}

var viaLookup = policy.Config{Key: "user:<id>", Table: "user", Load: "json", InvalidateOn: []policy.SourceConfig{
	{Table: "link", Keys: "SELECT user_id AS id FROM link WHERE link_id = <link_id>"},
}}

// The query would follow the old link.
func TestAKeysQueryWaitsUntilItsChangeIsVisible(t *testing.T) {
	follow(t, viaLookup, func(r *rig) {
		r.db.SetUnlogged("link", "7", "1")
		commit := r.db.Begin("link", "7", "2")
		r.expect()
		commit()
		r.expect("drop user:2")
	})
}

// The feed counts a change as applied once it is queued, while its keys are still cached.
func TestKeysThatAreNotYetKnownHoldFreshnessAndSyncBack(t *testing.T) {
	follow(t, viaLookup, func(r *rig) {
		proceed := make(chan struct{})
		r.cache.OnDrop = func() { <-proceed }
		r.db.Set("link", "7", "2")
		pass(fakes.MaxLag + moment)
		r.equal("fresh, of the feed and of the policy", []bool{r.inv.Feed.Status().Fresh, r.IsFresh(time.Now())}, "[true false]")
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
		defer cancel()
		r.equal("Sync timed out", errors.Is(r.inv.Sync(ctx), context.DeadlineExceeded), true)
		close(proceed)
		r.equal("Sync", r.inv.Sync(r.t.Context()), nil)
		r.equal("fresh after that", r.IsFresh(time.Now()), true)
	})
}

// A fleet's freshness waits for Sync, whatever the policy.
func TestKeysQueriesThatTimeOutHoldSyncUpOnlyOnce(t *testing.T) {
	follow(t, viaLookup, func(r *rig) {
		release := r.db.HoldLoads()
		for range 2 {
			r.db.Set("link", "7", "2")
			pass(moment)
		}
		ctx, cancel := context.WithTimeout(r.t.Context(), fakes.MaxLag/2)
		defer cancel()
		r.equal("Sync", r.inv.Sync(ctx), nil)
		r.expect("drop policy", "drop policy")
		release()
		pass(fakes.MaxLag)
		r.db.Set("link", "7", "2")
		r.expect("drop user:2")
	})
}

func TestDDLAndNewSettingsReplaceThePlan(t *testing.T) {
	follow(t, users, func(r *rig) {
		for _, change := range []func(){func() { r.db.Alter("user") }, r.db.ChangeSettings} {
			old := r.PlanInForce()
			change()
			pass(time.Second)
			r.expect("drop policy")
			r.equal("guarded, by the old plan and the new", []bool{r.Guards(old), r.Guards(r.Plan())}, "[false true]")
		}
	})
}

func TestAChangeWithoutAPlanDropsEveryKey(t *testing.T) {
	follow(t, users, func(r *rig) {
		r.db.FailPlans(errors.New("connection refused"))
		r.db.Alter("user")
		r.db.Set("user", "1", "")
		r.expect("drop policy", "drop policy")
	})
}

func TestOnlyAMissingGrantClosesConnections(t *testing.T) {
	follow(t, users, func(r *rig) {
		r.db.FailPlans(source.Misfit(`table db.user has no column "GRANT_denied"`))
		r.db.Alter("user")
		pass(10 * time.Second)
		r.equal("a misfit, and closes for it", []any{r.FailsAlone(), r.db.IdleCloses()}, "[true 0]")
		r.db.FailPlans(source.Denied("no privilege"))
		pass(10 * time.Second)
		r.equal("closes in ten seconds without a grant", r.db.IdleCloses(), 5)
		r.db.FailPlans(nil)
		pass(2 * time.Second)
		r.equal("the problem once it is granted", r.Problem(), nil)
	})
}

// A client that keeps replies sends no read that could notice the lag.
func TestLagPastMaxLagFlushesTheTrackersOnce(t *testing.T) {
	follow(t, users, func(r *rig) {
		defer r.db.Stall()()
		pass(fakes.MaxLag - 2*moment)
		r.expect()
		pass(moment)
		r.equal("at max_lag", r.cache.TakeCalls(), "[flush all]")
		pass(2 * time.Second)
		r.expect("flush user:", "flush user:")
	})
}

func TestATrackedReadEndsWithItsRowsChange(t *testing.T) {
	follow(t, users, func(r *rig) {
		read := &cache.KeyDependency{Key: []byte("user:1"), AsOf: uint64(r.Visible())}
		r.equal("tracked", r.Track(read, 7), true)
		r.db.Set("user", "2", "")
		r.db.Set("user", "1", "")
		r.expect("drop user:2", "drop user:1", "invalidate user:1 for 7")
		r.equal("tracked, though the change came after the read", r.Track(read, 8), false)
	})
}

func TestWatch(t *testing.T) {
	follow(t, users, func(r *rig) {
		before, other := r.Watch([]byte("user:1")), r.Watch([]byte("user:2"))
		commit := r.db.Begin("user", "1", "")
		pass(moment)
		during := r.Watch([]byte("user:1")) // its reads still get the old row
		commit()
		after := r.Watch([]byte("user:1"))
		r.equal("changed", []bool{before(), during(), after(), other()}, "[true true false false]")
		defer r.db.Stall()()
		pass(fakes.MaxLag + moment)
		r.equal("changed, past max_lag", other(), true)
	})
}
