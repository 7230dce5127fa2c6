package pipeline_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/fakeredis"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// In a Cluster of two, the key b is on the first shard and the key a on the second.
const first, second = "first:1", "second:1"

// run gives a test two servers, of which the first is the upstream unless they are a Cluster.
func run(t *testing.T, cluster bool, test func(t *testing.T, r *pipeline.Router, one, two *fakeredis.Server)) {
	synctest.Test(t, func(t *testing.T) {
		var network fakeredis.Network
		if cluster {
			network.SetShards(first, second)
		}
		test(t, network.Router(t, "redis://"+first, topology.Hooks{}), network.Server(first), network.Server(second))
	})
}

func opOf(line string) pipeline.Op {
	call := fakeredis.Call(line)
	return pipeline.Op{Spec: call.Spec, Args: call.Args, Slot: topology.CommandSlot(call.Spec, call.Args), Writes: !call.Spec.Is(command.ReadOnly), Parts: 1}
}

// do returns the texts of the replies to one pipeline.
func do(r *pipeline.Router, lines ...string) (replies []string) {
	pl := r.New()
	for _, line := range lines {
		pl.Send(opOf(line))
	}
	for _, o := range pl.Run() {
		replies = append(replies, o.Reply.Text())
	}
	return replies
}

// want compares the beginnings of texts.
func want(t *testing.T, got []string, prefixes ...string) {
	t.Helper()
	if !slices.EqualFunc(got, prefixes, strings.HasPrefix) {
		t.Errorf("got %q, want %q", got, prefixes)
	}
}

func echo(_ *fakeredis.Conn, line string) string { return "+" + line + "\r\n" }

func TestEachShardGetsItsOpsInOneWrite(t *testing.T) {
	run(t, true, func(t *testing.T, r *pipeline.Router, one, two *fakeredis.Server) {
		one.Handle(echo)
		two.Handle(echo)
		trips := &r.Topology.NodeAt(second).Counts.RoundTrips
		before := trips.Load()
		want(t, do(r, "SET a 1", "SET b 2", "GET a", "GET b"), "SET a 1", "SET b 2", "GET a", "GET b")
		want(t, one.Commands(), "SET b", "GET b")
		want(t, two.Commands(), "SET a", "GET a")
		if n := trips.Load() - before; n != 1 {
			t.Errorf("it took %d round trips", n)
		}
	})
}

func TestLostReadIsRetriedAndLostWriteIsNot(t *testing.T) {
	run(t, false, func(t *testing.T, r *pipeline.Router, one, _ *fakeredis.Server) {
		one.Answer(fakeredis.HangUp, "+value\r\n")
		want(t, do(r, "INCR a", "GET b"), "ERR the connection to the upstream was lost, and the command may or may not have run", "value")
		want(t, one.Commands(), "INCR a", "GET b")
		if r.Failures.Load() != 1 {
			t.Errorf("%d failures are counted", r.Failures.Load())
		}
	})
}

func TestLostReadDoesNotRunAfterALaterWrite(t *testing.T) {
	run(t, false, func(t *testing.T, r *pipeline.Router, one, _ *fakeredis.Server) {
		one.Answer(fakeredis.HangUp, "+value\r\n")
		want(t, do(r, "GET a", "INCR a"), "TRYAGAIN the upstream cannot be reached", "ERR the connection")
	})
}

func TestReadBehindARetriedWriteIsMadeAgain(t *testing.T) {
	run(t, false, func(t *testing.T, r *pipeline.Router, one, _ *fakeredis.Server) {
		one.Answer("-LOADING Redis is loading\r\n", "+old\r\n", "+other\r\n", "+OK\r\n", "+new\r\n")
		want(t, do(r, "SET a new", "GET a", "GET b"), "OK", "new", "other")
	})
}

func TestRefusalIsRetriedWithBackoffUntilTheTimeout(t *testing.T) {
	run(t, false, func(t *testing.T, r *pipeline.Router, one, _ *fakeredis.Server) {
		var times []time.Time
		one.Handle(func(*fakeredis.Conn, string) string {
			times = append(times, time.Now())
			return "-LOADING Redis is loading\r\n"
		})
		want(t, do(r, "SET a 1"), "LOADING")
		n := len(times)
		firstGap, lastGap, total := times[1].Sub(times[0]), times[n-1].Sub(times[n-2]), times[n-1].Sub(times[0])
		if firstGap != time.Millisecond || lastGap != client.RedialAfter || total < fakeredis.Timeout || total > fakeredis.Timeout+client.RedialAfter {
			t.Errorf("the gaps grew from %v to %v, over %v", firstGap, lastGap, total)
		}
		began := time.Now()
		if reply := r.Internal().Ask(0, 0, "GET", "a"); !reply.IsError() || time.Since(began) > fakeredis.MaxLag/4 {
			t.Errorf("an internal request got %q after %v", reply, time.Since(began))
		}
	})
}

