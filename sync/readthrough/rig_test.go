package readthrough

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/fakes"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
)

var users = policy.Config{Key: "user:<id>", Table: "user", Load: "json"}

const (
	null   = "(nil)"
	moment = time.Millisecond
)

// A rig is a Coordinator over a fake database and store, on a fake clock. It plays the proxy's part.
type rig struct {
	*Coordinator
	t     *testing.T
	db    *fakes.Server
	cache *fakes.Store
	cfg   invalidate.Config
}

// inBubble runs a test with a rig that has the rows 1 to 20 of user, and is yet to start.
func inBubble(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, db: fakes.NewServer(), cache: &fakes.Store{}, cfg: fakes.Config()}
		for id := 1; id <= 20; id++ {
			r.db.SetUnlogged("user", fmt.Sprint(id), "old")
		}
		test(r)
	})
}

func (r *rig) start(configs ...policy.Config) {
	r.cfg.Database, r.cfg.Store, r.cfg.Trackers = cmp.Or(r.cfg.Database, r.db.Open()), r.cache, r.cache
	inv := invalidate.New(r.cfg)
	r.t.Cleanup(inv.Close)
	r.Coordinator = New(inv, r.cache)
	r.t.Cleanup(r.Close)
	r.check(r.Start(r.t.Context(), fakes.Policies(r.t, configs...)))
	r.pass(moment)
	r.cache.TakeCalls()
}

// pass advances the fake clock, and lets all work come to rest.
func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) equal(what string, got, want any) {
	r.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) contains(what string, got any, part string) {
	r.t.Helper()
	if !strings.Contains(fmt.Sprint(got), part) {
		r.t.Errorf("%s: got %v, want it to have %q", what, got, part)
	}
}

func (r *rig) inspect(line string) (d store.Decision) {
	args := bytes.Fields([]byte(line))
	r.Inspect(&d, 0, command.Lookup(args[0]), args, nil, time.Now())
	return d
}

// A reading is an MGET under way.
type reading []cache.KeyDependency

// begin starts a read, and returns a moment later, when it is done or waits.
func (r *rig) begin(keys string) reading {
	r.t.Helper()
	d := r.inspect("MGET " + keys)
	r.check(d.Err)
	var missing []*cache.KeyDependency
	for i := range d.Dependencies {
		dep := &d.Dependencies[i]
		if value, held := r.cache.Get(string(dep.Key)); held && !dep.BypassCache {
			dep.Load = finished(value, nil)
		} else {
			missing = append(missing, dep)
		}
	}
	r.Load(missing)
	r.pass(moment)
	return d.Dependencies
}

// String gives the replies so far.
func (deps reading) String() string {
	synctest.Wait()
	var replies []string
	for i := range deps {
		switch load := deps[i].Load; {
		case !load.Done():
			replies = append(replies, "(waiting)")
		case load.Err != nil:
			replies = append(replies, load.Err.Error())
		case load.Value.Type == cache.Nil:
			replies = append(replies, null)
		default:
			replies = append(replies, string(load.Value.Text))
		}
	}
	return strings.Join(replies, " ")
}

func (r *rig) holds(key string) bool {
	_, held := r.cache.Get(key)
	return held
}

func (r *rig) policyStats() PolicyStats { return r.Stats().Policies[0] }
