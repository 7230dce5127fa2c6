package derivation

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/build"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first world's seed")
	worlds    = flag.Uint64("worlds", 2, "how many schemas to generate on each database, each with 26 queries")
	rounds    = flag.Int("rounds", 30, "how many times to change each and compare its keys")
)

var program string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "tiercel-derivation")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	var mutations []build.Mutation
	for _, m := range removals {
		mutations = append(mutations, m)
	}
	if program, err = build.Tiercel(filepath.Join(dir, "tiercel"), false, mutations...); err != nil {
		panic(err)
	}
	m.Run()
}

func runWorld(t *testing.T, flavor testenv.Flavor, seed uint64, without string, sum *tally) {
	t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
		w := newWorld(t, flavor, seed)
		w.run(deploy(t, w.config(), without), *rounds, sum)
	})
}

func TestEveryKeyEqualsItsSelect(t *testing.T) {
	for _, flavor := range testenv.Databases {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			sum := &tally{misses: map[string]int{}}
			for seed := *firstSeed; seed < *firstSeed+*worlds; seed++ {
				reported := len(sum.differences)
				runWorld(t, flavor, seed, "", sum)
				for _, difference := range sum.differences[reported:] {
					t.Error(difference)
				}
			}
			t.Logf("%d queries; %d comparisons in each deployment, %d of a changed value; %d differences",
				len(sum.queries), sum.comparisons, sum.changed, len(sum.differences))
			t.Log("queries by shape:", shapes(sum.queries))
			// A cache that dropped everything at each change would have no differences either.
			for name, misses := range sum.misses {
				hits := 1 - float64(misses)/float64(sum.comparisons)
				if t.Logf("%s: %.1f%% hits", name, 100*hits); hits < 0.5 {
					t.Errorf("%s: too few of the keys compared were cached", name)
				}
			}
		})
	}
}

func shapes(queries []string) (text string) {
	for _, shape := range []string{
		" JOIN ", "LEFT JOIN", "RIGHT JOIN", "USING", "EXISTS", "IN (SELECT", "NOT IN (SELECT", "GROUP BY", "ROLLUP", "HAVING", "DISTINCT",
		"UNION", "EXCEPT", "INTERSECT", "WITH w", "WITH t", "RECURSIVE", " v0 ", " v1 ", "OVER (", "LIMIT", "<o>", " OR ", "<=>", "LATERAL", "JSON_TABLE",
	} {
		having := slices.DeleteFunc(slices.Clone(queries), func(q string) bool { return !strings.Contains(q, shape) })
		text += fmt.Sprintf(" %s %d;", strings.TrimSpace(shape), len(having))
	}
	return text
}
