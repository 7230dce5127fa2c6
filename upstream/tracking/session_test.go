package tracking_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tiercel-cache/tiercel/e2e/fakeredis"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/nearcache"
	"github.com/tiercel-cache/tiercel/upstream/topology"
	"github.com/tiercel-cache/tiercel/upstream/tracking"
)

type rig struct {
	t        *testing.T
	server   *fakeredis.Server
	session  *tracking.Session
	client   *store.Client
	host     fakeredis.Host
	target   *store.Client // has the ID 2
	upstream *fakeredis.Conn
}

func run(t *testing.T, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		var network fakeredis.Network
		r := &rig{t: t, server: network.Server("a:1"), target: new(fakeredis.Host).Client(2)}
		r.server.Handle(func(c *fakeredis.Conn, line string) string {
			r.upstream = c
			if strings.HasSuffix(line, "OPTIN OPTOUT") {
				return "-ERR not both\r\n"
			}
			return "+OK\r\n"
		})
		pipe := network.Router(t, "redis://a:1", topology.Hooks{}).New()
		r.client = r.host.Client(1)
		pipe.Client = r.client
		r.session = &tracking.Session{Pipe: pipe, Registry: &tracking.Registry{
			L1:       nearcache.New(nil, pipe.Router.Topology),
			IsOwnKey: func(key []byte) bool { return string(key) == "own" },
			Client:   func(id int64) *store.Client { return map[int64]*store.Client{2: r.target}[id] },
		}}
		test(r)
	})
}

func (r *rig) do(line, want string) {
	r.t.Helper()
	var out resp.Writer
	if err := r.session.Run(fakeredis.Call(line), &out); err != nil {
		out.Error(err)
	}
	if !strings.HasPrefix(string(out.Buf), want) {
		r.t.Fatalf("%s: got %q, want %q", line, out.Buf, want)
	}
}

func (r *rig) wantPushes(c *store.Client, want string) {
	r.t.Helper()
	if got := fakeredis.Pushes(c); got != want {
		r.t.Errorf("got %q, want %q", got, want)
	}
}

func TestInvalidationWaitsForTheReplyThatItInvalidates(t *testing.T) {
	run(t, func(r *rig) {
		r.do("CLIENT TRACKING ON", "+OK")
		read := fakeredis.Call("GET k")
		r.session.Prepare(read, false)
		r.upstream.Send(fakeredis.Invalidation("k", "own"))
		r.upstream.Send(fakeredis.Invalidation("l"))
		r.wantPushes(r.client, "")
		if !r.session.IsHolding() {
			r.t.Error("more calls may join those in flight")
		}
		r.session.Finished(read)
		r.wantPushes(r.client, fakeredis.Invalidation("k")+fakeredis.Invalidation("l"))
	})
}

func TestRefusedOptionsLeaveTrackingAsItWas(t *testing.T) {
	run(t, func(r *rig) {
		r.do("CLIENT TRACKING ON OPTIN OPTOUT", "-ERR not both")
		r.do("CLIENT TRACKING ON REDIRECT 3", "-ERR The client ID")
		r.do("CLIENT GETREDIR", ":-1")
		r.do("CLIENT TRACKING ON OPTIN", "+OK")
		r.do("CLIENT TRACKING ON OPTIN OPTOUT", "-ERR not both")
		r.do("CLIENT CACHING YES", "+OK")
		if got := r.session.Caching(); got != "yes" || !r.session.Registry.HasTrackers() {
			r.t.Errorf("the next command would follow CLIENT CACHING %q", got)
		}
		r.do("CLIENT TRACKING OFF", "+OK")
		synctest.Wait()
		if r.session.Registry.HasTrackers() || r.client.Tracking.Load() || r.host.HungUp.Load() {
			r.t.Error("tracking did not end in good order")
		}
	})
}

func TestBroadcastGoesByPrefixToTheRedirectTarget(t *testing.T) {
	run(t, func(r *rig) {
		r.do("CLIENT TRACKING ON BCAST PREFIX redirect REDIRECT 2", "+OK")
		want := fmt.Sprint("CLIENT TRACKING ON BCAST PREFIX redirect REDIRECT ", r.upstream.ID+1)
		if got := r.server.Commands(); !slices.Equal(got, []string{want}) {
			r.t.Errorf("the upstream got %q, want %q", got, want)
		}
		r.session.Registry.Broadcast([]cache.Key{{Name: "redirect:1"}, {Name: "other"}})
		r.session.Registry.FlushPrefix("other")
		r.session.Registry.FlushPrefix("re")
		r.wantPushes(r.target, fakeredis.Invalidation("redirect:1")+">2\r\n$10\r\ninvalidate\r\n_\r\n")
		r.wantPushes(r.client, "")
	})
}

func TestClientIsDisconnectedWhenItMayMissAnInvalidation(t *testing.T) {
	run(t, func(r *rig) {
		r.do("CLIENT TRACKING ON", "+OK")
		r.server.SetDown(true)
		synctest.Wait()
		if !r.host.HungUp.Load() {
			r.t.Error("the client is still there")
		}
	})
}
