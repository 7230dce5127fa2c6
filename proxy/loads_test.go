package proxy_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A fakeReadThrough loads the keys that start with "row". It turns a write to "ignored..." into a DEL, and refuses one to "refused...".
type fakeReadThrough struct {
	immediate bool // or the test finishes each load
	hooks     cache.PolicyHooks
	loads     map[string]*cache.Load
	asked     []string
}

func (f *fakeReadThrough) Inspect(d *store.Decision, db int, spec *command.Spec, args [][]byte, deps []cache.KeyDependency, _ time.Time) {
	*d = f.decide(db, spec, args, deps)
}

func (f *fakeReadThrough) decide(db int, spec *command.Spec, args [][]byte, deps []cache.KeyDependency) store.Decision {
	switch {
	case spec.FirstKey == 0:
	case spec == command.Set && bytes.HasPrefix(args[1], []byte("ignored")):
		return store.Decision{Action: store.Rewrite, Spec: command.Del, Args: [][]byte{[]byte("DEL"), args[1]}}
	case bytes.HasPrefix(args[1], []byte("refused")):
		return store.Decision{Action: store.Refuse, Err: resp.Error("ERR refused")}
	case bytes.HasPrefix(args[1], []byte("row")):
		dep := cache.KeyDependency{DB: db, Key: args[1], Hooks: &f.hooks, Loads: spec == command.Get}
		if spec == command.Del {
			dep.Use = cache.Delete
		}
		return store.Decision{Action: store.Load, Dependencies: append(deps, dep)}
	}
	return store.Decision{}
}

func (f *fakeReadThrough) Load(deps []*cache.KeyDependency) {
	if f.loads == nil {
		f.loads = map[string]*cache.Load{}
	}
	var keys []string
	for _, dep := range deps {
		dep.Load, keys = new(cache.Load), append(keys, string(dep.Key))
		f.loads[string(dep.Key)] = dep.Load
		if f.immediate {
			f.finish(string(dep.Key), nil)
		}
	}
	f.asked = append(f.asked, strings.Join(keys, " "))
}

func (f *fakeReadThrough) finish(key string, err error) {
	f.loads[key].Finish(cache.Value{Type: cache.String, Text: []byte(strings.ToUpper(key))}, err)
}

func (f *fakeReadThrough) expectAsked(t *testing.T, want string) {
	t.Helper()
	if got := strings.Join(f.asked, " | "); got != want {
		t.Fatalf("loaded %q, want %q", got, want)
	}
}

func TestAMissStopsThePipelineAndLoadsThoseBehindIt(t *testing.T) {
	source := new(fakeReadThrough)
	withRig(t, source, func(r *rig) {
		c := r.dial()
		c.do("SET a 1, GET row1, SET a 2, GET row2, PING", "+OK")
		source.expectAsked(t, "row1 row2")
		source.finish("row2", nil)
		c.expect("")
		r.expectBatches("SET a 1")
		source.finish("row1", nil)
		c.expect("$4 ROW1 +OK $4 ROW2 +PONG")
		source.expectAsked(t, "row1 row2")
	})
}

func TestNoKeyIsLoadedAheadOfItsDeletionOrABarrier(t *testing.T) {
	for _, between := range []string{"DEL row2", "RESET"} {
		source := new(fakeReadThrough)
		withRig(t, source, func(r *rig) {
			c := r.dial()
			c.do("GET row1, "+between+", GET row2", "")
			source.expectAsked(t, "row1")
			source.finish("row1", nil)
			c.received()
			source.expectAsked(t, "row1 | row2")
		})
	}
}

func TestAFailedLoadFailsOnlyItsRequest(t *testing.T) {
	source := new(fakeReadThrough)
	withRig(t, source, func(r *rig) {
		c := r.dial()
		c.do("GET row1, SET a 1", "")
		source.finish("row1", resp.Error("ERR no database"))
		c.expect("-ERR no database +OK")

		c.do("MULTI, SET a 2, GET row2, EXEC, GET a", "+OK +QUEUED +QUEUED")
		source.finish("row2", resp.Error("ERR no database"))
		c.expect("-TRYAGAIN Transaction discarded because a key could not be loaded: no database $1 1")
	})
}

func TestALoadThatAsksForItIsTriedAgain(t *testing.T) {
	source := new(fakeReadThrough)
	withRig(t, source, func(r *rig) {
		c := r.dial()
		c.do("GET row1", "")
		source.finish("row1", cache.ErrRetry)
		c.expect("")
		source.finish("row1", nil)
		c.expect("$4 ROW1")
	})
}

func TestTheWaitForALoadCountsInTheSlowlog(t *testing.T) {
	source := new(fakeReadThrough)
	withRig(t, source, func(r *rig) {
		c := r.dial()
		c.do("GET row1, GET a", "")
		advance(3 * time.Second)
		source.finish("row1", nil)
		c.expect("$4 ROW1 $-1")
		if slow := r.Observer().SlowCommands(10); len(slow) != 1 || slow[0].Took != 3*time.Second || slow[0].Args[1] != "row1" {
			t.Errorf("the slowlog has %v", slow)
		}
	})
}

func TestPoliciesSeeEachRepeatedRequest(t *testing.T) {
	withRig(t, new(fakeReadThrough), func(r *rig) {
		r.dial().do("SET ignored GET, SET a GET, SET refused 1, SET b 1", "+OK +OK -ERR refused +OK")
		r.expectBatches("DEL ignored, SET a GET, SET b 1")
	})
}
