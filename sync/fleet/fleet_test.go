package fleet

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/fakes"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/source"
)

func TestOneSidecarLeadsForThePoliciesOfAll(t *testing.T) {
	inBubble(t, func(r *rig) {
		a, b := r.join(users), r.join(policy.Config{Key: "shop:<id>", Table: "shop", Load: "json"})
		pass(time.Minute)
		r.equal("leading", []bool{a.leads(), b.leads()}, "[true false]")
		r.equal("readers of the log", r.db.Readers(), 1)
		r.equal("fresh and reporting", []bool{a.fresh(), b.fresh(), a.policy().Reporting(), b.policy().Reporting()}, "[true true true true]")
		r.db.Set("shop", "1", "")
		pass(poll)
		r.equal("drops", r.drops(), "[drop shop:1]")
		lastChange := func(key string) source.Seq { return b.policy().LastChange(b.policy().Plan().ScopeOf([]byte(key))) }
		r.equal("the member has heard of that row alone", lastChange("shop:1") > lastChange("shop:2"), true)

		b.leave()
		pass(linger + time.Second)
		r.db.Set("shop", "2", "")
		pass(poll)
		r.equal("drops once its policy has lingered", r.drops(), "[]")
	})
}

func TestMembersHearOfADroppedGroup(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.db.SetRules(source.Rule{Table: source.TableName{Database: "db", Table: "shop"}, Columns: []string{"id"}, Placeholders: []int{0}})
		pages := policy.Config{Key: "page:<id>:<offset>", Table: "shop"}
		r.join(pages)
		member := r.join(pages)
		pass(time.Minute)
		r.db.Set("shop", "1", "")
		pass(poll)
		inWindow := func(key string) bool {
			return member.policy().InFillWindow(member.policy().Plan().ScopeOf([]byte(key)))
		}
		r.equal("in the fill window", []bool{inWindow("page:1:20"), inWindow("page:2:20")}, "[true false]")
	})
}

// The leader's drops would miss its copies.
func TestAMemberWithOtherGroupsThanTheLeadersStoresNothing(t *testing.T) {
	inBubble(t, func(r *rig) {
		pages := policy.Config{Key: "page:<id>:<offset>", Table: "shop", Load: "json"}
		rule := source.Rule{Table: source.TableName{Database: "db", Table: "shop"}, Columns: []string{"id"}, Placeholders: []int{0}}
		r.db.SetRules(rule)
		leader := r.join(pages)
		pass(time.Minute)
		rule.Placeholders = []int{1}
		r.db.SetRules(rule)
		member := r.join(pages)
		pass(time.Minute)
		guards := func(s *sidecar) bool { return s.policy().Guards(s.policy().Plan()) }
		r.equal("guarded", []bool{guards(leader), guards(member)}, "[true false]")
	})
}

func TestPoliciesThatAreSignedWithAnotherKeyAreNotFollowed(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.join(users)
		stranger := r.joinAs("another secret", policy.Config{Key: "shop:<id>", Table: "shop", Load: "json"})
		r.equal("its generation", stranger.generation(), 0)
	})
}

func TestALeaderThatLeavesHandsOverAtOnceAndTheCopiesStay(t *testing.T) {
	inBubble(t, func(r *rig) {
		a, b := r.join(users), r.join(users)
		generation := b.generation()
		resume := r.db.Stall()
		r.db.Set("user", "1", "")
		a.leave()
		pass(poll / 2)
		r.equal("the other leads", b.leads(), true)
		resume()
		pass(2 * poll)
		r.equal("the drop of a change that fell between them", r.drops(), "[drop user:1]")
		r.equal("the generation", b.generation(), generation)
		r.equal("fresh", b.fresh(), true)
	})
}

func TestALeaderThatIsCutOffIsReplacedAfterItsLease(t *testing.T) {
	inBubble(t, func(r *rig) {
		a, b := r.join(users), r.join(users)
		a.cutOff.Store(true)
		pass(a.member.lease() / 2)
		r.equal("within the lease, the other leads", b.leads(), false)
		pass(fakes.MaxLag)
		r.equal("after it", b.leads(), true)
		r.equal("fresh", []bool{a.fresh(), b.fresh()}, "[false true]")
		a.cutOff.Store(false)
		pass(4 * poll)
		r.equal("leading once it is back", []bool{a.leads(), b.leads()}, "[false true]")
		r.equal("readers, and its freshness", []any{r.db.Readers(), a.fresh()}, "[1 true]")
	})
}

// A leader may be paused between its last poll and its post.
func TestADeposedLeaderCannotPost(t *testing.T) {
	inBubble(t, func(r *rig) {
		a := r.join(users)
		r.equal("its post", a.member.shared.post("an earlier term", &leaderStatus{}, &leaderStatus{}, nil), errDeposed)
		_, _, _, err := a.member.shared.begin("an earlier term", nil)
		r.equal("its next epoch", err, errDeposed)
	})
}

