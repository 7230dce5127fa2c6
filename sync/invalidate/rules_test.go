package invalidate_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/fakes"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// ruleOf has a column for each placeholder.
func ruleOf(table string, placeholders ...int) source.Rule {
	rule := source.Rule{Table: source.TableName{Database: "db", Table: table}, Placeholders: placeholders}
	for _, i := range placeholders {
		rule.Columns = append(rule.Columns, fmt.Sprint("column", i))
	}
	return rule
}

func lookupOf(table string, placeholder int) source.Rule {
	rule := ruleOf(table, placeholder)
	rule.Lookup = true
	return rule
}

// image takes values, of which ? is unknown.
func image(text string) (values []source.Value) {
	for word := range strings.FieldsSeq(text) {
		switch word {
		case "?":
			values = append(values, source.Value{})
		case "NULL":
			values = append(values, source.Value{State: source.Null})
		default:
			values = append(values, source.Value{Text: []byte(word), State: source.Known})
		}
	}
	return values
}

func change(before, after string) source.Row {
	return source.Row{Old: image(before), New: image(after)}
}

func cascade(before, after string) source.Row {
	return source.Row{Old: image(before), New: image(after), Cascade: true}
}

// withRules redefines a table, so that the policy is planned anew.
func (r *rig) withRules(rules ...source.Rule) {
	r.db.SetRules(rules...)
	r.db.Alter(r.Plan().Rules[0].Table.Table)
	pass(moment)
	r.equal("Sync", r.inv.Sync(r.t.Context()), nil)
	r.equal("reporting", r.Reporting(), true)
	r.cache.TakeCalls()
}

// survivors caches keys, each with its first placeholder's row as its parent, and returns those that a change leaves.
// It checks that the others are marked as changed, as fills and watches need.
func (r *rig) survivors(keys, table string, rows ...source.Row) (left []string) {
	r.t.Helper()
	plan, ctx, before := r.Plan(), r.t.Context(), r.Visible()
	for name := range strings.FieldsSeq(keys) {
		key, scope := r.Key(name), plan.ScopeOf([]byte(name))
		key.Groups = plan.GroupsOfCopy(scope, &plan.Load(ctx, []string{name})[0])
		leases, _ := r.cache.Lease(ctx, []cache.Key{key})
		_, _ = r.cache.Fill(ctx, []cache.Fill{{Lease: leases[0]}})
	}
	r.db.Log(table, rows...)
	pass(moment)
	for name := range strings.FieldsSeq(keys) {
		if _, held := r.cache.Get(name); held {
			left = append(left, name)
		} else if r.lastChange(name) <= before {
			r.t.Errorf("%s was dropped without a mark", name)
		}
	}
	return left
}

var pairs = policy.Config{Key: "p:<a>:<b>", Table: "first"}

const allPairs = "p:1:1 p:1:2 p:2:1 p:2:2"

func TestARuleDropsTheKeysThatShareItsPlaceholders(t *testing.T) {
	follow(t, pairs, func(r *rig) {
		r.withRules(ruleOf("first", 0), ruleOf("second", 1), ruleOf("both", 0, 1), ruleOf("twice", 0), ruleOf("twice", 1), lookupOf("link", 1), ruleOf("any"))
		r.db.SetUnlogged("link", "7", "2")
		for _, test := range []struct {
			table string
			row   source.Row
			want  string
		}{
			{"first", change("", "1"), "[p:2:1 p:2:2]"},
			{"first", change("2", "3"), "[p:1:1 p:1:2]"},
			{"first", change("NULL", "NULL"), "[" + allPairs + "]"},
			{"first", change("1", "?"), "[]"},
			{"second", change("1", ""), "[p:1:2 p:2:2]"},
			{"both", change("1 2", "2 1"), "[p:1:1 p:2:2]"},
			{"both", change("? 2", ""), "[p:1:1 p:2:1]"},
			{"both", change("? NULL", ""), "[" + allPairs + "]"},
			{"twice", change("1", "1"), "[p:2:2]"},
			{"link", change("7", "7"), "[p:1:1 p:2:1]"},
			{"any", change("", "1"), "[]"},
		} {
			r.equal(fmt.Sprint(test.table, test.row), r.survivors(allPairs, test.table, test.row), test.want)
		}
	})
}

func TestGroupingsThatDoNotFitAreCoarsened(t *testing.T) {
	follow(t, policy.Config{Key: "<a>:<b>:<c>:<d>", Table: "ab"}, func(r *rig) {
		drops := func() (globs []string) {
			for _, effect := range invalidate.Effects(r.Plan().Plan, &r.Matching().Pattern) {
				globs = append(globs, effect.Drops)
			}
			return globs
		}
		r.withRules(ruleOf("ab", 0, 1), ruleOf("ac", 0, 2), ruleOf("b", 1), ruleOf("d", 3))
		r.equal("four that overlap", drops(), "[<a>:*:*:* <a>:*:*:* *:<b>:*:* *:*:*:<d>]")
		r.equal("left by a merged one", r.survivors("1:1:1:1 1:2:2:2 2:2:1:1", "ac", change("1 1", "")), "[2:2:1:1]")
		r.withRules(ruleOf("a", 0), ruleOf("b", 1), ruleOf("c", 2), ruleOf("d", 3))
		r.equal("four apart", drops(), "[<a>:*:*:* *:<b>:*:* *:*:<c>:* *:*:*:*]")
		r.equal("left by the one without a group", r.survivors("1:1:1:1 2:2:2:2", "d", change("1", "")), "[]")
	})
}

