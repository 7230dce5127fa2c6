package topology

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/upstream/client"
)

// Subscribe replaces the prefixes of the keys whose invalidations are wanted. It calls then while ValidUntil is still 0
// for new prefixes, so that the owner changes what it caches at the same moment.
func (m *Monitor) Subscribe(prefixes []string, then func()) {
	var shortest []string
	for _, prefix := range slices.Sorted(slices.Values(prefixes)) {
		if n := len(shortest); n == 0 || !strings.HasPrefix(prefix, shortest[n-1]) {
			shortest = append(shortest, prefix)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Equal(*m.prefixes.Load(), shortest) {
		m.validUntil.Store(0)
		m.prefixes.Store(&shortest)
		for _, sh := range m.Map().Shards {
			if heartbeat := sh.Primary.Heartbeat.Load(); heartbeat != nil {
				sh.Primary.ValidUntil.Store(0)
				heartbeat.Retire()
			}
		}
	}
	then()
}

// ValidUntil is L1's freshness watermark, on Now's clock: max_lag after the oldest of the primaries' last heartbeats.
// It is 0 while any primary's invalidations do not come.
func (m *Monitor) ValidUntil() int64 { return m.validUntil.Load() }

// setValidUntil advances a node's watermark for some prefixes. With 0 it records that its invalidations have stopped.
func (m *Monitor) setValidUntil(n *client.Node, prefixes *[]string, until int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if until != 0 && prefixes != m.prefixes.Load() {
		return
	}
	if before := n.ValidUntil.Swap(until); (before == 0) != (until == 0) {
		m.hooks.OnInvalidateAll()
	}
	m.advanceLocked()
}

func (m *Monitor) advanceLocked() {
	validUntil := int64(math.MaxInt64)
	for _, sh := range m.Map().Shards {
		validUntil = min(validUntil, sh.Primary.ValidUntil.Load())
	}
	m.validUntil.Store(validUntil % math.MaxInt64)
}

// track asks for the invalidations of the keys with some prefixes, and reports whether they will come.
func (m *Monitor) track(cn *client.Conn, prefixes []string) (bool, error) {
	if len(prefixes) == 0 || !cn.Peer.Primary {
		return false, nil
	}
	request := client.Words{"CLIENT", "TRACKING", "ON", "BCAST"}
	for _, prefix := range prefixes {
		request = append(request, "PREFIX", prefix)
	}
	reply, err := cn.Call(request...)
	switch {
	case err == nil:
		m.Tracking.Recover()
	case reply == nil, reply.HasPrefix("-LOADING"), reply.HasPrefix("-BUSY"):
		return false, err
	case m.Tracking.Fail(fmt.Errorf("the upstream refused CLIENT TRACKING: %w", err)):
		m.Log.Warn("L1 is off", "node", cn.Node.Addr, "reason", m.Tracking.Cause())
	}
	return err == nil, nil
}

// onPush runs on a heartbeat connection's goroutine.
func (m *Monitor) onPush(push client.Reply) {
	keys := push.Invalidated()
	if keys.IsNull() {
		m.hooks.OnInvalidateAll()
	}
	for _, key := range keys.Items() {
		m.hooks.OnInvalidate(key.Bytes())
	}
}

// noteSwaps looks for a new SWAPDB in INFO commandstats. Statistics that do not even count the heartbeats
// cannot be trusted, so all is then invalidated every time.
func (m *Monitor) noteSwaps(stats client.Reply) {
	if stats.Info("cmdstat_hello") == "" {
		m.hooks.OnInvalidateAll()
		return
	}
	swaps, _, _ := strings.Cut(cmp.Or(stats.Info("cmdstat_swapdb"), "none"), ",")
	if last := m.Swaps.Swap(&swaps); last != nil && *last != swaps {
		m.hooks.OnInvalidateAll()
		m.hooks.OnSwap()
	}
}

// Drain returns once the hooks have had the invalidations of every write that the upstream acknowledged
// before the call, or OnInvalidateAll. It waits at most a quarter of max_lag.
func (m *Monitor) Drain() {
	if _, all := askAll(m.Map(), m.MaxLag/4, func(n *client.Node) []client.Reply { m.DrainNode(n); return nil }); !all {
		m.hooks.OnInvalidateAll()
	}
}

// DrainNode is Drain for one primary, without the limit.
func (m *Monitor) DrainNode(n *client.Node) {
	if heartbeat := n.Heartbeat.Load(); heartbeat != nil && heartbeat.IsEstablished() {
		if reply, _ := heartbeat.Call("PING"); reply != nil {
			return
		}
	}
	m.hooks.OnInvalidateAll()
}
