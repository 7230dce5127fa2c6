package policies

import (
	"cmp"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/sync/readthrough"
)

var (
	onlyDatabase = flag.String("database", "", "run only on mysql or mariadb")
	onlyMode     = flag.String("mode", "", "run only on the engine or in a fleet")
)

const patience = 30 * time.Second

// A rig is a schema of its own, with the embedded engine or a fleet of two before it.
type rig struct {
	t        *testing.T
	db       *testenv.Database
	url      string               // of the database, if the sidecars take another way to it
	upstream *testenv.RedisServer // nil on the engine
	sidecars []*apptest.Tiercel
	clients  []*resptest.Client // one for each sidecar
}

// each runs a test on both databases and in both modes, with the given tables and settings.
func each(t *testing.T, tables, settings string, body func(*rig)) {
	t.Helper()
	eachUnstarted(t, func(r *rig) {
		r.db.Exec(tables)
		r.start(settings)
		body(r)
	})
}

// eachUnstarted is each for a test that prepares the database and calls start itself.
func eachUnstarted(t *testing.T, body func(*rig)) {
	t.Helper()
	for _, flavor := range testenv.Databases {
		if *onlyDatabase != "" && *onlyDatabase != string(flavor) {
			continue
		}
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel() // with the other server only: one test's statements could drop another's copies
			for _, mode := range []string{"engine", "fleet"} {
				if *onlyMode == "" || *onlyMode == mode {
					t.Run(mode, func(t *testing.T) { body(newRig(t, flavor, mode == "fleet")) })
				}
			}
		})
	}
}

func newRig(t *testing.T, flavor testenv.Flavor, fleet bool) *rig {
	r := &rig{t: t, db: testenv.SharedDatabase(t, flavor)}
	if fleet {
		r.upstream = testenv.StartRedis(t, testenv.Redis)
	}
	return r
}

// start returns once every sidecar is ready.
func (r *rig) start(settings string) {
	r.t.Helper()
	// A busy machine must not look like a fault, unless a test sets the limits itself.
	for name, value := range map[string]string{"max_lag:": "10m", "fill_window:": "1ms", "mysql:": "{query_timeout: 30s}"} {
		if !strings.Contains(settings, name) {
			settings = fmt.Sprintf("%s %s\n%s", name, value, settings)
		}
	}
	count := 1
	if r.upstream != nil {
		count, settings = 2, fmt.Sprintf("upstream: {url: %q, timeout: 30s}\n%s", r.upstream.URL(), settings)
	}
	for range count {
		s := apptest.Start(r.t, settings, "--mysql", cmp.Or(r.url, r.db.URL()))
		r.await("readiness", func() bool { return s.Ready() == nil })
		r.sidecars, r.clients = append(r.sidecars, s), append(r.clients, resptest.Dial(r.t, s.Addr))
	}
	r.sync()
}

// commit runs SQL, and returns once every sidecar has heard of it.
func (r *rig) commit(statements string, args ...any) {
	r.t.Helper()
	r.db.Exec(statements, args...)
	r.sync()
}

func (r *rig) sync() {
	r.t.Helper()
	for _, c := range r.clients {
		c.Send("CACHE.SYNC 0")
	}
	for _, c := range r.clients {
		c.Expect("OK")
	}
	time.Sleep(2 * time.Millisecond) // for the fill window to pass
}

// do sends one command, quoted as for redis-cli, to the first sidecar. The reply is as resptest shows it.
func (r *rig) do(command string) string {
	r.t.Helper()
	return r.clients[0].Do(command)
}

// want plays lines of "COMMAND => reply" on every sidecar in turn. A reply that ends in "..." need only
// match up to there. One in single quotes is a bulk string, so that JSON needs no escapes.
func (r *rig) want(transcript string) {
	r.t.Helper()
	for i := range r.clients {
		r.wantOn(i, transcript)
	}
}

