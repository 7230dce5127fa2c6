package readthrough

import (
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/fakes"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// The query reads the row, the row changes and its key is dropped, and only then does the answer come.
func TestAFillOvertakenByAChangeIsNotStored(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start(users)
		release := r.db.HoldLoads()
		early := r.begin("user:1")
		r.db.Set("user", "1", "new")
		r.pass(moment)
		release()
		r.equal("the read from before the change", early, "old")
		r.equal("a later read", r.begin("user:1"), "new")
		r.equal("calls of the store", r.cache.TakeCalls(), "[drop user:1 broadcast user:1]")
	})
}

// The key is dropped when the change is logged, so a lease that is taken before the commit stays live.
func TestAFillBeforeItsChangeIsVisibleIsNotStored(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start(users)
		commit := r.db.Begin("user", "1", "new")
		r.pass(moment)
		r.equal("before the commit", r.begin("user:1 user:2"), "old old")
		r.equal("stored", []bool{r.holds("user:1"), r.holds("user:2")}, "[false true]")
		commit()
		r.equal("after it", r.begin("user:1"), "new")
		r.equal("stored then", r.holds("user:1"), true)
	})
}

func TestAReadAfterTheCommitDoesNotShareAnEarlierQuery(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start(users)
		commit := r.db.Begin("user", "1", "new")
		r.pass(moment)
		release := r.db.HoldLoads()
		early := r.begin("user:1")
		commit()
		late := r.begin("user:1")
		release()
		r.equal("the reads", []reading{early, late}, "[old new]")
	})
}

// With the log stalled, only the client's DEL tells of the change.
func TestAReadAfterDelDoesNotShareAnEarlierQuery(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start(users)
		defer r.db.Stall()()
		release := r.db.HoldLoads()
		early := r.begin("user:1")
		r.db.Set("user", "1", "new")
		r.inspect("DEL user:1")
		late := r.begin("user:1")
		release()
		r.equal("the reads", []reading{early, late}, "[old new]")
	})
}

// A lease that is taken after the DDL is live, but the rows would have the old shape.
func TestNothingIsStoredByAPlanThatIsNoLongerInForce(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start(users)
		st := r.active.Load().following[0]
		outdated := st.followed.Plan()
		r.db.Alter("user")
		r.pass(moment)
		for plan, want := range map[*invalidate.Plan]bool{outdated: false, st.followed.Plan(): true} {
			f := &flight{lease: cache.Lease{Key: st.leaseKey("user:1"), Token: 1}}
			_, err := st.query(r.t.Context(), plan, []*flight{f})
			r.check(err)
			r.equal("storable", f.storable, want)
		}
	})
}

func TestPastMaxLagReadsBypassTheCache(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start(users)
		r.begin("user:1")
		resume := r.db.Stall()
		r.db.Set("user", "1", "new")
		r.pass(fakes.MaxLag - moment)
		r.equal("within max_lag", r.begin("user:1"), "old")
		r.pass(moment)
		r.equal("past it", r.begin("user:1"), "new")
		r.equal("fresh", r.policyStats().Fresh, false)
		resume()
		r.pass(moment)
		r.equal("bypassed once the log is back", r.inspect("GET user:1").Dependencies[0].BypassCache, false)
	})
}

func TestStaleIfErrorLastsOnlySoLong(t *testing.T) {
	inBubble(t, func(r *rig) {
		lenient := users
		lenient.StaleIfError = time.Minute
		r.start(lenient)
		defer r.db.Stall()()
		for _, want := range []bool{true, false} {
			r.pass(time.Minute)
			dep := r.inspect("GET user:1").Dependencies[0]
			r.equal("bypassed, and stale allowed", []bool{dep.BypassCache, dep.StaleIfError}, []bool{true, want})
		}
	})
}

// The application may be writing a row that it read before the change.
func TestACacheAsideWriteInTheFillWindowIsCapped(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.start(policy.Config{Key: "user:<id>", Table: "user"})
		r.pass(2 * fakes.FillWindow)
		capOf := func(key string) time.Duration {
			return r.inspect("SET " + key + " v").Dependencies[0].Hooks.Written([]byte(key), 0, true).TTLCap
		}
		commit := r.db.Begin("user", "1", "new")
		r.pass(2 * fakes.FillWindow)
		r.equal("before the commit", []time.Duration{capOf("user:1"), capOf("user:2")}, []time.Duration{fakes.MaxLag, 0})
		commit()
		r.pass(fakes.FillWindow - time.Second)
		r.equal("within the window", capOf("user:1"), fakes.MaxLag)
		r.pass(3 * time.Second)
		r.equal("after it", capOf("user:1"), time.Duration(0))
	})
}

func TestTheBloomFilterLearnsOfInsertedRows(t *testing.T) {
	inBubble(t, func(r *rig) {
		filtered := users
		filtered.Bloom = true
		r.start(filtered)
		r.pass(time.Second)
		r.equal("an absent key", r.begin("user:99"), null)
		r.equal("queries for it", len(r.db.Batches()), 0)
		r.db.Set("user", "99", "inserted")
		r.pass(moment)
		r.equal("after the insert", r.begin("user:99"), "inserted")

		defer r.db.Stall()()
		r.db.Set("user", "98", "unheard")
		r.pass(fakes.MaxLag + moment)
		r.equal("past max_lag", r.begin("user:98"), "unheard")
	})
}

var byFirstPlaceholder = source.Rule{Table: source.TableName{Database: "db", Table: "user"}, Columns: []string{"id"}, Placeholders: []int{0}}

