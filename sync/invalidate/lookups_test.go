package invalidate_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/fakes"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// holdLookups keeps a lookup of user:0 under way, so that later rows gather in one batch.
func (r *rig) holdLookups() (release func()) {
	release = r.db.HoldLoads()
	r.db.Set("link", "0", "0")
	pass(moment)
	return release
}

// replan replaces the plan with no word from the log, as a load does that finds a table changed.
func (r *rig) replan(rules ...source.Rule) {
	r.db.SetRules(rules...)
	_, err := r.PlanAfter(r.t.Context(), r.Plan())
	r.equal("planning", err, nil)
}

// failingStore fails its first DropPolicy.
type failingStore struct {
	invalidate.Store
	failed atomic.Bool
}

func (s *failingStore) DropPolicy(ctx context.Context, id cache.PolicyID) error {
	if !s.failed.Swap(true) {
		return errors.New("connection refused")
	}
	return s.Store.DropPolicy(ctx, id)
}

func TestABatchWaitsUntilItsLastChangeIsVisible(t *testing.T) {
	follow(t, viaLookup, func(r *rig) {
		release := r.holdLookups()
		r.db.Set("link", "6", "1")
		commit := r.db.Begin("link", "7", "2")
		pass(moment)
		release()
		r.expect("drop user:0")
		commit()
		r.expect("drop user:1 user:2")
	})
}

func TestRowsThatOnlyLookAlikeAreEachLookedUp(t *testing.T) {
	follow(t, users, func(r *rig) {
		pair := lookupOf("pair", 0)
		pair.Columns = []string{"a", "b"}
		r.withRules(ruleOf("user", 0), lookupOf("link", 0), lookupOf("other", 0), pair)
		release := r.holdLookups()
		r.db.Set("link", "7", "1")
		r.db.Set("other", "7", "2")
		r.db.SetUnlogged("pair", "1", "3")
		r.db.SetUnlogged("pair", "12", "4")
		r.db.Log("pair", change("", "1 23"), change("", "12 3"))
		pass(moment)
		release()
		pass(moment)
		words := strings.Fields(strings.Join(r.cache.TakeCalls(), " "))
		slices.Sort(words)
		r.equal("calls of the store, sorted", words, "[drop drop user:0 user:1 user:2 user:3 user:4]")
	})
}

// The log reuses the bytes of its rows.
func TestAWaitingRowKeepsItsOwnValues(t *testing.T) {
	follow(t, viaLookup, func(r *rig) {
		release, row := r.holdLookups(), change("", "7")
		r.db.SetUnlogged("link", "7", "2")
		r.db.Log("link", row)
		pass(moment)
		clear(row.New[0].Text)
		release()
		r.expect("drop user:0", "drop user:2")
	})
}

func TestARowThatChangesAgainAfterAWholeDropIsLookedUp(t *testing.T) {
	follow(t, users, func(r *rig) {
		r.withRules(ruleOf("user", 0), lookupOf("link", 0), ruleOf("any"))
		release := r.holdLookups()
		r.db.Set("link", "7", "2")
		r.db.Set("any", "1", "")
		r.db.Set("link", "7", "2")
		r.expect("drop policy")
		release()
		r.expect("drop user:0", "drop user:2")
	})
}

func TestAWholeDropThatFailsLeavesTheRowsWaiting(t *testing.T) {
	follow(t, users, func(r *rig) {
		r.withRules(ruleOf("user", 0), lookupOf("link", 0), ruleOf("any"))
		r.inv.Store = &failingStore{Store: r.cache}
		release := r.holdLookups()
		r.db.Set("link", "7", "2")
		r.db.Set("any", "1", "")
		r.expect()
		release()
		r.expect("drop user:0", "drop user:2")
	})
}

func TestTheDropForAFailedLookupIsRetried(t *testing.T) {
	follow(t, viaLookup, func(r *rig) {
		r.inv.Store = &failingStore{Store: r.cache}
		defer r.holdLookups()()
		r.equal("Sync", r.inv.Sync(r.t.Context()), nil)
		r.equal("calls of the store by then", r.cache.TakeCalls(), "[drop policy]")
	})
}

// The lookup may have missed a key, and the change that would drop it has not come.
func TestALookupThatCannotCatchUpDropsEveryKey(t *testing.T) {
	follow(t, viaLookup, func(r *rig) {
		r.db.Set("link", "7", "2")
		r.expect("drop user:2")
		defer r.db.Stall()()
		pass(fakes.MaxLag/8 + fakes.QueryTimeout)
		r.expect("drop policy")
	})
}

func TestALookupOfAPlaceholderWithoutAGroupDropsEveryKey(t *testing.T) {
	follow(t, policy.Config{Key: "<a>:<b>:<c>:<d>", Table: "a"}, func(r *rig) {
		r.withRules(ruleOf("a", 0), ruleOf("b", 1), ruleOf("c", 2), lookupOf("link", 3))
		r.db.SetUnlogged("link", "7", "1")
		r.equal("left", r.survivors("1:1:1:1 2:2:2:2", "link", change("7", "")), "[]")
	})
}

