package proxy_test

import (
	"log/slog"
	"net"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/fakes"
	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/proxy"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
	"github.com/tiercel-cache/tiercel/sync/readthrough"
)

// A lockLog notes who takes the engine's lock. It stands in for the engine's clock, which is read
// right after each acquisition, so the engine needs no counter.
type lockLog struct {
	mu     sync.Mutex
	takers []string
}

func (l *lockLog) now() time.Time {
	var callers [64]uintptr
	var inEngine []string // innermost first
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.Contains(frame.Function, "tiercel/engine") {
			inEngine = append(inEngine, frame.Function[strings.LastIndex(frame.Function, ".")+1:])
		}
	}
	// A batch also reads the clock between its commands, with the lock held.
	if len(inEngine) > 2 && inEngine[1] == "Tick" && inEngine[2] != "runBatch" {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.takers = append(l.takers, inEngine[len(inEngine)-1])
	}
	return time.Now()
}

func (l *lockLog) take() string {
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	takers := strings.Join(l.takers, " ")
	l.takers = nil
	return takers
}

func TestMissTakesTheEnginesLockThreeTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locks, db := new(lockLog), fakes.NewServer()
		embedded := engine.New(engine.Options{Clock: locks.now})
		defer embedded.Close()
		cfg := fakes.Config()
		cfg.Database, cfg.Store, cfg.Trackers = db.Open(), embedded.Rows(), embedded.Trackers()
		invalidator := invalidate.New(cfg)
		defer invalidator.Close()
		coordinator := readthrough.New(invalidator, embedded.Rows())
		defer coordinator.Close()
		if err := coordinator.Start(t.Context(), fakes.Policies(t, policy.Config{Key: "user:<id>", Table: "user", Load: "json"})); err != nil {
			t.Fatal(err)
		}
		r := &rig{t: t, accepted: make(chan net.Conn)}
		r.Server = proxy.New(proxy.Options{Store: embedded, ReadThrough: coordinator, Log: slog.New(slog.DiscardHandler)})
		r.Serve(&pipeListener{accepted: r.accepted}, nil)
		defer r.Close()
		for _, id := range []string{"1", "2", "3", "4", "5"} {
			db.SetUnlogged("user", id, "row"+id)
		}
		c := r.dial()
		time.Sleep(time.Millisecond)

		for _, step := range []struct{ requests, replies, locks string }{
			{"GET user:1", "$4 row1", "Do Fill Do"},
			{"GET user:1", "$4 row1", "Do"},
			{"GET user:9", "$-1", "Do Fill Do"},
			{"GET user:2, GET user:1, GET user:3", "$4 row2 $4 row1 $4 row3", "Do Fill Do"},
			{"MGET user:4 user:5", "*2 $4 row4 $4 row5", "Do Fill Do"},
		} {
			locks.take()
			release := db.HoldLoads()
			c.send(step.requests)
			release()
			if got := locks.take(); got != step.locks {
				t.Errorf("%q: the lock was taken by %q, want %q", step.requests, got, step.locks)
			}
			c.expect(step.replies)
		}
	})
}
