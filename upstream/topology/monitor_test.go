package topology_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/fakeredis"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

func primaries(m *topology.Monitor) (addrs []string) {
	for _, sh := range m.Map().Shards {
		addrs = append(addrs, sh.Primary.Addr)
	}
	return addrs
}

func TestFailoverInAClusterDemotesTheOldPrimary(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network fakeredis.Network
		var changes atomic.Int32
		network.SetShards("a:1", "b:1")
		m := network.Router(t, "redis://a:1", topology.Hooks{OnPrimariesChanged: func() { changes.Add(1) }}).Topology
		old := m.NodeAt("b:1")
		if err := m.Ready(); err != nil || !slices.Equal(primaries(m), []string{"a:1", "b:1"}) {
			t.Fatalf("got %v and %v", primaries(m), err)
		}
		network.SetShards("a:1", "c:1")
		network.Server("b:1").SetDown(true)
		time.Sleep(fakeredis.Timeout)
		if m.Ready() != nil || !slices.Equal(primaries(m), []string{"a:1", "c:1"}) || !old.Demoted.Load() || changes.Load() != 2 {
			t.Errorf("got %v and %v after %d changes", primaries(m), m.Ready(), changes.Load())
		}
		time.Sleep(time.Minute)
		if old.Ctx.Err() == nil {
			t.Error("a node that is no longer listed is still monitored")
		}
	})
}

func TestTheSentinelWithTheLatestFailoverIsBelieved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network fakeredis.Network
		for addr, says := range map[string][2]string{"s1:1": {"old", "1"}, "s2:1": {"new", "2"}} {
			network.Server(addr).Handle(func(_ *fakeredis.Conn, line string) string {
				switch line {
				case "SENTINEL get-master-addr-by-name shop":
					return "*2\r\n+" + says[0] + "\r\n+1\r\n"
				case "SENTINEL master shop":
					return "*2\r\n+config-epoch\r\n+" + says[1] + "\r\n"
				}
				return "" // SUBSCRIBE
			})
		}
		network.Server("s3:1").Freeze()
		m := network.Router(t, "redis+sentinel://s1:1,s2:1,s3:1/shop", topology.Hooks{}).Topology
		began := time.Now()
		m.AwaitReady(t.Context())
		if !slices.Equal(primaries(m), []string{"new:1"}) || time.Since(began) > fakeredis.Timeout/2 {
			t.Errorf("got %v after %v", primaries(m), time.Since(began))
		}
	})
}

func TestWatermarkFollowsTheHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network fakeredis.Network
		server, changed := network.Server("a:1"), make(chan string, 1)
		server.Handle(func(*fakeredis.Conn, string) string { return "+OK\r\n" + fakeredis.Invalidation("user:1") })
		m := network.Router(t, "redis://a:1", topology.Hooks{OnInvalidate: func(key []byte) { changed <- string(key) }}).Topology
		m.Subscribe([]string{"user:1", "cart:", "user:"}, func() {
			if m.ValidUntil() != 0 {
				t.Error("the new prefixes are vouched for before they are tracked")
			}
		})
		if key, got := <-changed, server.Commands(); key != "user:1" || !slices.Equal(got, []string{"CLIENT TRACKING ON BCAST PREFIX cart: PREFIX user:"}) {
			t.Fatalf("got %q after %q", key, got)
		}
		time.Sleep(time.Minute)
		if left := time.Duration(m.ValidUntil()-m.Now()) * time.Millisecond; left < fakeredis.MaxLag/2 || left > fakeredis.MaxLag {
			t.Fatalf("the watermark is %v ahead", left)
		}
		synctest.Wait()
		server.Freeze()
		time.Sleep(fakeredis.MaxLag)
		if m.Now() < m.ValidUntil() {
			t.Error("the watermark outlasts max_lag without a heartbeat")
		}
	})
}

func TestRefusedTrackingLeavesTheUpstreamUsable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network fakeredis.Network
		network.Server("a:1").Answer("-NOPERM no\r\n")
		m := network.Router(t, "redis://a:1", topology.Hooks{}).Topology
		m.Subscribe([]string{""}, func() {})
		time.Sleep(time.Second)
		if m.Ready() != nil || m.ValidUntil() != 0 || !m.Tracking.Failing() {
			t.Errorf("got %v, %d and %v", m.Ready(), m.ValidUntil(), m.Tracking.Cause())
		}
	})
}
