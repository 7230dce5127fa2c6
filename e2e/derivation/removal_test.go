package derivation

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/build"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

var removed = flag.String("without", "lookups", "the rules to remove, one build at a time: any of lookups, outer-joins, limits, or, collations, page-shifts")

// removals take one rule each out of the program.
var removals = map[string]build.Mutation{
	"lookups": {
		File: "sync/mysql/derive/path.go",
		Old:  "rules = append(rules, a.rule(path))",
		New:  `if len(path) == 1 || leftOut != "lookups" { rules = append(rules, a.rule(path)) }`,
	},
	"outer-joins": {
		File: "sync/mysql/derive/from.go",
		Old:  "matched = within(ifPresent, rightSpan, matched)",
		New:  `if leftOut != "outer-joins" { matched = within(ifPresent, rightSpan, matched) }`,
	},
	"limits": {
		File: "sync/mysql/derive/select.go",
		Old:  "return n.Limit == nil &&",
		New:  `return leftOut == "limits" || n.Limit == nil &&`,
	},
	"page-shifts": {
		File: "sync/invalidate/windows/windows.go",
		Old:  "m.Stays && max",
		New:  `(m.Stays || leftOut == "page-shifts") && max`,
	},
	"or": {
		File: "sync/mysql/derive/expression.go",
		Old:  "return or(b.condition(n.L, s), b.condition(n.R, s))",
		New:  `l, r := b.condition(n.L, s), b.condition(n.R, s); if leftOut == "or" { return l }; return or(l, r)`,
	},
	"collations": {
		File: "sync/mysql/derive/types.go",
		Old:  "a.Collation != b.Collation",
		New:  `a.Collation != b.Collation && leftOut != "collations"`,
	},
}

func TestARemovedRuleIsCaught(t *testing.T) {
	for rule := range strings.SplitSeq(*removed, ",") {
		t.Run(rule, func(t *testing.T) {
			if _, known := removals[rule]; !known {
				t.Fatal("no such rule")
			}
			sum := &tally{misses: map[string]int{}}
			for seed := *firstSeed; seed < *firstSeed+*worlds; seed++ {
				runWorld(t, testenv.MariaDB, seed, rule, sum)
				if slices.ContainsFunc(sum.differences, func(d string) bool { return strings.Contains(d, " is stale\n") }) {
					t.Logf("caught within %d queries and %d comparisons", len(sum.queries), sum.comparisons)
					return
				}
			}
			t.Errorf("no key was stale in %d comparisons", sum.comparisons)
		})
	}
}
