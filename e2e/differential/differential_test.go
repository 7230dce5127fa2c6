package differential

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

var (
	replaySeed = flag.Uint64("seed", 0, "run only the round with this seed")
	searchTime = flag.Duration("for", 0, "search with random seeds for this long in each family, subject and protocol")
)

// defaultRounds is per family, subject and protocol.
const defaultRounds = 6

var versionLine = regexp.MustCompile(`redis_version:([\d.]+)`)

// startReference starts Redis and returns a trial that lacks its subject.
func startReference(t *testing.T) trial {
	t.Helper()
	addr := startRedis(t)
	c := dial(addr)
	defer c.close()
	info := c.do("INFO", "server")
	found := versionLine.FindStringSubmatch(info.text)
	if found == nil {
		t.Fatalf("no version in INFO: %q", info.raw)
	}
	v := parseVersion(found[1])
	if v.before("7.0") {
		t.Skipf("Redis %s is too old to compare with", found[1])
	}
	if !v.judgesErrors() {
		t.Logf("Redis %s: leaving out damaged requests, the wording of errors and newer commands", found[1])
	}
	return trial{reference: addr, version: v, protocol: 2}
}

// packing is for a Redis that packs hashes up to the size that Tiercel does, whatever its version.
var packing = []string{"--hash-max-listpack-entries", "512"}

func startRedis(t *testing.T, flags ...string) string {
	t.Helper()
	return testenv.StartRedis(t, testenv.Redis, slices.Concat(packing, flags)...).Addr
}

// search runs rounds of a family in both protocols. Each subtest has its own default seeds.
func search(t *testing.T, tr trial, f family, rounds int) {
	t.Helper()
	g := newGenerator(f, tr.version)
	for _, tr.protocol = range []int{2, 3} {
		t.Run(fmt.Sprint("resp", tr.protocol), func(t *testing.T) {
			for seed := range seeds(t.Name(), rounds) {
				steps := g.round(seed)
				if s := tr.replay(steps); s.differs {
					t.Fatalf("the servers differ; replay with -run '%s' -seed %d\n%s", t.Name(), seed, tr.shrink(steps, s).transcript())
				}
			}
		})
	}
}

func seeds(name string, rounds int) func(yield func(uint64) bool) {
	return func(yield func(uint64) bool) {
		switch {
		case *replaySeed != 0:
			yield(*replaySeed)
		case *searchTime != 0:
			for end := time.Now().Add(*searchTime); time.Now().Before(end); {
				if !yield(1 + rand.Uint64N(1e9)) {
					return
				}
			}
		default:
			for i := range rounds {
				if !yield(hash(name)%1e9 + 1 + uint64(i)) {
					return
				}
			}
		}
	}
}

// subjects are the configurations that must all behave as Redis does. Each returns an address.
var subjects = []struct {
	name  string
	start func(*testing.T) string
}{
	{"l1-on", configured("l1: {max_memory: 64mb}")},
	{"l1-tiny", configured("l1: {max_memory: 64kb}")},
	{"l1-off", configured("l1: {max_memory: 0}")},
}

func configured(yaml string) func(*testing.T) string {
	return func(t *testing.T) string { return apptest.Start(t, yaml).Addr }
}

// A round mostly waits for one server or the other, so families run side by side.
func TestTiercel(t *testing.T) {
	t.Parallel()
	for _, f := range families {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			tr := startReference(t)
			for _, subject := range subjects {
				t.Run(subject.name, func(t *testing.T) {
					tr.subject = subject.start(t)
					search(t, tr, f, defaultRounds)
				})
			}
		})
	}
}

// Without hits, the subjects would all test the same thing.
func TestRoundsReachL1(t *testing.T) {
	tr := startReference(t)
	tr.subject = subjects[0].start(t)
	c := dial(tr.subject)
	defer c.close()
	hits := regexp.MustCompile(`l1_hits:[1-9]\d`)
	for _, f := range families {
		g := newGenerator(f, tr.version)
		for seed := range uint64(defaultRounds) {
			if tr.replay(g.round(seed)); hits.MatchString(c.do("INFO").text) {
				return
			}
		}
	}
	t.Error("L1 answered fewer than 10 requests")
}

// A failure here is a template whose outcome is random or depends on the time.
func TestRedisAgreesWithItself(t *testing.T) {
	t.Parallel()
	tr := startReference(t)
	tr.subject = startRedis(t)
	for _, f := range families {
		t.Run(f.name, func(t *testing.T) { search(t, tr, f, 2) })
	}
}

func TestDifferencesAreFoundAndShrunk(t *testing.T) {
	tr := startReference(t)
	// Swapping two commands that reply alike changes only what later reads see.
	tr.subject = startRedis(t, "--rename-command", "LPUSH", "spare", "--rename-command", "RPUSH", "LPUSH")
	for name, c := range map[string]struct{ templates, last string }{
		"by a reply":      {"LPUSH l a b ; LINDEX l 0", "> LPUSH l a b"},
		"by the keyspace": {"LPUSH l a b", "> LRANGE l 0 -1"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGenerator(family{keys: "k", templates: "! " + c.templates + "\n20: INCR n"}, tr.version)
			g.creators = []node{compile("SET other 1", nil)} // the families' own push to lists too
			steps := g.round(1)
			s := tr.replay(steps)
			if !s.differs {
				t.Fatal("the servers were found alike")
			}
			got := tr.shrink(steps, s).transcript()
			if strings.Count(got, "LPUSH") != 1 || strings.Contains(got, "INCR") || !strings.Contains(got, c.last) {
				t.Errorf("want one LPUSH, no INCR and %q in:\n%s", c.last, got)
			}
		})
	}
}