func TestAGroupsChangeVoidsTheFillsOfItsKeys(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.db.SetRules(byFirstPlaceholder)
		r.start(policy.Config{Key: "page:<id>:<offset>", Table: "user", Load: "json"})
		release := r.db.HoldLoads()
		overtaken := r.begin("page:1:0 page:2:0")
		commit := r.db.Begin("user", "1", "new")
		r.pass(moment)
		release()
		r.equal("the reads", []reading{overtaken, r.begin("page:1:20 page:2:20")}, "[old old old old]")
		r.equal("stored", []bool{r.holds("page:1:0"), r.holds("page:1:20"), r.holds("page:2:0"), r.holds("page:2:20")}, "[false false true true]")
		commit()
		r.equal("after the commit", r.begin("page:1:0 page:1:20"), "new new")
	})
}

// A lease cannot know the row's parent.
func TestACascadeVoidsTheFillsUnderWay(t *testing.T) {
	inBubble(t, func(r *rig) {
		rule := byFirstPlaceholder
		rule.Parents = [][]string{{"team"}}
		r.db.SetRules(rule)
		r.start(users)
		release := r.db.HoldLoads()
		overtaken := r.begin("user:1")
		r.db.Log("user", source.Row{Old: []source.Value{{}, {Text: []byte("old"), State: source.Known}}, Cascade: true})
		r.pass(moment)
		release()
		r.equal("the read", overtaken, "old")
		r.equal("stored", r.holds("user:1"), false)
	})
}

// No cascade would find the copy in its lease's groups.
func TestACopyIsStoredInItsParentsGroup(t *testing.T) {
	inBubble(t, func(r *rig) {
		rule := byFirstPlaceholder
		rule.Parents = [][]string{{"team"}}
		r.db.SetRules(rule)
		r.db.SetUnlogged("user", "2", "other")
		r.start(users)
		r.begin("user:1 user:2")
		r.db.Log("user", source.Row{Old: []source.Value{{}, {Text: []byte("old"), State: source.Known}}, Cascade: true})
		r.pass(moment)
		r.equal("stored", []bool{r.holds("user:1"), r.holds("user:2")}, "[false true]")
	})
}

// The drop of the key's group would not revoke it.
func TestALeaseInAnEarlierPlansGroupsStoresNothing(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.db.SetRules(byFirstPlaceholder)
		r.start(policy.Config{Key: "page:<id>:<offset>", Table: "user", Load: "json"})
		st, rule := r.active.Load().following[0], byFirstPlaceholder
		earlier := st.leaseKey("page:1:0")
		rule.Placeholders = []int{1}
		r.db.SetRules(rule)
		r.db.Alter("user")
		r.pass(moment)
		batch := []*flight{{lease: cache.Lease{Key: earlier, Token: 1}}, {lease: cache.Lease{Key: st.leaseKey("page:1:0"), Token: 2}}}
		_, err := st.query(r.t.Context(), st.followed.Plan(), batch)
		r.check(err)
		r.equal("storable", []bool{batch[0].storable, batch[1].storable}, "[false true]")
	})
}

func TestACacheAsideWriteJoinsItsKeysGroups(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.db.SetRules(byFirstPlaceholder)
		r.start(policy.Config{Key: "page:<id>:<offset>", Table: "user"})
		st, key := r.active.Load().following[0], []byte("page:1:0")
		groups := st.written(key, 0, true).Groups
		r.equal("its groups", groups.List(), []uint64{st.followed.Plan().KeyGroupHash(key, policy.SubsetOf(0))})
	})
}

// Its lease is live only because the change has not been heard of.
func TestPastMaxLagAReadDoesNotShareAnOldQuery(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.cfg.Limits.QueryTimeout = time.Minute
		r.start(users)
		release := r.db.HoldLoads()
		early := r.begin("user:1")
		defer r.db.Stall()()
		r.db.Set("user", "1", "new")
		r.pass(fakes.MaxLag + moment)
		late := r.begin("user:1")
		release()
		r.equal("the reads", []reading{early, late}, "[old new]")
	})
}

// An earlier life of the policy may have left copies, and its watches drop them only later.
func TestAnAddedPolicyIsDroppedBeforeItIsUsed(t *testing.T) {
	inBubble(t, func(r *rig) {
		var inUse []int
		r.cache.OnDrop = func() {
			if r.Coordinator != nil {
				inUse = append(inUse, len(r.active.Load().following))
			}
		}
		r.start()
		r.check(r.Reload(r.t.Context(), fakes.Policies(r.t, users)))
		r.pass(moment)
		r.equal("policies in use at each drop", inUse, "[0 1]")
	})
}

// The change is visible when the second read arrives, but its key is not known yet, so that read shares the older query.
// The key's drop comes before the reply, and no later one would end the client's copy.
func TestAReadThatSharesAQueryFromBeforeALookupIsNotTracked(t *testing.T) {
	inBubble(t, func(r *rig) {
		link := source.Rule{Table: source.TableName{Database: "db", Table: "link"}, Columns: []string{"id"}, Placeholders: []int{0}, Lookup: true}
		r.db.SetRules(byFirstPlaceholder, link)
		r.start(users)
		answer := r.db.HoldLoads()
		r.begin("user:1")
		lookUp := r.db.HoldLoads()
		r.db.SetUnlogged("user", "1", "new") // what the join gives after the link's change
		r.db.Set("link", "7", "1")
		r.pass(moment)
		late := r.begin("user:1")
		lookUp()
		r.pass(moment)
		answer()
		r.equal("the read", late, "old")
		r.equal("tracked", late[0].Hooks.Changes.Track(&late[0], 7), false)
	})
}