// A round ends while the next batch waits. With chained lookups, that batch may find what the round missed.
func TestTheEndOfARoundLeavesLaterLookupsHoldingBack(t *testing.T) {
	for chained := range 2 {
		follow(t, users, func(r *rig) {
			r.db.SetChainedLookups(chained)
			r.withRules(ruleOf("user", 0), lookupOf("link", 0))
			pass(2 * fakes.MaxLag) // a young plan would bound the stamp too
			firstDue := time.Now().Add(fakes.MaxLag + moment)
			r.db.Set("link", "1", "1")
			catchUp := r.db.Begin("user", "9", "")
			pass(fakes.MaxLag/8 + moment)
			secondDue := time.Now().Add(fakes.MaxLag + moment)
			r.db.Set("link", "2", "2")
			pass(2 * moment)
			r.db.Set("link", "3", "3")
			defer r.db.HoldLoads()()
			pass(moment)
			catchUp()
			pass(moment)
			r.equal(fmt.Sprint("fresh past max_lag from each batch, with a chain of ", chained),
				[]bool{r.IsFresh(firstDue), r.IsFresh(secondDue)}, []bool{chained == 0, false})
			r.equal("a stamp holds then", r.inv.Holds(r.inv.Stamp(time.Now()), secondDue), false)
			ctx, cancel := context.WithTimeout(r.t.Context(), moment)
			defer cancel()
			r.equal("Sync timed out", errors.Is(r.inv.Sync(ctx), context.DeadlineExceeded), true)
		})
	}
}

// A waiting row names its rule by a position in the plan.
func TestRowsThatWaitForAnotherPlansRulesDropEveryKey(t *testing.T) {
	user, link, other := ruleOf("user", 0), lookupOf("link", 0), lookupOf("other", 0)
	follow(t, users, func(r *rig) {
		r.withRules(user, link, other)
		commit := r.db.Begin("link", "7", "2")
		pass(moment)
		r.replan(user, other, link)
		r.cache.TakeCalls()
		commit()
		r.expect("drop policy")
	})
	follow(t, users, func(r *rig) {
		r.withRules(user, link, other)
		defer r.holdLookups()()
		r.db.Set("link", "7", "2")
		pass(moment)
		r.replan(user, other, link)
		r.cache.TakeCalls()
		r.db.Set("link", "8", "3")
		r.expect("drop policy")
	})
}

func TestRowsThatAreLeftWithoutAPlanDropEveryKey(t *testing.T) {
	follow(t, viaLookup, func(r *rig) {
		commit := r.db.Begin("link", "7", "2")
		pass(moment)
		r.db.FailPlans(errors.New("connection refused"))
		r.db.Alter("user")
		r.expect("drop policy")
		commit()
		r.expect("drop policy")
	})
}

// The new plan's drops would miss the copies in the old one's groups.
func TestAPlanWithOtherGroupsDropsEveryKey(t *testing.T) {
	follow(t, pairs, func(r *rig) {
		rule := ruleOf("first", 0)
		r.withRules(rule)
		r.replan(rule)
		r.expect()
		rule.Placeholders = []int{1}
		r.replan(rule)
		r.expect("drop policy")
	})
}

// A lookup marks its group with its own change, which is earlier than a cascade that left the copy alone.
func TestAWatchSeesALookupThatALaterChangeOvertook(t *testing.T) {
	follow(t, pairs, func(r *rig) {
		rule := ruleOf("first", 0, 1)
		rule.Parents = [][]string{{"team"}}
		r.withRules(rule, lookupOf("link", 0))
		release := r.db.HoldLoads()
		r.db.Set("link", "7", "1")
		r.db.Log("first", cascade("? ? red", ""))
		r.expect("drop groups", "flush p:")
		inside, outside := r.Watch([]byte("p:1:1")), r.Watch([]byte("p:2:1"))
		release()
		r.expect("drop groups", "flush p:")
		r.equal("watches", []bool{inside(), outside()}, "[true false]")
	})
}

// The change is visible and its group is marked, but the reads after the WATCH still get the old copy.
func TestAWatchBetweenALookupsMarkAndItsDropSeesTheChange(t *testing.T) {
	follow(t, pairs, func(r *rig) {
		r.withRules(ruleOf("first", 0, 1), lookupOf("link", 0))
		proceed := make(chan struct{})
		r.cache.OnDrop = func() { <-proceed }
		r.db.Set("link", "7", "1")
		pass(moment)
		during := r.Watch([]byte("p:1:1"))
		close(proceed)
		r.expect("drop groups", "flush p:")
		after := r.Watch([]byte("p:1:1"))
		r.equal("watches", []bool{during(), after()}, "[true false]")
	})
}

func TestAWatchSeesTheDropForAFailedLookup(t *testing.T) {
	follow(t, viaLookup, func(r *rig) {
		proceed := make(chan struct{})
		r.cache.OnDrop = func() { <-proceed }
		defer r.holdLookups()()
		pass(fakes.QueryTimeout)
		during := r.Watch([]byte("user:1"))
		close(proceed)
		r.expect("drop policy")
		after := r.Watch([]byte("user:1"))
		r.equal("watches", []bool{during(), after()}, "[true false]")
	})
}
