package proxy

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
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A crampedOrigin has memory for a key only when it is asked for alone, and never for "huge".
type crampedOrigin struct {
	rules cache.PolicyHooks
	mu    sync.Mutex
	loads []weak.Pointer[cache.Load]
}

func (o *crampedOrigin) Inspect(db int, call *store.Call, _ time.Time) error {
	for _, key := range call.Spec.AppendKeys(nil, call.Args) {
		call.Dependencies = append(call.Dependencies, cache.KeyDependency{DB: db, Key: call.Args[key.Index], Hooks: &o.rules, Loads: true})
	}
	return nil
}

func (o *crampedOrigin) Load(needs []*cache.KeyDependency) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, need := range needs {
		need.Load = new(cache.Load)
		o.loads = append(o.loads, weak.Make(need.Load))
		if len(needs) > 1 || string(need.Key) == "huge" {
			need.Load.Finish(cache.Value{}, memory.ErrFull)
		} else {
			need.Load.Finish(cache.Value{Type: cache.String, Text: []byte("row")}, nil)
		}
	}
}

func TestLoadsThatDoNotFitTogether(t *testing.T) {
	store, origin := engine.New(engine.Options{}), new(crampedOrigin)
	t.Cleanup(store.Close)
	s := New(Options{Store: store, Origin: origin, Log: slog.New(slog.DiscardHandler)})
	t.Cleanup(s.Close)
	listener, err := Listen(t.Context(), "tcp", "127.0.0.1:0")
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
	origin.mu.Lock()
	defer origin.mu.Unlock()
	for i, load := range origin.loads {
		if load.Value() != nil {
			t.Errorf("an idle connection keeps load %d alive", i)
		}
	}
}