func TestAGroupsChangeReachesWatchersTrackersSubscribersAndWriters(t *testing.T) {
	config := pairs
	config.Publish = "changed"
	follow(t, config, func(r *rig) {
		r.withRules(ruleOf("first", 0), ruleOf("second", 1))
		pass(2 * fakes.FillWindow)
		r.cache.TakeCalls()
		inside, outside := r.Watch([]byte("p:1:x*")), r.Watch([]byte("p:1:2"))
		for client, key := range []string{"p:1:x*", "p:1:2"} {
			r.equal("tracked", r.Track(&cache.KeyDependency{Key: []byte(key), AsOf: uint64(r.Visible())}, int64(client)), true)
		}
		r.db.Log("second", change("x*", "x*"), change("", "x*"))
		r.expect("drop groups", "invalidate p:1:x* for 0", "flush p:", `publish changed p:*:x\*`)
		r.equal("watches", []bool{inside(), outside()}, "[true false]")
		inWindow := func(key string) bool { return r.InFillWindow(r.Plan().ScopeOf([]byte(key))) }
		r.equal("in the fill window", []bool{inWindow("p:9:x*"), inWindow("p:9:2")}, "[true false]")
	})
}

func TestACascadeDropsByParent(t *testing.T) {
	follow(t, users, func(r *rig) {
		rule := ruleOf("user", 0)
		rule.Parents = [][]string{{"team"}}
		r.withRules(rule)
		r.db.SetUnlogged("user", "1", "red")
		r.db.SetUnlogged("user", "2", "blue")
		for _, test := range []struct {
			row  source.Row
			want string
		}{
			{cascade("? red", ""), "[user:2 user:3]"},
			{cascade("? blue", "? NULL"), "[user:1 user:3]"},
			{cascade("? green", "? red"), "[user:1 user:2 user:3]"},
			{change("1 red", "1 blue"), "[user:2 user:3]"},
			{change("? red", "? red"), "[]"}, // its key may have changed too
			{cascade("? ?", ""), "[]"},
			{cascade("? red", "2 red"), "[]"}, // its rows come to stand behind another key
		} {
			r.equal(fmt.Sprint(test.row), r.survivors("user:1 user:2 user:3", "user", test.row), test.want)
		}
	})
}

func TestANewPlanKeepsTheWatchesThatAreAlike(t *testing.T) {
	follow(t, users, func(r *rig) {
		r.withRules(ruleOf("user", 0), ruleOf("profile", 0))
		r.db.SetRules(ruleOf("profile", 0), ruleOf("user", 0))
		r.db.Alter("user")
		r.expect("drop policy")
		r.withRules(ruleOf("user", 0))
		r.db.Set("profile", "1", "")
		r.db.Set("user", "2", "")
		r.expect("drop user:2")
	})
}

func inserts(n int) (rows []source.Row) {
	for i := range n {
		rows = append(rows, change("", fmt.Sprint(i)))
	}
	return rows
}

func TestLookupsAreBatchedAndAFloodDropsThePolicy(t *testing.T) {
	for _, test := range []struct {
		perSecond, rows int
		want            string
	}{{0, 640, "[10 0]"}, {0, 10_001, "[0 1]"}, {20, 640, "[10 0]"}, {20, 641, "[0 1]"}} {
		cfg := fakes.Config()
		cfg.Limits.MaxQueriesPerSecond = test.perSecond
		followWith(t, cfg, users, func(r *rig) {
			r.withRules(ruleOf("user", 0), lookupOf("link", 0))
			drops := r.WholeDrops.Load()
			commit := r.db.Begin("link", "0", "1") // it takes one query, and the rows gather behind it
			pass(moment)
			r.db.Log("link", inserts(test.rows)...)
			pass(moment)
			commit()
			pass(time.Second)
			r.equal(fmt.Sprint("queries and whole drops for ", test), []int64{int64(r.db.Lookups()) - 1, r.WholeDrops.Load() - drops}, test.want)
			r.equal("fresh", r.IsFresh(time.Now()), true)
		})
	}
}

// Each Sync of the feed costs the database several statements.
func TestLookupsDropAtOnceAndCatchUpTogether(t *testing.T) {
	follow(t, users, func(r *rig) {
		r.withRules(ruleOf("user", 0), lookupOf("link", 0))
		began, syncs := time.Now(), r.db.Syncs()
		for id := range 10 {
			r.db.Set("link", "7", fmt.Sprint(id))
			r.expect(fmt.Sprint("drop user:", id))
		}
		r.equal("syncs so far", r.db.Syncs()-syncs, 0)
		r.equal("fresh past max_lag from the first change", r.IsFresh(began.Add(fakes.MaxLag+moment)), false)
		pass(fakes.MaxLag / 8)
		r.equal("syncs after the round", r.db.Syncs()-syncs, 1)
		r.equal("fresh then", r.IsFresh(began.Add(fakes.MaxLag+moment)), true)
	})
}

// The first lookup misses the key, whose link has gone. Only the lookup of that second change finds it.
func TestSyncWaitsForChainedLookups(t *testing.T) {
	follow(t, users, func(r *rig) {
		r.db.SetChainedLookups(1)
		r.withRules(ruleOf("user", 0), lookupOf("far", 0), lookupOf("near", 0))
		first := r.db.HoldLoads()
		r.db.Set("far", "7", "1")
		synced := make(chan error, 1)
		go func() { synced <- r.inv.Sync(r.t.Context()) }()
		pass(moment)
		second := r.db.HoldLoads()
		r.db.Set("near", "7", "2")
		first()
		r.expect("drop user:1")
		r.equal("Syncs that have returned", len(synced), 0)
		second()
		r.expect("drop user:2")
		r.equal("Sync", <-synced, nil)
	})
}
