package readthrough

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/fakes"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/source"
)

func TestReloadKeepsOnlyTheCopiesOfUnchangedPolicies(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start(users, policy.Config{Key: "gone:<id>", Table: "user", Load: "json"})
		r.begin("user:1 gone:1")
		r.check(r.Reload(r.t.Context(), fakes.Policies(r.t, policy.Config{Key: "added:<id>", Table: "user", Load: "json"}, users)))
		r.pass(moment)
		r.equal("copies", []bool{r.holds("user:1"), r.holds("gone:1")}, "[true false]")
		r.equal("the removed policy's key", r.inspect("GET gone:1").Action, store.Pass)
		r.begin("added:1")
		r.equal("the new policy stores", r.holds("added:1"), true)
		r.cache.TakeCalls()
		r.db.Set("user", "1", "new")
		r.pass(moment)
		r.equal("a change drops", r.cache.TakeCalls(), "[drop added:1 drop user:1]")
	})
}

// Nobody drops the keys of a removed policy any more.
func TestAReadThatOutlivesItsPolicyIsAnsweredButNotStored(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start(users)
		read := reading(r.inspect("GET user:1").Dependencies)
		r.check(r.Reload(r.t.Context(), fakes.Policies(r.t)))
		r.Load([]*cache.KeyDependency{&read[0]})
		r.equal("the read", read, "old")
		r.equal("stored", r.holds("user:1"), false)
	})
}

func TestReloadDuringAnOutageChangesNothing(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start(users)
		r.begin("user:1")
		r.db.FailPlans(errors.New("connection refused"))
		err := r.Reload(r.t.Context(), fakes.Policies(r.t, policy.Config{Key: "added:<id>", Table: "user", Load: "json"}))
		r.equal("unchecked", errors.Is(err, ErrUnchecked), true)
		r.equal("the old policy", []any{r.policyStats().Name, r.holds("user:1")}, "[user:<id> true]")
	})
}

func TestReadinessWaitsForAnOutageButNotForAMisfit(t *testing.T) {
	for reply, cause := range map[string]error{"TRYAGAIN": errors.New("connection refused"), "does not fit": source.Misfit("no such table")} {
		inBubble(t, func(r *rig) {
			r.db.FailPlans(cause)
			r.start(users)
			r.contains("a read", r.inspect("GET user:1").Err, reply)
			r.equal("ready", r.Ready() == nil, source.IsMisfit(cause))
			r.db.FailPlans(nil)
			r.pass(2 * time.Second)
			r.check(r.Ready())
			r.equal("a read once it is mended", r.begin("user:1"), "old")
		})
	}
}

func TestReadinessWaitsForWarming(t *testing.T) {
	inBubble(t, func(r *rig) {
		warm := users
		warm.Warm = true
		release := r.db.HoldLoads()
		r.start(warm)
		r.pass(10 * moment)
		r.contains("readiness", r.Ready(), "warming: 0 of 20 keys")
		release()
		r.pass(moment)
		r.check(r.Ready())
		r.equal("queries, loads and misses", []int64{r.policyStats().Queries, r.policyStats().Loads, r.policyStats().Misses}, "[5 20 0]")
	})
}

func TestWritesToLoadedKeys(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start(users, policy.Config{Key: "lax:<id>", Table: "user", Load: "json", Writes: "ignore"})
		for line, want := range map[string]store.Action{
			"SET plain v": store.Pass, "GET user:1": store.Load, "DEL user:1": store.Load, "SET user:1 v": store.Refuse,
			"SET lax:1 v": store.Reply, "SET lax:1 v GET": store.Rewrite, "MSET lax:1 v plain v": store.Rewrite, "INCR lax:1": store.Refuse,
			"SORT list GET user:*": store.Refuse,
		} {
			r.equal(line, r.inspect(line).Action, want)
		}
		r.equal("what is left of an MSET", fmt.Sprintf("%s", r.inspect("MSET lax:1 v plain w").Args), "[MSET plain w]")
	})
}

func TestVerifyFindsAnUnloggedChange(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start(users)
		r.begin("user:1 user:2")
		r.db.SetUnlogged("user", "2", "new")
		checked, stale, err := r.Verify(r.t.Context(), []byte("*"), 10)
		r.check(err)
		r.equal("checked and stale", []any{checked, stale}, "[2 [user:2]]")
		r.equal("the reads", r.begin("user:1 user:2"), "old new")
	})
}

func TestCoverageChangesExactlyWhenAPolicyDoes(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start(users)
		first := r.Coverage()
		r.pass(time.Minute)
		r.equal("the same value after a minute", r.Coverage() == first, true)

		// From here the watermark stands still, so that nothing but a change or the time can outdate the value.
		defer r.db.Stall()()
		r.Coverage()
		r.equal("allocations for a repeated call", testing.AllocsPerRun(10, func() { r.Coverage() }), 0)
		r.db.FailPlans(errors.New("connection refused"))
		r.db.ChangeSettings()
		r.pass(fakes.MaxLag / 2)
		entry := r.Coverage().Covers[0]
		r.equal("no plan, and fresh", []bool{entry.ExceedsColumnWidth, entry.BypassCache}, "[true false]")
		r.db.FailPlans(nil)
		r.pass(fakes.MaxLag/2 - moment)
		r.equal("no plan once it is made", r.Coverage().Covers[0].ExceedsColumnWidth, false)
		r.pass(2 * moment)
		r.equal("bypassed past max_lag", r.Coverage().Covers[0].BypassCache, true)
	})
}

func TestInspectingAReadAllocatesNothing(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start(users)
		args, buffer := bytes.Fields([]byte("GET user:1")), make([]cache.KeyDependency, 0, 1)
		r.equal("allocations", testing.AllocsPerRun(10, func() { r.Inspect(new(store.Decision), 0, command.Get, args, buffer, time.Now()) }), 0)
	})
}
