package memory

import (
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestConnectionsToTheUpstreamStayWithinTheLimit(t *testing.T) {
	const clients = 1300 // under maxclients
	for _, kind := range []struct{ name, ask, wake string }{
		{"blocking", "BLPOP jobs 0", "RPUSH jobs" + strings.Repeat(" job", clients)},
		{"subscribing", "SUBSCRIBE news", ""},
		{"watching", "WATCH key", ""},
		{"tracking", "CLIENT TRACKING on", ""},
	} {
		t.Run(kind.name, func(t *testing.T) {
			upstream := testenv.StartRedis(t, testenv.Redis)
			p := start(t, 64*megabyte, "--upstream", upstream.URL())
			p.Await("SET small v", "OK")
			conns := make([]*resptest.Client, clients)
			for i := range conns {
				conns[i] = resptest.Dial(t, p.Addr)
			}
			eventually(t, "all are connected", func() bool { return p.info("connected_clients") > clients })
			for _, c := range conns {
				c.Send(kind.ask)
			}
			if kind.wake != "" {
				eventually(t, "all have asked", func() bool { return p.info("blocked_clients") > 100 })
				if reply := p.Do(kind.wake); reply[0] == '-' {
					t.Fatal(reply)
				}
			}
			refused := countRefused(t, conns)
			if t.Logf("%d of %d were refused", refused, clients); refused > clients-100 {
				t.Error("that is too many")
			}
			for _, size := range []int{20_000, megabyte} { // the second borrows a connection
				if _, err := p.Write([]byte(setOf("large", size))); err != nil {
					t.Fatal(err)
				}
				p.Expect("OK")
			}
			if closed := p.info("evicted_clients"); closed > 0 {
				t.Errorf("%d clients were closed", closed)
			}
		})
	}
}

// countRefused reads a reply from each client. Those that got an OOM error must still be connected.
func countRefused(t *testing.T, conns []*resptest.Client) (refused int) {
	for _, c := range conns {
		if reply := c.ReadRaw(); strings.HasPrefix(reply, "-OOM") && strings.Contains(reply, "max_memory") {
			refused++
			c.Send("PING")
			c.Expect("PONG")
		} else if reply[0] == '-' {
			t.Fatalf("got %q", reply)
		}
	}
	return refused
}

func TestConnectionThatDoesNotFitIsToldWhy(t *testing.T) {
	p := start(t, 64*megabyte)
	if p.write(1, 64*megabyte, setsOf(10_000)) == 0 {
		t.Fatal("the store is not full")
	}
	for range p.info("maxclients") - 10 {
		c := resptest.Dial(t, p.Addr)
		c.Send("PING")
		if reply := c.ReadRaw(); reply[0] == '-' {
			if !strings.HasPrefix(reply, "-ERR max number of clients reached") || !strings.Contains(reply, "max_memory") {
				t.Errorf("got %q", reply)
			}
			return
		}
	}
	t.Error("no connection was refused")
}
