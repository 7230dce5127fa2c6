package nearcache_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/fakeredis"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/l1"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/upstream/nearcache"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// A rig is a cache of the keys under user:, before one server.
type rig struct {
	t         *testing.T
	server    *fakeredis.Server
	router    *pipeline.Router
	cache     *nearcache.Cache
	heartbeat *fakeredis.Conn
	pttl      string
}

type testClient struct {
	l1   nearcache.Session
	pipe *pipeline.Pipeline
}

func run(t *testing.T, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		var network fakeredis.Network
		r := &rig{t: t, server: network.Server("a:1"), pttl: "-1"}
		r.server.Handle(func(c *fakeredis.Conn, line string) string {
			if strings.HasPrefix(line, "CLIENT TRACKING") {
				r.heartbeat = c
			} else if strings.HasPrefix(line, "PTTL") {
				return ":" + r.pttl + "\r\n"
			}
			return "+value\r\n"
		})
		replies, err := l1.NewRemote(1 << 20)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(replies.Close)
		set, err := policy.Compile([]policy.Config{{Key: "user:*"}})
		if err != nil {
			t.Fatal(err)
		}
		m := topology.NewMonitor(network.Options(t, "redis://a:1"))
		r.router, r.cache = &pipeline.Router{Topology: m, Connections: 1}, nearcache.New(replies, m)
		r.cache.SetPolicies(set)
		m.Start(topology.Hooks{OnInvalidate: r.cache.Invalidate, OnInvalidateAll: r.cache.InvalidateAll, OnPrimariesChanged: func() {}})
		t.Cleanup(m.Close)
		synctest.Wait()
		r.server.Commands()
		test(r)
	})
}

func (r *rig) client() *testClient {
	pipe := r.router.New()
	return &testClient{r.cache.Session(pipe), pipe}
}

// start dispatches a command that L1 has not answered.
func (c *testClient) start(line string) *store.Call {
	call, o := fakeredis.Call(line), c.pipe.Add()
	o.Spec, o.Args, o.Writes = call.Spec, call.Args, !call.Spec.Is(command.ReadOnly)
	if o.Writes || c.l1.ShareOrFill(call, o) {
		c.pipe.Dispatch(o)
	}
	c.l1.Started(call, o)
	return call
}

func (c *testClient) finish(call *store.Call) string {
	ops := c.pipe.Run()
	defer c.pipe.Retire(1)
	c.l1.Finished(call, ops[:1])
	return ops[0].Reply.Text()
}

func (r *rig) fill(line string) {
	r.t.Helper()
	c := r.client()
	c.finish(c.start(line))
	r.wantHit(r.client(), line, true)
}

func (r *rig) wantHit(c *testClient, line string, want bool) {
	r.t.Helper()
	synctest.Wait()
	if got := c.l1.Peek(fakeredis.Call(line)); (got != nil) != want {
		r.t.Errorf("%s: L1 has %q", line, got)
	}
}

func TestReplyEndsWithAnInvalidationItsTTLOrTheHeartbeats(t *testing.T) {
	for name, end := range map[string]func(r *rig){
		"invalidation": func(r *rig) { r.heartbeat.Send(fakeredis.Invalidation("user:1")) },
		"flush":        func(r *rig) { r.heartbeat.Send(">2\r\n+invalidate\r\n_\r\n") },
		"TTL":          func(*rig) { time.Sleep(5 * time.Second) },
		"silence":      func(r *rig) { r.server.Freeze(); time.Sleep(fakeredis.MaxLag) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				r.pttl = "5000"
				r.fill("GET user:1")
				end(r)
				r.wantHit(r.client(), "GET user:1", false)
			})
		})
	}
}

func TestHitNeverPassesTheClientsOwnWrite(t *testing.T) {
	run(t, func(r *rig) {
		r.fill("GET user:1")
		writer := r.client()
		write := writer.start("SET user:1 new")
		r.wantHit(writer, "GET user:1", false)
		r.wantHit(r.client(), "GET user:1", true)
		writer.finish(write) // before the upstream's own invalidation
		r.wantHit(r.client(), "GET user:1", false)
	})
}

func TestReadThatAnInvalidationOvertakesIsNotKept(t *testing.T) {
	run(t, func(r *rig) {
		c := r.client()
		read := c.start("GET user:1")
		r.cache.Invalidate([]byte("user:1"))
		if got := c.finish(read); got != "value" {
			r.t.Errorf("got %q", got)
		}
		r.wantHit(r.client(), "GET user:1", false)
	})
}

func TestClientsShareAReadInFlight(t *testing.T) {
	run(t, func(r *rig) {
		one, two := r.client(), r.client()
		first, second := one.start("GET user:1"), two.start("GET user:1")
		if !two.l1.WouldOvertake(fakeredis.Call("DEL user:1")) || one.l1.WouldOvertake(fakeredis.Call("DEL user:1")) {
			r.t.Error("only the client that waits for another's read must hold its write back")
		}
		if got := one.finish(first) + two.finish(second); got != "valuevalue" || !slices.Equal(r.server.Commands(), []string{"PTTL user:1", "GET user:1"}) {
			r.t.Errorf("got %q, or the key was read twice", got)
		}
	})
}

func TestHitsInARowKeepTheirArgumentsApart(t *testing.T) {
	run(t, func(r *rig) {
		r.fill("LINDEX user:1 0")
		r.fill("LINDEX user:2 1")
		calls := []store.Call{*fakeredis.Call("LINDEX user:1 0"), *fakeredis.Call("LINDEX user:2 1"), *fakeredis.Call("LINDEX user:1 1")}
		var out resp.Writer
		if done := r.client().l1.AnswerHits(calls, &out, 1<<10); done != 2 || string(out.Buf) != "+value\r\n+value\r\n" {
			r.t.Errorf("%d calls got %q", done, out.Buf)
		}
	})
}
