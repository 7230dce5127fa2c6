package freshness

import (
	"flag"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/build"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

var (
	seed       = flag.Uint64("seed", 1, "the seed of the schedule of faults")
	faultCount = flag.Int("faults", 0, "how many faults to inflict; by default, one of every kind")
	only       = flag.String("only", "", "inflict only the faults whose names match this regular expression")
	sidecars   = flag.Int("sidecars", 1, "how many Tiercels follow the database")
	gtids      = flag.Bool("gtids", false, "turn MySQL's GTIDs on")
	without    = flag.String("without", "", "a safeguard to leave out of the build, so that TestPromises fails: lease, visibility or proof")
)

func TestPromises(t *testing.T) {
	t.Parallel()
	for _, flavor := range testenv.Databases {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			s := setup{flavor: flavor, sidecars: *sidecars, faults: faults, without: *without}
			if *gtids && flavor == testenv.MySQL {
				s.databaseFlags = []string{"--gtid-mode=ON", "--enforce-gtid-consistency=ON"}
			}
			check(t, s)
		})
	}
}

// check runs a schedule of faults, and judges the whole run.
func check(t *testing.T, s setup) {
	wanted, err := regexp.Compile(*only)
	must(t, err)
	if s.faults = slices.DeleteFunc(slices.Clone(s.faults), func(f fault) bool { return !wanted.MatchString(f.name) }); len(s.faults) == 0 {
		t.Skipf("none of its faults matches %q", *only)
	}
	r := start(t, s)
	r.round()
	for r.inflicted < *faultCount {
		r.round()
	}
	r.finish()

	hitRatio := float64(r.calmHits) / float64(r.calmHits+r.calmMisses+r.calmFailures)
	t.Logf("seed=%d faults=%d commits=%d reads=%d failed_reads=%d violations=%d; outside faults: hits=%d misses=%d failed_reads=%d hit_ratio=%.3f",
		*seed, r.inflicted, r.db.commits.Load(), r.reads.Load(), r.failedReads.Load(), len(r.violations), r.calmHits, r.calmMisses, r.calmFailures, hitRatio)
	for _, violation := range r.violations[:min(len(r.violations), 10)] {
		t.Error(violation)
	}
	for _, err := range r.calmErrors {
		t.Logf("an error outside any fault: %v", err)
	}
	// A machine that stalls for a second is a fault too, but a rare one.
	if len(r.calmErrors) > r.inflicted/8 {
		t.Errorf("%d calm spells had errors", len(r.calmErrors))
	}
	if r.calmHits == 0 || hitRatio < 0.9 {
		t.Errorf("the hit ratio outside faults was %.3f", hitRatio)
	}
}

// safeguards says how to remove each one, and which fault must then break which promise.
var safeguards = map[string]struct {
	removal build.Mutation
	fault   fault
	broken  string
}{
	"lease":      {build.Mutation{File: "engine/rowcache/cache.go", Old: "c.leases.end(fills[i].Lease)", New: `(c.leases.end(fills[i].Lease) || leftOut == "lease")`}, overtakeFill, afterSync},
	"visibility": {build.Mutation{File: "sync/mysql/binlog/follower.go", Old: "return source.Seq(f.visible.Load())", New: `if leftOut == "visibility" { return source.Seq(f.seq.Load()) }; return source.Seq(f.visible.Load())`}, holdCommit, afterSync},
	"proof":      {build.Mutation{File: "sync/mysql/binlog/follower.go", Old: "return f.origin.Add(time.Duration(at))", New: `if leftOut == "proof" { return time.Now() }; return f.origin.Add(time.Duration(at))`}, stallLink, boundedStaleness},
}

// The checker is worth something only if it catches a Tiercel that lacks a safeguard.
func TestCheckerCatches(t *testing.T) {
	t.Parallel()
	for name, safeguard := range safeguards {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// MariaDB starts sooner, and what is removed does not depend on the server.
			r := start(t, setup{flavor: testenv.MariaDB, sidecars: 1, without: name})
			caught := func() bool {
				r.mu.Lock()
				defer r.mu.Unlock()
				return slices.ContainsFunc(r.violations, func(v string) bool { return strings.HasPrefix(v, safeguard.broken) })
			}
			for attempt := 0; !caught(); attempt++ {
				if attempt == 20 {
					t.Fatalf("no read broke %s", safeguard.broken)
				}
				r.calm()
				r.inflict(safeguard.fault, r.sidecars[0], nil)
				r.recover()
			}
		})
	}
}
