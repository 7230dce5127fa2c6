package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const (
	shopCase           = "shop"
	targetChangedShare = 0.9 // of the reloads of rows and documents
	targetQueryRatio   = 10
)

// shopCounts is what one Tiercel cost the database.
type shopCounts struct {
	reloads, changed map[string]int // by kind of key
	unstored         int            // reloads that came too soon after a change to be kept
	queries          int            // loads and lookups, by Tiercel's count
	probes           int            // questions whether a commit is visible
	statements       int            // all that it sent, by the server's count
	took             time.Duration  // the other statements are mostly polls, which go by the clock
}

const countProbes = `SELECT IFNULL(SUM(COUNT_STAR), 0) FROM performance_schema.events_statements_summary_by_digest
	WHERE DIGEST_TEXT LIKE 'SHOW GLOBAL STATUS LIKE %' OR DIGEST_TEXT LIKE 'SELECT %gtid_owned%'`

func total(byKind map[string]int) (sum int) {
	for _, n := range byKind {
		sum += n
	}
	return sum
}

func (c shopCounts) changedShare(kinds ...string) float64 {
	var reloads, changed int
	for _, kind := range kinds {
		reloads, changed = reloads+c.reloads[kind], changed+c.changed[kind]
	}
	return float64(changed) / float64(max(reloads, 1))
}

func runShop(o options) error {
	binaries, counts := []string{o.tiercel}, []shopCounts{}
	if o.baseline != "" {
		binaries = append(binaries, o.baseline)
	}
	for i, binary := range binaries {
		o.tiercel = binary
		if err := withRig(o, func(r rig) { counts = append(counts, r.shop(i == 0)) }); err != nil {
			return fmt.Errorf("%s: %w", binary, err)
		}
		c := counts[i]
		fmt.Printf("%s, in %d operations:\n", binary, o.ops)
		for _, kind := range []string{"rows", "documents", "pages", "rankings"} {
			fmt.Printf("  %-10s %8d reloads, of which %5.1f%% found a changed value\n", kind, c.reloads[kind], 100*c.changedShare(kind))
		}
		fmt.Printf("  %d reloads could not be kept\n", c.unstored)
		reloads := total(c.reloads) // with one client, each is a query
		fmt.Printf("  MySQL got %d statements: %d reloads, %d lookups, %d visibility probes, and %d others in %.0f s\n",
			c.statements, reloads, c.queries-reloads, c.probes, c.statements-c.queries-c.probes, c.took.Seconds())
	}
	share := counts[0].changedShare("rows", "documents")
	fmt.Printf("Reloads of rows and documents that found a changed value: %.1f%% (target %.0f%%)\n", 100*share, 100*targetChangedShare)
	holds := share >= targetChangedShare
	if len(counts) > 1 {
		ratio := float64(counts[1].statements) / float64(counts[0].statements)
		fmt.Printf("Fewer statements than the baseline: %.1fx (target %d); fewer reloads and lookups: %.1fx\n",
			ratio, targetQueryRatio, float64(counts[1].queries)/float64(counts[0].queries))
		needed := total(counts[0].changed)
		fmt.Printf("With one query for each of the %d reads of a changed value, and no other statement: %.1fx\n",
			needed, float64(counts[1].statements)/float64(max(needed, 1)))
		holds = holds && ratio >= targetQueryRatio
	}
	if !holds {
		return errors.New("missed: " + shopCase)
	}
	return nil
}

// shop runs the workload on a database of its own. Every key is cached beforehand, so each load is a reload.
func (r rig) shop(derived bool) shopCounts {
	ctx, db := context.Background(), testenv.StartDatabase(r.t, testenv.MySQL, "--sync-binlog=0", "--innodb-flush-log-at-trx-commit=0",
		"--performance-schema=ON")
	db.Exec(shopTables)
	addr := testenv.Start(r.t, r.embedded(shopSettings(db.URL(), derived)).spec).Addr
	cache := redis.NewClient(&redis.Options{Addr: addr, Protocol: 2, ReadTimeout: patience})
	defer cache.Close()
	last := r.warmShop(ctx, cache)

	// measure returns the running totals.
	measure := func() shopCounts {
		info, err := cache.Info(ctx, "cache").Result()
		r.must(err)
		c := shopCounts{reloads: map[string]int{}, queries: r.figure(info, `mysql_queries:`)}
		for _, p := range shopPolicies {
			c.reloads[p.kind] += r.figure(info, `key=`+p.pattern+`,.*,loads=`)
			c.unstored += r.figure(info, `key=`+p.pattern+`,.*,unstored=`)
		}
		r.must(db.DB.QueryRow(countProbes).Scan(&c.probes))
		r.must(db.DB.QueryRow("SHOW GLOBAL STATUS LIKE 'Questions'").Scan(new(string), &c.statements))
		return c
	}
	before, began, changed, writes := measure(), time.Now(), map[string]int{}, 0
	for s, left := newShopper(r.seed), r.ops; left > 0; left-- {
		statement, key, policy := s.next()
		if statement != "" {
			db.Exec(statement)
			writes++
			continue
		}
		value, err := cache.Get(ctx, key).Result()
		r.must(err)
		if value != last[key] {
			changed[shopPolicies[policy].kind]++
			last[key] = value
		}
	}
	c := measure()
	c.changed, c.queries, c.statements = changed, c.queries-before.queries, c.statements-before.statements-writes
	c.unstored, c.probes, c.took = c.unstored-before.unstored, c.probes-before.probes, time.Since(began)
	for kind, n := range before.reloads {
		c.reloads[kind] -= n
	}

	r.must(cache.Do(ctx, "CACHE.SYNC", 0).Err())
	verdict, err := cache.Do(ctx, "CACHE.VERIFY", "COUNT", len(last)).Slice()
	r.must(err)
	if !strings.Contains(fmt.Sprint(verdict), " mismatched 0 ") {
		r.t.Fatalf("some copies were stale: %.300v", fmt.Sprint(verdict))
	}
	return c
}

// warmShop caches every key, and returns the values.
func (r rig) warmShop(ctx context.Context, cache *redis.Client) map[string]string {
	r.must(cache.Do(ctx, "CACHE.SYNC", 0).Err())
	values := map[string]string{}
	for _, p := range shopPolicies {
		keys := make([]string, p.keys)
		for n := range keys {
			keys[n] = p.key(n)
		}
		// The first load of a policy may come too soon after its plan to be kept.
		r.must(errors.Join(cache.Get(ctx, keys[0]).Err(), cache.Do(ctx, "CACHE.SYNC", 0).Err()))
		for some := range slices.Chunk(keys, 100) {
			replies, err := cache.MGet(ctx, some...).Result()
			r.must(err)
			for i, key := range some {
				values[key] = fmt.Sprint(replies[i])
			}
		}
	}
	return values
}

// figure returns the number that follows a pattern in INFO.
func (r rig) figure(info, pattern string) int {
	match := regexp.MustCompile(pattern + `(\d+)`).FindStringSubmatch(info)
	if match == nil {
		r.t.Fatalf("INFO has no %s", pattern)
	}
	n, err := strconv.Atoi(match[1])
	r.must(err)
	return n
}
