package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/e2e/fakes"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/rowcache"
)

var users = policy.Config{Key: "user:<id>", Table: "user", Load: "json"}

// poll is the time between two polls, and between two epochs.
const poll = fakes.MaxLag / pollsPerLag

// A rig is a fleet over a fake database and upstream, on a fake clock.
type rig struct {
	t     *testing.T
	db    *fakes.Server
	cache *fakes.Store

	mu        sync.Mutex
	hash      map[string]string // the shared state
	history   string            // of the upstream's one primary
	missDrops bool
	sidecars  []*sidecar
}

func inBubble(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		test(&rig{t: t, db: fakes.NewServer(), cache: &fakes.Store{}, hash: map[string]string{}, history: "first"})
	})
}

// pass advances the fake clock, and lets all work come to rest.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) equal(what string, got, want any) {
	r.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) locked(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// drops returns the keys that were dropped in the upstream since the last time.
func (r *rig) drops() []string {
	return slices.DeleteFunc(r.cache.TakeCalls(), func(call string) bool { return !strings.HasPrefix(call, "drop") })
}

// A sidecar is a Member and its Upstream.
type sidecar struct {
	*fakes.Store
	member    *Member
	rig       *rig
	cutOff    atomic.Bool
	valid     atomic.Pointer[rowcache.ValidGenerations]
	listeners map[string]syncx.Waker // guarded by the rig's mu
}

// join starts a sidecar, and lets the fleet settle.
func (r *rig) join(configs ...policy.Config) *sidecar { return r.joinAs("secret", configs...) }

func (r *rig) joinAs(secret string, configs ...policy.Config) *sidecar {
	s := &sidecar{Store: r.cache, rig: r, listeners: map[string]syncx.Waker{}}
	r.locked(func() { r.sidecars = append(r.sidecars, s) })
	s.member = Join(Identity{Name: "test", key: []byte(secret)}, s, r.db.Open, fakes.Config())
	r.t.Cleanup(s.leave)
	s.member.Invalidator.Follow(fakes.Policies(r.t, configs...).Policies())
	pass(4 * poll)
	return s
}

func (s *sidecar) leave()                     { s.member.Invalidator.Close() }
func (s *sidecar) leads() bool                { return s.member.Leads() }
func (s *sidecar) fresh() bool                { return s.member.Status().Fresh }
func (s *sidecar) policy() *invalidate.Policy { return s.member.Invalidator.Policies()[0] }
func (s *sidecar) generation() uint64         { return s.valid.Load().Policies[s.policy().ID].Token }

func (s *sidecar) Ready() error                                     { return nil }
func (s *sidecar) Drain()                                           {}
func (s *sidecar) HasTrackers() bool                                { return false }
func (s *sidecar) SetValidGenerations(v *rowcache.ValidGenerations) { s.valid.Store(v) }

func (s *sidecar) Sweep(context.Context, int, func() *rowcache.ValidGenerations) error { return nil }

func (s *sidecar) Listen(notice string, listener syncx.Waker) {
	s.rig.locked(func() { s.listeners[notice] = listener })
}

func (s *sidecar) Notify(notice string) {
	s.rig.locked(func() {
		for _, other := range s.rig.sidecars {
			if listener := other.listeners[notice]; listener != nil {
				listener.Wake()
			}
		}
	})
}

func (s *sidecar) Layout() (layout rowcache.Layout, _ error) {
	s.rig.locked(func() { layout.Histories = []string{s.rig.history} })
	return layout, nil
}

func (s *sidecar) Apply(drops rowcache.Drops) (out rowcache.Outcome) {
	s.rig.locked(func() {
		out.Reached = map[string]bool{s.rig.history: true}
		if s.rig.missDrops {
			out.Reached = map[string]bool{"a primary without a token": true}
		}
	})
	out.Err = s.Drop(context.Background(), drops.Keys)
	return out
}

// Eval runs the fleet's real scripts, on the few commands that they use.
func (s *sidecar) Eval(script, key string, args ...string) (client.Reply, string, error) {
	if s.cutOff.Load() {
		return nil, "", errors.New("connection refused")
	}
	s.rig.mu.Lock()
	defer s.rig.mu.Unlock()
	state := lua.NewState(lua.Options{RegistrySize: 256, CallStackSize: 16})
	defer state.Close()
	state.SetGlobal("KEYS", luaList(state, key))
	state.SetGlobal("ARGV", luaList(state, args...))
	state.SetGlobal("redis", state.SetFuncs(state.NewTable(), map[string]lua.LGFunction{"call": s.rig.call}))
	if err := state.DoString(script); err != nil {
		s.rig.t.Error(err)
		return nil, "", err
	}
	return client.Reply(encode(state.Get(-1))), s.rig.history, nil
}

func (r *rig) call(state *lua.LState) int {
	field, reply := state.Get(3).String(), lua.LValue(lua.LNumber(0))
	value, found := r.hash[field]
	switch name := state.ToString(1); {
	case name == "TIME":
		reply = luaList(state, fmt.Sprint(time.Now().Unix()), fmt.Sprint(time.Now().Nanosecond()/1000))
	case name == "HGET" && found:
		reply = lua.LString(value)
	case name == "HGET":
		reply = lua.LFalse
	case name == "HEXISTS" && found:
		reply = lua.LNumber(1)
	case name == "HSET", name == "HSETNX" && !found:
		for i := 3; i < state.GetTop(); i += 2 {
			r.hash[state.Get(i).String()] = state.Get(i + 1).String()
		}
	case name == "HDEL":
		for i := 3; i <= state.GetTop(); i++ {
			delete(r.hash, state.Get(i).String())
		}
	case name == "HINCRBY":
		n, _ := strconv.Atoi(value)
		r.hash[field], reply = fmt.Sprint(n+1), lua.LNumber(n+1)
	}
	state.Push(reply)
	return 1
}

func luaList(state *lua.LState, items ...string) *lua.LTable {
	list := state.NewTable()
	for _, item := range items {
		list.Append(lua.LString(item))
	}
	return list
}

func encode(value lua.LValue) string {
	switch value := value.(type) {
	case lua.LString:
		return fmt.Sprintf("$%d\r\n%s\r\n", len(value), value)
	case lua.LNumber:
		return fmt.Sprintf(":%d\r\n", int64(value))
	case *lua.LTable:
		text := fmt.Sprintf("*%d\r\n", value.Len())
		value.ForEach(func(_, item lua.LValue) { text += encode(item) })
		return text
	}
	return "$-1\r\n"
}