func TestShortOutageIsWaitedOutAndLongOneFailsAtOnce(t *testing.T) {
	run(t, false, func(t *testing.T, r *pipeline.Router, one, _ *fakeredis.Server) {
		one.SetDown(true)
		synctest.Wait()
		time.AfterFunc(fakeredis.Timeout/2, func() { one.SetDown(false) })
		want(t, do(r, "SET a 1"), "OK")
		want(t, one.Commands(), "SET a 1")

		one.SetDown(true)
		time.Sleep(2 * fakeredis.Timeout)
		began := time.Now()
		want(t, do(r, "SET a 1"), "TRYAGAIN the upstream cannot be reached")
		if waited := time.Since(began); waited > time.Millisecond {
			t.Errorf("it waited for %v", waited)
		}
	})
}

func redirect(kind, to string) string {
	return fmt.Sprintf("-%s %d %s\r\n", kind, topology.Slot([]byte("b")), to)
}

func TestMovedChangesTheMapAndAskDoesNot(t *testing.T) {
	run(t, true, func(t *testing.T, r *pipeline.Router, one, two *fakeredis.Server) {
		one.Answer(redirect("ASK", second), redirect("MOVED", second))
		for range 3 {
			want(t, do(r, "SET b 1"), "OK")
		}
		want(t, one.Commands(), "SET b", "SET b")
		want(t, two.Commands(), "ASKING", "SET b", "SET b", "SET b")
	})
}

func TestRedirectLoopEnds(t *testing.T) {
	run(t, true, func(t *testing.T, r *pipeline.Router, one, two *fakeredis.Server) {
		one.Answer(redirect("MOVED", second))
		two.Answer(redirect("MOVED", first))
		want(t, do(r, "GET b"), "TRYAGAIN the command was not run, because its key is moving")
		if n := len(one.Commands()) + len(two.Commands()); n != 17 {
			t.Errorf("it was sent %d times", n)
		}
	})
}

// block starts a BLPOP. The server gives CLIENT UNBLOCK the refusals first, and then ends the wait with the reply.
func block(r *pipeline.Router, server *fakeredis.Server, reply string, refusals ...string) *pipeline.Pipeline {
	var blocked atomic.Pointer[fakeredis.Conn]
	server.Handle(func(c *fakeredis.Conn, line string) (answer string) {
		switch {
		case strings.HasPrefix(line, "BLPOP"):
			blocked.Store(c)
		case len(refusals) > 0:
			answer, refusals = refusals[0], refusals[1:]
		case strings.Fields(line)[2] == strconv.Itoa(blocked.Load().ID):
			blocked.Load().Send(reply)
			answer = ":1\r\n"
		}
		return answer
	})
	pl, o := r.New(), opOf("BLPOP a 0")
	o.ConnKind = pipeline.Blocking
	pl.Send(o)
	pl.Flush()
	pl.NoteBlocked()
	synctest.Wait()
	return pl
}

func TestUnblockAsksUntilTheServerFindsTheWait(t *testing.T) {
	run(t, false, func(t *testing.T, r *pipeline.Router, one, _ *fakeredis.Server) {
		pl, request := block(r, one, "*-1\r\n", ":0\r\n", ":0\r\n"), client.Words{"CLIENT", "UNBLOCK", "7"}
		if reply := pl.Unblock(request); reply.Int() != 1 || !pl.Run()[0].Reply.IsNull() {
			t.Fatalf("got %q", reply)
		}
		pl.Retire(1)
		if reply := pl.Unblock(request); string(reply) != ":0\r\n" {
			t.Errorf("a client that no longer waits gave %q", reply)
		}
		want(t, one.Commands(), "BLPOP", "CLIENT UNBLOCK", "CLIENT UNBLOCK", "CLIENT UNBLOCK")
	})
}

func TestInterrupt(t *testing.T) {
	for name, c := range map[string]struct {
		reply, refusal, want string
		takes                time.Duration
	}{
		"ends the wait":                {"-UNBLOCKED client unblocked\r\n", ":0\r\n", "ERR stopping", time.Millisecond},
		"keeps what was popped":        {"+popped\r\n", ":0\r\n", "popped", time.Millisecond},
		"closes if it may not unblock": {"", "-NOPERM no\r\n", "ERR stopping", 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, false, func(t *testing.T, r *pipeline.Router, one, _ *fakeredis.Server) {
				pl, began := block(r, one, c.reply, c.refusal), time.Now()
				ended := pl.Interrupt(resp.Error("ERR stopping"))
				if got := pl.Settled()[0].Reply; got.Text() != c.want || ended != got.IsError() || time.Since(began) != c.takes {
					t.Errorf("got %q and %t after %v", got, ended, time.Since(began))
				}
			})
		})
	}
}

func TestPinnedClientIsDisconnectedOnlyIfItLosesState(t *testing.T) {
	for _, stateful := range []bool{false, true} {
		run(t, false, func(t *testing.T, r *pipeline.Router, one, _ *fakeredis.Server) {
			var host fakeredis.Host
			pl, o := r.New(), opOf("SET a 1")
			pl.Client, o.ConnKind, o.Stateful = host.Client(1), pipeline.Own, stateful
			pl.Pin()
			pl.Send(o)
			pl.Run()
			one.SetDown(true)
			synctest.Wait()
			if host.HungUp.Load() != stateful {
				t.Errorf("with state %t, the client's connection ended: %t", stateful, !stateful)
			}
		})
	}
}
