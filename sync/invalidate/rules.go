package invalidate

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// A watch is a policy's interest in one table.
type watch struct {
	source.Watch
	owner   *Policy
	problem error // why it is not reporting changes; guarded by the owner's mu
	// inherited says that its first definition changes nothing, since the last leader had the same.
	inherited atomic.Bool
}

var errNotFollowed = errors.New("its tables are not being followed yet")

// A rule is a source.Rule, ready for rows. Its watch has its Columns, and then those of its parents or that of its window.
type rule struct {
	*source.Rule
	index   int // in the plan's Rules
	gives   policy.Subset
	parents [][]string // those of its Parents that copies are grouped by
}

// A watchSet gathers a policy's watches. It takes over earlier ones that ask for the same, which then carry on undisturbed.
type watchSet struct {
	owner   *Policy
	known   map[string]*watch
	chosen  map[*watch]bool
	watches []*watch
}

func (p *Policy) newWatchSetLocked() *watchSet {
	set := &watchSet{owner: p, known: map[string]*watch{}, chosen: map[*watch]bool{}}
	for _, w := range p.watches {
		set.known[describeWatch(w.Watch)] = w
	}
	return set
}

func describeWatch(w source.Watch) string { return fmt.Sprintf("%#v", w) }

func (set *watchSet) add(wanted source.Watch) *watch {
	text := describeWatch(wanted)
	w := set.known[text]
	if w == nil {
		w = &watch{Watch: wanted, owner: set.owner, problem: errNotFollowed}
		set.known[text] = w
	}
	if !set.chosen[w] {
		set.chosen[w], set.watches = true, append(set.watches, w)
	}
	return w
}

// bindLocked works out a plan's groups, and gives each of its rules a watch. It returns those, and the views'.
func (p *Policy) bindLocked(plan *Plan) []*watch {
	set := p.newWatchSetLocked()
	plan.grouping, plan.rules = newGrouping(plan.Plan, p.policy.Pattern.All()), map[*watch][]rule{}
	plan.windowing = p.inv.newWindowing(plan)
	for i := range plan.Rules {
		r := rule{Rule: &plan.Rules[i], index: i, gives: policy.SubsetOf(plan.Rules[i].Placeholders...)}
		r.parents = r.Parents[:min(len(r.Parents), plan.parents)]
		columns := slices.Concat(r.Columns, slices.Concat(r.parents...))
		if plan.window != nil {
			columns = append(columns, plan.window.Column)
		}
		w := set.add(source.Watch{Table: r.Table, Columns: columns, Reads: r.Reads, Queries: plan.Queries, Indirect: plan.Indirect})
		plan.rules[w] = append(plan.rules[w], r)
	}
	for _, view := range plan.Views {
		set.add(source.Watch{Table: view, Indirect: plan.Indirect})
	}
	return set.watches
}

// provisionalWatchesLocked is for a policy that has never had a plan. They tell when a table that it lacks has been created or unlocked.
func (p *Policy) provisionalWatchesLocked(cause error, attempt *source.Plan) []*watch {
	set := p.newWatchSetLocked()
	for _, w := range p.watches {
		set.add(w.Watch)
	}
	for _, src := range p.policy.Sources {
		if name, err := p.inv.Database.Table(src.Table); err == nil {
			set.add(source.Watch{Table: name, Columns: src.Columns})
		}
	}
	for i := 0; attempt != nil && i < len(attempt.Rules); i++ {
		set.add(source.Watch{Table: attempt.Rules[i].Table})
	}
	if locked, ok := errors.AsType[*source.LockedError](cause); ok {
		set.add(source.Watch{Table: locked.Table})
	}
	return set.watches
}

// setWatchesLocked reports whether the feed must be given other watches.
func (p *Policy) setWatchesLocked(watches []*watch) (rewatch bool) {
	if slices.Equal(watches, p.watches) {
		return false
	}
	p.reporting.Store(false)
	p.watches = watches
	return p.cancel != nil
}

// awaitsDefinition reports whether the feed has yet to take up one of the policy's watches.
func (p *Policy) awaitsDefinition() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.watches, func(w *watch) bool { return errors.Is(w.problem, errNotFollowed) })
}

// An Effect says, for people, what a change to a table drops.
type Effect struct {
	source.Rule
	// Drops is a pattern of keys, in which * stands for what the change does not decide.
	Drops string
	// ByParent lists the foreign keys whose cascades drop only the copies of the rows that they reach.
	ByParent [][]string
}

// Effects describes a plan's rules as they are carried out.
func Effects(plan *source.Plan, pattern *policy.Pattern) []Effect {
	groups := newGrouping(plan, pattern.All())
	var names [][]byte
	for _, name := range pattern.Names() {
		names = append(names, []byte("<"+name+">"))
	}
	effects := make([]Effect, len(plan.Rules))
	for i, r := range plan.Rules {
		gives := policy.SubsetOf(r.Placeholders...)
		if gives != pattern.All() {
			gives = groups.rangeWithin(gives)
		}
		effects[i] = Effect{r, pattern.GlobOf(names, gives), r.Parents[:min(len(r.Parents), groups.parents)]}
	}
	return effects
}