// wantOn is want on one sidecar, for writes. The engine stands in for each of them.
func (r *rig) wantOn(sidecar int, transcript string) {
	r.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(transcript)) {
		command, want, _ := strings.Cut(line, "=>")
		command, want = strings.TrimSpace(command), strings.TrimSpace(want)
		if len(want) > 1 && want[0] == '\'' && want[len(want)-1] == '\'' {
			want = fmt.Sprintf("%q", want[1:len(want)-1])
		}
		got := r.clients[sidecar%len(r.clients)].Do(command)
		if start, open := strings.CutSuffix(want, "..."); got != want && (!open || !strings.HasPrefix(got, start)) {
			r.t.Errorf("sidecar %d: %.200s:\n got %.1000s\nwant %.1000s", sidecar, command, got, want)
		}
	}
}

// wantError checks that a command fails on every sidecar, with all the parts in its message.
func (r *rig) wantError(command string, parts ...string) {
	r.t.Helper()
	for i, c := range r.clients {
		got := c.Do(command)
		for _, part := range parts {
			if !strings.HasPrefix(got, "-") || !strings.Contains(got, part) {
				r.t.Errorf("sidecar %d: %.200s: got %.1000s, want an error with %q", i, command, got, part)
			}
		}
	}
}

// wantCached is want for reads that must load nothing.
func (r *rig) wantCached(transcript string) {
	r.t.Helper()
	if n := r.loadsOf(func() { r.want(transcript) }); n != 0 {
		r.t.Errorf("%d keys were loaded, want none, for:\n%.1000s", n, transcript)
	}
}

// wantKept is want for reads that must be cached from then on. A row that is loaded
// just after its change may not be stored, so they are repeated until nothing is loaded.
func (r *rig) wantKept(transcript string) {
	r.t.Helper()
	r.await("copies of "+transcript, func() bool { return r.loadsOf(func() { r.want(transcript) }) == 0 || r.t.Failed() })
}

// total adds up one figure over all sidecars and policies.
func (r *rig) total(figure func(readthrough.PolicyStats) int64) (sum int64) {
	for _, s := range r.sidecars {
		for _, p := range s.ReadThrough.Stats().Policies {
			sum += figure(p)
		}
	}
	return sum
}

// loadsOf counts the keys that are loaded during an action.
func (r *rig) loadsOf(action func()) int64 {
	r.t.Helper()
	loads := func(p readthrough.PolicyStats) int64 { return p.Loads }
	before := r.total(loads)
	action()
	return r.total(loads) - before
}

// queriesOf counts the queries for keys, lookups included, that are sent during an action.
func (r *rig) queriesOf(action func()) (n int64) {
	r.t.Helper()
	for _, s := range r.sidecars {
		n -= s.ReadThrough.Stats().Queries
	}
	action()
	for _, s := range r.sidecars {
		n += s.ReadThrough.Stats().Queries
	}
	return n
}

func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	for end := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(end) {
			r.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func TestTableRows(t *testing.T) {
	each(t, "CREATE TABLE shop (id INT PRIMARY KEY, name VARCHAR(40)); INSERT INTO shop VALUES (1, 'tea'), (2, 'rice')", `
policies:
  - {key: "shop:<id>", table: shop, load: json}
  - {key: "aside:<id>", table: shop}
`, func(r *rig) {
		if n := r.queriesOf(func() { r.do("MGET shop:1 shop:2") }); n != 1 {
			r.t.Errorf("two keys took %d queries, want 1", n)
		}
		r.wantKept(`
			GET shop:1 => '{"id":1,"name":"tea"}'
			GET shop:2 => '{"id":2,"name":"rice"}'`)
		r.wantError("SET shop:1 x", "shop:<id>")
		r.wantOn(1, "SET aside:1 tea => OK")
		r.want(`GET aside:1 => "tea"`)

		r.commit("UPDATE shop SET name = ? WHERE id = 1", "salt")
		r.wantCached(`GET shop:2 => '{"id":2,"name":"rice"}'`)
		r.want(`
			GET shop:1 => '{"id":1,"name":"salt"}'
			GET aside:1 => nil`)
	})
}
