package proxy_test

import (
	"log/slog"
	"runtime"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/proxy"
	"github.com/tiercel-cache/tiercel/proxy/commands"
	"github.com/tiercel-cache/tiercel/proxy/wire"
)

// A tightReadThrough has memory for a key only when it is asked for alone, and never for "huge".
type tightReadThrough struct {
	hooks cache.PolicyHooks
	mu    sync.Mutex
	loads []weak.Pointer[cache.Load]
}

func (o *tightReadThrough) Inspect(d *store.Decision, db int, spec *command.Spec, args [][]byte, deps []cache.KeyDependency, _ time.Time) {
	*d = o.decide(db, spec, args, deps)
}

func (o *tightReadThrough) decide(db int, spec *command.Spec, args [][]byte, deps []cache.KeyDependency) store.Decision {
	for _, key := range spec.AppendKeys(nil, args) {
		deps = append(deps, cache.KeyDependency{DB: db, Key: args[key.Index], Hooks: &o.hooks, Loads: true})
	}
	return store.Decision{Action: store.Load, Dependencies: deps}
}

func (o *tightReadThrough) Load(deps []*cache.KeyDependency) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, dep := range deps {
		dep.Load = new(cache.Load)
		o.loads = append(o.loads, weak.Make(dep.Load))
		if len(deps) > 1 || string(dep.Key) == "huge" {
			dep.Load.Finish(cache.Value{}, memory.ErrFull)
		} else {
			dep.Load.Finish(cache.Value{Type: cache.String, Text: []byte("row")}, nil)
		}
	}
}

func TestLoadsThatDoNotFitTogether(t *testing.T) {
	store, source := engine.New(engine.Options{}), new(tightReadThrough)
	t.Cleanup(store.Close)
	s := proxy.New(proxy.Options{Store: store, ReadThrough: source, Log: slog.New(slog.DiscardHandler)})
	commands.Register(s)
	t.Cleanup(s.Close)
	listener, err := wire.Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s.Serve(listener, nil)
	c := resptest.Dial(t, listener.Addr().String())
	c.Send("GET a", "GET huge", "GET b", "MGET a b")
	for _, reply := range []string{`"row"`, "-OOM...", `"row"`, "-OOM..."} {
		c.Expect(reply)
	}
	c.Play("PING => PONG")

	runtime.GC()
	source.mu.Lock()
	defer source.mu.Unlock()
	for i, load := range source.loads {
		if load.Value() != nil {
			t.Errorf("an idle connection keeps load %d alive", i)
		}
	}
}
