package derive

import (
	"maps"
	"slices"
)

// maxAlternatives bounds the branches of ORs and unions that are followed for one occurrence. The rest are left out.
const maxAlternatives = 32

// maxSolvingSteps bounds the work on one query in the same way.
const maxSolvingSteps = 4_000_000

// classes groups the variables that are known to be equal, as a union-find forest.
type classes struct {
	parent  map[*variable]*variable
	notNull map[*variable]bool // by root
}

func (c *classes) root(v *variable) *variable {
	for c.parent[v] != nil && c.parent[v] != v {
		c.parent[v] = c.parent[c.parent[v]]
		v = c.parent[v]
	}
	return v
}

func (c *classes) unite(a, b *variable, notNull bool) {
	a, b = c.root(a), c.root(b)
	c.parent[a], c.parent[b] = b, b
	c.notNull[b] = c.notNull[a] || c.notNull[b] || notNull
}

// of returns a variable's class, or nil if no equality bears on it.
func (c *classes) of(v *variable) *variable {
	if root := c.root(v); c.notNull[root] {
		return root
	}
	return nil
}

// An alternative is one way in which a changed row of an occurrence can matter.
type alternative struct {
	*builder
	classes
	changed *occurrence
	// pending holds the ORs that have not been split, and what is not yet known to be present.
	pending []*formula
}

func (b *builder) rules() []Rule {
	var rules []Rule
	b.steps = 0
	for _, o := range b.occurrences {
		a := &alternative{builder: b, changed: o, classes: classes{map[*variable]*variable{}, map[*variable]bool{}}}
		if o.ranked {
			rules = append(rules, Rule{Table: o.table, Reads: o.reads(), Why: o.introduce("each row bears on the relevance that MATCH gives the others")})
			continue
		}
		a.assume(o.needs)
		rules = a.solve(rules, maxAlternatives)
	}
	return Simplify(rules)
}

func (a *alternative) assume(f *formula) {
	if a.steps++; f == nil || a.steps > maxSolvingSteps {
		return
	}
	switch f.kind {
	case equal:
		switch {
		case comparesAlike(f.a.column, f.b.column):
			a.unite(f.a, f.b, true)
		case a.isPlaceholder(f.a):
			noteMismatch(f.b, "<"+a.names[f.a.id]+">", f.a.column)
		default:
			noteMismatch(f.a, "<"+a.names[f.b.id]+">", f.b.column)
		}
	case same:
		a.unite(f.a, f.b, false)
	case anyOf, ifPresent:
		a.pending = append(a.pending, f)
	case witness:
		if !a.changed.isIn(f.span) {
			a.assume(f.parts[0])
		}
	case allOf:
		for _, part := range f.parts {
			a.assume(part)
		}
	}
}

// take removes the first pending formula of a kind that passes a test, or returns nil.
func (a *alternative) take(kind formulaKind, test func(*formula) bool) *formula {
	i := slices.IndexFunc(a.pending, func(f *formula) bool { return f.kind == kind && a.steps <= maxSolvingSteps && test(f) })
	if i < 0 {
		return nil
	}
	f := a.pending[i]
	a.pending = slices.Concat(a.pending[:i], a.pending[i+1:])
	return f
}

func (a *alternative) isPresent(f *formula) bool {
	a.steps += f.span.to - f.span.from
	return slices.ContainsFunc(a.variables[f.span.from:f.span.to], func(v *variable) bool { return a.of(v) != nil })
}

// solve appends the rules of an alternative, which it may split into as many as budget.
func (a *alternative) solve(rules []Rule, budget int) []Rule {
	for f := a.take(ifPresent, a.isPresent); f != nil; f = a.take(ifPresent, a.isPresent) {
		a.assume(f.parts[0])
	}
	if len(a.ties(a.changed)) == len(a.names) {
		return append(rules, a.rule([]*occurrence{a.changed}))
	}
	paths, near := a.paths(), map[*variable]bool{}
	for _, path := range paths {
		for _, c := range path[len(path)-1].columns {
			near[a.root(c.variable)] = true
		}
	}
	split := a.take(anyOf, func(f *formula) bool {
		return len(choices(f)) <= budget && f.mentions(func(v *variable) bool {
			a.steps++
			return !a.isPlaceholder(v) && near[a.root(v)]
		})
	})
	if split == nil {
		return a.appendRules(rules, a.best(paths))
	}
	parts := choices(split)
	for _, part := range parts {
		branch := &alternative{a.builder, classes{maps.Clone(a.parent), maps.Clone(a.notNull)}, a.changed, slices.Clone(a.pending)}
		a.steps += len(a.parent)
		branch.assume(part)
		rules = branch.solve(rules, budget/len(parts))
	}
	return rules
}

// choices flattens nested ORs.
func choices(f *formula) (flat []*formula) {
	for stack := []*formula{f}; len(stack) > 0 && len(flat) <= maxAlternatives; {
		f, stack = stack[len(stack)-1], stack[:len(stack)-1]
		if f.kind != anyOf {
			flat = append(flat, f)
			continue
		}
		for _, part := range slices.Backward(f.parts) {
			stack = append(stack, part)
		}
	}
	return flat
}