// A member cannot know of the change in time to refuse a fill of the old row.
func TestTheLeaderDropsAKeyOnlyOnceItsChangeIsVisible(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.join(users)
		commit := r.db.Begin("user", "1", "")
		r.db.Set("user", "2", "")
		pass(poll)
		r.equal("before the commit", r.drops(), "[]")
		commit()
		pass(poll)
		r.equal("after it", r.drops(), "[drop user:1 user:2]")
	})
}

// An epoch that began before a commit says nothing of it.
func TestSyncWaitsForAnEpochThatBeganAfterIt(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.join(users)
		b := r.join(users)
		resume := r.db.Stall()
		r.db.Set("user", "1", "")
		pass(time.Millisecond)
		synced := make(chan error, 1)
		go func() { synced <- b.member.Sync(r.t.Context()) }()
		pass(2 * poll)
		r.equal("returns while the log is stalled", len(synced), 0)
		resume()
		r.equal("its error", <-synced, nil)
		r.equal("the drops by then", r.drops(), "[drop user:1]")
	})
}

func TestMembersLagWithTheLeaderAndHearWhy(t *testing.T) {
	inBubble(t, func(r *rig) {
		a, b := r.join(users), r.join(users)
		defer r.db.Stall()()
		pass(fakes.MaxLag + time.Millisecond)
		r.equal("fresh past max_lag", []bool{a.fresh(), b.fresh()}, "[false false]")
		pass(fakes.MaxLag)
		r.equal("the reason", b.member.Status().Reason, "stalled")
		pass(stuckAfter + time.Second)
		r.equal("leading once the first is stuck", []bool{a.leads(), b.leads()}, "[false true]")
	})
}

func TestDDLRenewsTheGenerationAndEveryMembersPlan(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.join(users)
		b := r.join(users)
		generation, plan := b.generation(), b.policy().Plan()
		r.db.Alter("user")
		pass(2 * poll)
		r.equal("a new generation", b.generation() != generation && b.generation() != 0, true)
		r.equal("guarded, by the old plan and the new", []bool{b.policy().Guards(plan), b.policy().Guards(b.policy().Plan())}, "[false true]")
	})
}

func TestAShardThatMayLackADropGetsANewToken(t *testing.T) {
	inBubble(t, func(r *rig) {
		a := r.join(users)
		token := a.valid.Load().Shards["first"]
		r.db.Set("user", "1", "")
		pass(poll)
		r.equal("the token after a drop that arrived", a.valid.Load().Shards["first"], token)
		r.locked(func() { r.missDrops = true })
		r.db.Set("user", "2", "")
		pass(poll)
		r.equal("it stands after one that strayed", a.valid.Load().Shards["first"] == token, false)
		r.locked(func() { r.history = "promoted" })
		pass(2 * poll)
		r.equal("the shards after a failover", slices.Collect(maps.Keys(a.valid.Load().Shards)), "[promoted]")
	})
}

var viaLookup = policy.Config{Key: "user:<id>", Table: "user", Load: "json", InvalidateOn: []policy.SourceConfig{
	{Table: "link", Keys: "SELECT user_id AS id FROM link WHERE link_id = <link_id>"},
}}

func TestAMembersSyncWaitsForTheLeadersLookups(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.join(viaLookup)
		b := r.join(viaLookup)
		release := r.db.HoldLoads()
		r.db.Set("link", "7", "1")
		pass(time.Millisecond)
		synced := make(chan error, 1)
		go func() { synced <- b.member.Sync(r.t.Context()) }()
		pass(2 * poll)
		r.equal("returns during the lookup", len(synced), 0)
		release()
		r.equal("its error", <-synced, nil)
		r.equal("the drops by then", r.drops(), "[drop user:1]")
	})
}

// The second change is read while a checkpoint waits for the first one's lookup, so that checkpoint must not include it.
func TestTheNextLeaderRepeatsALookupThatWasUnderWay(t *testing.T) {
	inBubble(t, func(r *rig) {
		a, b := r.join(viaLookup), r.join(viaLookup)
		generation, first := b.generation(), r.db.HoldLoads()
		r.db.Set("link", "7", "1")
		pass(2 * poll)
		second := r.db.HoldLoads()
		r.db.Set("link", "8", "2")
		pass(time.Millisecond)
		first()
		pass(poll)
		r.equal("the first leader's drops", r.drops(), "[drop user:1]")
		a.leave()
		second()
		pass(4 * poll)
		r.equal("the next one's", r.drops(), "[drop user:2]")
		r.equal("the generation", b.generation(), generation)
	})
}

// Its drops would miss the copies in the last leader's groups.
func TestALeaderWithOtherGroupsRenewsTheGeneration(t *testing.T) {
	inBubble(t, func(r *rig) {
		pages := policy.Config{Key: "page:<id>:<offset>", Table: "shop", Load: "json"}
		rule := source.Rule{Table: source.TableName{Database: "db", Table: "shop"}, Columns: []string{"id"}, Placeholders: []int{0}}
		r.db.SetRules(rule)
		a, b := r.join(pages), r.join(pages)
		generation := b.generation()
		rule.Placeholders = []int{1}
		r.db.SetRules(rule)
		a.leave()
		pass(4 * poll)
		r.equal("a new generation", b.generation() != generation && b.generation() != 0, true)
	})
}
