package derivation

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9"
)

// A tally is what some runs have done.
type tally struct {
	queries     []string
	comparisons int            // in each deployment
	changed     int            // how many of those were of a value that had changed
	misses      map[string]int // by deployment, while comparing
	differences []string
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*mysql.MySQLError](err)
	return refused
}

// run makes a change and compares every key, round after round.
func (w *world) run(deployments []*deployment, rounds int, sum *tally) {
	for _, p := range w.policies {
		if p.table == "" {
			sum.queries = append(sum.queries, p.query)
		}
	}
	var changes []string
	for round := range rounds {
		if round > 0 {
			changes = w.changeUnderReaders(deployments)
		}
		// A redefined view can make a query invalid for a while.
		var valid []*policy
		for _, p := range w.policies {
			changed, err := p.selectAll(w.db.DB)
			if err == nil {
				valid = append(valid, p)
				sum.comparisons, sum.changed = sum.comparisons+len(p.keys), sum.changed+changed
			} else if !isRefusal(err) {
				w.t.Fatal(err)
			}
		}
		for _, d := range deployments {
			d.sync(w.t)
			before := d.misses(w.t)
			for _, difference := range w.compare(d, valid) {
				sum.differences = append(sum.differences, fmt.Sprintf("%s, %s, round %d: %s\nafter: %s\nschema:\n  %s",
					w.t.Name(), d.name, round, difference, strings.Join(changes, "; "), strings.Join(w.schema, ";\n  ")))
			}
			sum.misses[d.name] += d.misses(w.t) - before
		}
	}
}

// changeUnderReaders makes a change. At times loads race with it.
func (w *world) changeUnderReaders(deployments []*deployment) []string {
	var readers sync.WaitGroup
	defer readers.Wait()
	statements, race := w.change(), w.chance(20)
	if !race {
		return w.apply(statements)
	}
	accepted := w.apply(statements)
	for _, d := range deployments {
		sidecar := w.IntN(2)
		readers.Go(func() { d.readAll(w.t.Context(), sidecar, w.policies) })
	}
	return append(accepted, w.apply(w.change())...)
}

// compare reads each key, and fills those that are the application's to fill. A policy that differs is not compared again.
func (w *world) compare(d *deployment, policies []*policy) (differences []string) {
	ctx, sidecar := w.t.Context(), w.IntN(2)
	replies, fills := d.readAll(ctx, sidecar, policies), d.sidecars[sidecar%len(d.sidecars)].Pipeline()
	for _, p := range policies {
		for _, k := range p.keys {
			got, err := p.decode(replies[k])
			if errors.Is(err, redis.Nil) {
				fills.Set(ctx, k.name, k.want, time.Hour)
			} else if err != nil || got != k.want {
				differences = append(differences, w.describe(d, p, k, got, err))
				w.policies = slices.DeleteFunc(w.policies, func(other *policy) bool { return other == p })
				break
			}
		}
	}
	if _, err := fills.Exec(ctx); err != nil {
		differences = append(differences, "a fill failed: "+err.Error())
	}
	return differences
}

// describe tells a stale copy from a wrong load.
func (w *world) describe(d *deployment, p *policy, k *key, got string, err error) string {
	if err != nil {
		return fmt.Sprintf("%s failed: %v\npolicy: %s", k.name, err, p)
	}
	ctx, c := w.t.Context(), d.sidecars[0]
	explanation := c.Do(ctx, "CACHE.EXPLAIN", k.name).Val()
	c.Del(ctx, k.name)
	verdict := "was loaded wrong"
	if again, err := p.decode(p.read(ctx, c, k.name)); again == k.want || errors.Is(err, redis.Nil) {
		verdict = "is stale"
	}
	return fmt.Sprintf("%s %s\npolicy: %s\n  got: %s\n want: %s\nexplained: %v", k.name, verdict, p, got, k.want, explanation)
}
