package client

import (
	"errors"
	"testing"
	"time"
)

func TestAnotherServerEndsTheOlderConnections(t *testing.T) {
	before := Identity{Primary: true, RunID: "a", ReplID: "1"}
	for _, c := range []struct {
		name string
		now  Identity
		want error // of a connection with state
	}{
		{"restarted", Identity{Primary: true, RunID: "b", ReplID: "2"}, errReplaced},
		{"demoted", Identity{RunID: "a", ReplID: "2"}, ErrDemoted},
		{"new replication ID", Identity{Primary: true, RunID: "a", ReplID: "2"}, nil},
	} {
		n := testNode()
		shared, _, _ := testConn(t, n, Stateless)
		stateful, _, _ := testConn(t, n, Stateful)
		newest, _, _ := testConn(t, n, Stateless)
		n.ObserveServer(shared, before)
		if n.ObserveServer(stateful, before); !shared.IsOpen() || len(n.opts.ServerChanged) > 0 {
			t.Fatal("the same server was taken for another")
		}
		n.ObserveServer(newest, c.now)
		if shared.IsOpen() || !newest.IsOpen() || len(n.opts.ServerChanged) == 0 {
			t.Errorf("%s: the wrong connections are open, or the owner was not told", c.name)
		}
		if ended := stateful.Ctx.Err() != nil; ended != (c.want != nil) || ended && !errors.Is(stateful.Cause(), c.want) {
			t.Errorf("%s: got %v, want %v", c.name, stateful.Cause(), c.want)
		}
	}
}

func TestRepliesFromADemotedPrimaryAreMarked(t *testing.T) {
	cn, w, r := testConn(t, testNode(), Stateless)
	batch := send(cn, Words{"INCR", "a"}, Words{"INCR", "a"})
	w.take()
	feed(t, r, ":1\r\n", 64)
	cn.Node.Demoted.Store(true)
	if feed(t, r, ":2\r\n", 64); batch.Received() != 2 || batch.BeforeFailover != 1 {
		t.Errorf("%d of %d replies count", batch.BeforeFailover, batch.Received())
	}
}

func TestPoolKeepsNoConnectionThatIsBeingUnblocked(t *testing.T) {
	n := testNode()
	clean, _, _ := testConn(t, n, Stateful)
	named, _, _ := testConn(t, n, Stateful)
	named.Unblocking.Add(1)
	n.Release(clean)
	n.Release(named)
	if len(n.idle) != 1 || named.Ctx.Err() == nil || n.Borrow(nil, Mode{}, Stateful) != clean {
		t.Error("the pool kept the wrong connection")
	}
}

func TestHealthKeepsTheStartOfAnOutage(t *testing.T) {
	var h Health
	first, second := errors.New("first"), errors.New("second")
	if h.Failing() || h.Recover() || !h.Fail(first) || h.Fail(first) || h.CauseAfter(time.Hour) != nil {
		t.Fatal("a new outage is reported wrongly")
	}
	h.current.Load().since = time.Now().Add(-time.Hour)
	if !h.Fail(second) || !errors.Is(h.CauseAfter(time.Hour), second) {
		t.Error("a new cause restarted the outage")
	}
	if !h.Recover() || h.Cause() != nil {
		t.Error("the outage did not end")
	}
}
