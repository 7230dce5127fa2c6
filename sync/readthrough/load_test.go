package readthrough

import (
	"errors"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/fakes"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/source"
)

func TestConcurrentMissesShareOneQuery(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start(users)
		release := r.db.HoldLoads()
		first, second := r.begin("user:1"), r.begin("user:1")
		r.equal("before the answer", []reading{first, second}, "[(waiting) (waiting)]")
		release()
		r.pass(moment)
		r.equal("after it", []reading{first, second, r.begin("user:1")}, "[old old old]")
		r.equal("queries", r.db.Batches(), "[[user:1]]")
		r.equal("hits and misses", []int64{r.policyStats().Hits, r.policyStats().Misses}, "[1 2]")
		r.equal("flights that are remembered", len(r.scheduler.byToken), 0)
	})
}

func TestAnAbsentRowIsRememberedForNullTTL(t *testing.T) {
	inBubble(t, func(r *rig) {
		forgetful := policy.Config{Key: "none:<id>", Table: "user", Load: "json", NullTTL: new(time.Duration)}
		r.start(users, forgetful)
		r.equal("replies", r.begin("user:99 none:99"), null+" "+null)
		value, held := r.cache.Get("user:99")
		r.equal("a negative entry within null_ttl", held && value.TTL > 0 && value.TTL <= policy.DefaultNullTTL, true)
		r.equal("one under null_ttl: 0", r.holds("none:99"), false)
	})
}

func TestQueuedMissesAreBatchedAndPoliciesTakeTurns(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.cfg.Limits.MaxQueries = 1
		r.start(users, policy.Config{Key: "other:<id>", Table: "user", Load: "json"})
		release := r.db.HoldLoads()
		for _, keys := range []string{"user:1", "user:2 user:3", "user:4", "user:5 user:6", "other:1"} {
			r.begin(keys)
		}
		r.equal("running and queued", []int64{r.Stats().Running, r.Stats().QueuedKeys}, "[1 6]")
		release()
		r.pass(moment)
		r.equal("queries", r.db.Batches(), "[[user:1] [user:2 user:3 user:4 user:5] [other:1] [user:6]]")
		r.equal("running and queued", []int64{r.Stats().Running, r.Stats().QueuedKeys}, "[0 0]")
	})
}

func TestAFullQueueShedsKeys(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.cfg.Limits.MaxQueries, r.cfg.Limits.MaxQueuedKeys = 1, 1
		r.start(users)
		release := r.db.HoldLoads()
		r.begin("user:1")
		queued := r.begin("user:2")
		r.contains("the key past the limit", r.begin("user:3"), "mysql.max_queued_keys")
		release()
		r.equal("the queued key", queued, "old")
		r.equal("the shed key, later", r.begin("user:3"), "old")
		r.equal("shed", r.policyStats().Shed, 1)
	})
}

func TestTheRateLimitSpacesQueries(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.cfg.Limits.MaxQueriesPerSecond = 2
		r.start(users)
		read := r.begin("user:1 user:2 user:3 user:4 user:5 user:6 user:7 user:8 user:9 user:10 user:11 user:12 user:13")
		r.equal("queries at once", len(r.db.Batches()), 1)
		r.pass(500 * time.Millisecond)
		r.equal("after half a second", len(r.db.Batches()), 2)
		r.pass(time.Second)
		r.equal("in all", len(r.db.Batches()), 3)
		r.contains("the last key", read[12:], "waited longer than mysql.query_timeout")
	})
}

func TestASlowBatchIsRetriedKeyByKey(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start(policy.Config{Key: "user:<id>", Table: "user", Load: "json", Query: "SELECT * FROM user WHERE id = <id>"})
		defer r.db.HoldLoads()()
		read := r.begin("user:1 user:2")
		r.pass(fakes.QueryTimeout)
		r.equal("after the batch's timeout", read, "(waiting) (waiting)")
		r.pass(fakes.QueryTimeout)
		r.contains("after their own", read[1:], "did not answer within mysql.query_timeout")
		batches := r.db.Batches()
		r.equal("the sizes of the queries", []int{len(batches), len(batches[0]), len(batches[1])}, "[3 2 1]")
	})
}

func TestTheBreakerPausesOnlyItsPolicyAndOnlyForOutages(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start(users, policy.Config{Key: "other:<id>", Table: "user", Load: "json"})
		r.db.FailLoads(source.DataError("a bad row"))
		for range 10 {
			r.contains("a key's own error", r.begin("user:1"), "a bad row")
		}
		r.equal("open after those", r.policyStats().BreakerOpen, false)
		r.db.FailLoads(errors.New("connection refused"))
		for range 5 {
			r.begin("user:1")
		}
		r.db.FailLoads(nil)
		r.contains("a read while it is open", r.begin("user:1"), "queries are paused")
		r.equal("queries", len(r.db.Batches()), 15)
		r.equal("another policy", r.begin("other:1"), "old")
		r.pass(500 * time.Millisecond)
		r.equal("the probe", r.begin("user:1"), "old")
		r.equal("open after that", r.policyStats().BreakerOpen, false)
	})
}

func TestCloseFailsTheLoadsUnderWay(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.cfg.Limits.MaxQueries = 1
		r.start(users)
		defer r.db.HoldLoads()()
		running, queued := r.begin("user:1"), r.begin("user:2")
		r.Close()
		for _, read := range []reading{running, queued, r.begin("user:3")} {
			r.contains("a read", read, "context canceled")
		}
	})
}

func TestReloadsAreCountedByWhetherTheValueChanged(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start(users)
		r.begin("user:1 user:2 user:3")
		r.db.Set("user", "1", "new")
		r.db.Set("user", "2", "old")
		r.pass(moment)
		r.begin("user:1 user:2 user:3 user:4")
		stats := r.policyStats()
		r.equal("loads, reloads and changed ones", []int64{stats.Loads, stats.Reloads, stats.ChangedReloads}, "[6 2 1]")
	})
}
