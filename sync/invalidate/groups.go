package invalidate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// A grouping says which groups a plan's keys are in, so that a change which does not name a key can still drop it.
// Every sidecar of a fleet must come to the same one.
type grouping struct {
	// byRow puts each key in the group of its row hash.
	byRow bool
	// ranges each put a key with those that have its values for some placeholders. The finest comes first.
	ranges []policy.Subset
	// parents is how many of a rule's Parents each copy is grouped by. Its lease cannot know those, and is in
	// the group anyParent, which every cascade drops.
	parents   int
	anyParent uint64
	// digest differs between groupings that put a key in different groups. It is 0 for none.
	digest uint64
}

func newGrouping(plan *source.Plan, all policy.Subset) (g grouping) {
	var parents [][]string
	for _, rule := range plan.Rules {
		switch subset := policy.SubsetOf(rule.Placeholders...); subset {
		case 0:
		case all:
			g.byRow, parents = plan.Grouped, append(parents, rule.Parents...)
		default:
			g.ranges = append(g.ranges, subset)
		}
	}
	room := cache.MaxGroups
	if g.byRow {
		room--
	}
	g.ranges = coarsen(g.ranges, room)
	if g.parents = min(len(parents), room-len(g.ranges)); g.parents > 0 {
		g.anyParent = plan.GroupHash(make([][]byte, all.Len()), 0)
	}
	if g.byRow || len(g.ranges)+g.parents > 0 {
		g.digest = xxhash.Sum64(fmt.Append(nil, g.byRow, g.ranges, parents[:g.parents])) | 1
	}
	return g
}

// coarsen leaves no more subsets than there is room for, the largest first. It merges two into what they have in common,
// and of those that have nothing in common it gives up the smallest, whose changes then drop every key.
func coarsen(subsets []policy.Subset, room int) []policy.Subset {
	for {
		slices.SortFunc(subsets, func(a, b policy.Subset) int { return cmp.Or(b.Len()-a.Len(), cmp.Compare(a, b)) })
		if subsets = slices.Compact(subsets); len(subsets) <= room {
			return subsets
		}
		var common policy.Subset
		kept, merged := 0, len(subsets)-1
		for i, a := range subsets {
			for j, b := range subsets[:i] {
				if (a & b).Len() > common.Len() {
					common, kept, merged = a&b, j, i
				}
			}
		}
		subsets[kept] = cmp.Or(common, subsets[kept])
		subsets = slices.Delete(subsets, merged, merged+1)
	}
}

// rangeWithin returns the finest range that some known placeholders decide, or 0.
func (g *grouping) rangeWithin(known policy.Subset) policy.Subset {
	for _, subset := range g.ranges {
		if subset&known == subset {
			return subset
		}
	}
	return 0
}

// parentGroup returns the group of the copies whose rows have some values in a foreign key, or 0 if there are none or one is NULL.
func (g *grouping) parentGroup(foreignKey int, values [][]byte) uint64 {
	if len(values) == 0 || slices.ContainsFunc(values, func(value []byte) bool { return value == nil }) {
		return 0
	}
	sum := g.anyParent + uint64(foreignKey)
	for _, value := range values {
		sum = sum*0x9e3779b97f4a7c15 + xxhash.Sum64(value)
	}
	return max(sum, 1)
}

// A Scope is all the hashes by which a change can reach one key.
type Scope struct {
	// Row is 0 if a change could miss the key, which must then not be kept.
	Row    uint64
	Groups cache.Groups
}

// ScopeOf takes a key of the plan's policy. The plan may be nil.
func (plan *Plan) ScopeOf(key []byte) (s Scope) {
	if plan == nil {
		return s
	}
	s.Row = plan.KeyRowHash(key)
	if s.Row != 0 && plan.byRow && (plan.IsNamed == nil || !plan.IsNamed(key)) {
		s.Groups.Add(s.Row)
	}
	for _, subset := range plan.ranges {
		group := plan.KeyGroupHash(key, subset)
		if group == 0 {
			return Scope{}
		}
		s.Groups.Add(group)
	}
	if plan.parents > 0 {
		s.Groups.Add(plan.anyParent)
	}
	return s
}

// HasGroups reports whether the keys are in any.
func (plan *Plan) HasGroups() bool { return plan != nil && plan.digest != 0 }

// GroupsCanonicalKeys is HasGroups, leaving aside the keys in other spellings.
func (plan *Plan) GroupsCanonicalKeys() bool {
	return plan.byRow && plan.IsNamed == nil || len(plan.ranges)+plan.parents > 0
}

// GroupsOf returns the Groups of a key's Scope.
func (plan *Plan) GroupsOf(key []byte) cache.Groups {
	if !plan.HasGroups() {
		return cache.Groups{}
	}
	return plan.ScopeOf(key).Groups
}

// GroupsOfCopy returns the groups that a loaded value must be stored in.
func (plan *Plan) GroupsOfCopy(s Scope, r *source.Result) (groups cache.Groups) {
	parentsKnown := len(r.Parents) >= plan.parents
	for _, group := range s.Groups.List() {
		if needless := group == s.Row && r.Alone || group == plan.anyParent && parentsKnown; !needless {
			groups.Add(group)
		}
	}
	for i := 0; parentsKnown && i < plan.parents; i++ {
		if group := plan.parentGroup(i, r.Parents[i]); group != 0 {
			groups.Add(group)
		}
	}
	return groups
}
