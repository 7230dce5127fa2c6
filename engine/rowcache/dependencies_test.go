package rowcache

import (
	"errors"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/store"
)

func readOf(name string, hooks *cache.PolicyHooks) *store.Call {
	return &store.Call{Dependencies: []cache.KeyDependency{{Key: []byte(name), Policy: 1, Hooks: hooks, Loads: hooks.Written == nil}}}
}

// run gives work the keys as a command's handler finds them.
func (r *rig) run(call *store.Call, work func()) error {
	defer r.tx.DiscardOverlay()
	if err := r.Before(&r.tx, call); err != nil {
		return err
	}
	work()
	r.After(&r.tx, call)
	return nil
}

func (r *rig) read(call *store.Call) (got string) {
	must(r.t, r.run(call, func() { got = r.get(string(call.Dependencies[0].Key)) }))
	return got
}

func TestReadOfALoadThatWasNotStored(t *testing.T) {
	r, call := newRig(t), readOf("k", new(cache.PolicyHooks))
	load := new(cache.Load)
	call.Dependencies[0].Load = load
	if !r.LacksAny(call.Dependencies) {
		t.Fatal("the read does not wait for its load")
	}
	load.Finish(text("loaded"), nil)
	if r.LacksAny(call.Dependencies) || r.read(call) != "loaded" || r.get("k") != "nil" {
		t.Error("the load did not answer this read alone")
	}
	r.load(keyOf("k"), text("stored"))
	if got := r.read(call); got != "stored" {
		t.Errorf("got %s in place of the stored copy", got)
	}
}

func TestReadOfADisplacedCopy(t *testing.T) {
	r, call := newRig(t), readOf("k", new(cache.PolicyHooks))
	r.set("k", "mine")
	if !r.LacksAny(call.Dependencies) {
		t.Fatal("a foreign value passed for a copy")
	}
	r.load(keyOf("k"), text("row"))
	if r.LacksAny(call.Dependencies) || r.read(call) != "row" || r.get("k") != "mine" {
		t.Error("the copy did not shadow the value for this read alone")
	}
}

func TestStaleWindow(t *testing.T) {
	r, hooks := newRig(t), &cache.PolicyHooks{StaleWindow: time.Minute}
	deps := readOf("k", hooks).Dependencies
	r.load(keyOf("k"), text("row"))
	r.advance(time.Hour - time.Second)
	if !r.LacksAny(deps) {
		t.Error("a stale copy was used with nobody to refresh it")
	}
	refreshes := 0
	hooks.OnStaleRead = func([]byte) { refreshes++ }
	lacked := r.LacksAny(deps)
	r.lease(cache.Key{Name: "k", Policy: 1, Margin: time.Minute})
	if lacked || r.LacksAny(deps) || refreshes != 1 {
		t.Errorf("the copy was not used, or refreshed %d times", refreshes)
	}
}

func TestNestedReadCannotLoad(t *testing.T) {
	r := newRig(t)
	r.tx.Nested = true
	if err := r.run(readOf("k", new(cache.PolicyHooks)), func() {}); !errors.Is(err, errNotLoaded) {
		t.Errorf("got %v", err)
	}
}

func TestCacheAside(t *testing.T) {
	r, options := newRig(t), cache.WriteOptions{TTL: time.Hour, TTLCap: time.Second}
	hooks := &cache.PolicyHooks{Unfilled: errors.New("unfilled"), Written: func([]byte, time.Duration, bool) cache.WriteOptions { return options }}
	write := func(amends bool) error {
		call := readOf("k", hooks)
		call.Dependencies[0].Use, call.Dependencies[0].Amends = cache.Write, amends
		return r.run(call, func() { r.set("k", "written") })
	}
	r.set("k", "from before the policy")
	if got := r.read(readOf("k", hooks)); got != "nil" || hooks.Misses.Load() != 1 {
		t.Errorf("got %s, and %d misses", got, hooks.Misses.Load())
	}
	if err := write(true); !errors.Is(err, hooks.Unfilled) {
		t.Errorf("amending a missing key gave %v", err)
	}
	must(t, write(false))
	options.TTLCap = 0
	must(t, write(true))
	if got := r.peek(keyOf("k")); !got.TTLCapped || got.Value.TTL >= time.Second {
		t.Errorf("a later write lifted the cap: %+v", got)
	}
	r.advance(time.Second)
	must(t, write(false))
	if got := r.peek(keyOf("k")); got.TTLCapped || got.Value.TTL != time.Hour {
		t.Errorf("the cap outlived its value: %+v", got)
	}
}
