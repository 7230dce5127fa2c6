package rowcache

import (
	"errors"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// What the sidecars need of the upstream to act as one fleet.

// Layout is which primaries there are, and what each serves.
type Layout struct {
	// Histories has each primary's replication ID, or "" while it is unreachable.
	Histories []string
	// Swaps changes with each SWAPDB, which takes cached rows out of the invalidations' reach. It is "" while unknown.
	Swaps    string
	topology *topology.Map
}

// Serving returns the replication ID of the primary that has a slot, or "".
func (l Layout) Serving(slot int) string {
	if len(l.Histories) == 0 {
		return ""
	}
	return l.Histories[l.topology.ShardNumber(slot)]
}

// Moves returns the pairs of replication IDs between which a slot has moved since an earlier layout.
func (l Layout) Moves(earlier Layout) map[[2]string]bool {
	moves := map[[2]string]bool{}
	for slot := 0; slot < topology.SlotCount && l.topology != earlier.topology && l.topology.IsCluster(); slot++ {
		if from, to := earlier.Serving(slot), l.Serving(slot); from != to {
			moves[[2]string{from, to}] = true
		}
	}
	return moves
}

var errNoHistory = errors.New("the upstream's INFO shows no master_replid, by which a failover is noticed; allow INFO with +info, or use a server that reports it")

// Layout says what was last known of the primaries.
func (c *Cache) Layout() (layout Layout, err error) {
	layout.topology = c.topology.Map()
	if swaps := c.topology.Swaps.Load(); swaps != nil {
		layout.Swaps = *swaps
	}
	for _, sh := range layout.topology.Shards {
		id := *sh.Primary.Identity.Load()
		if !id.Primary {
			id.ReplID = ""
		} else if id.ReplID == "" {
			err = errNoHistory
		}
		layout.Histories = append(layout.Histories, id.ReplID)
	}
	return layout, err
}

// Ready says why the upstream cannot be used now, or returns nil.
func (c *Cache) Ready() error { return c.topology.Ready() }

// Drain returns once L1 has the invalidations of every write that the upstream has acknowledged, or has been emptied.
func (c *Cache) Drain() {
	if c.l1.IsOn() {
		c.topology.Drain()
	}
}

// Eval runs a script on one key of database 0, at most once, and returns the replication ID of the primary that ran it.
func (c *Cache) Eval(script, key string, args ...string) (reply client.Reply, history string, err error) {
	pl := c.router.Internal()
	pl.Send(pipeline.Op{Compound: &pipeline.Request{Command: append(evalOn(script, key), args...)}, Slot: topology.Slot([]byte(key)), Writes: true})
	o := pl.Run()[0]
	if o.Reply.IsError() {
		return nil, "", o.Reply.Err()
	}
	return o.Reply, o.Batch.Conn.Peer.ReplID, nil
}

// Listen has a listener woken when any sidecar of the fleet gives a notice. A notice may be lost.
func (c *Cache) Listen(notice string, listener syncx.Waker) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.notices[c.prefix+string(noticeKey)+notice] = listener
}

// Notify gives a notice, without waiting.
func (c *Cache) Notify(notice string) {
	key := c.prefix + string(noticeKey) + notice
	if sh := c.topology.Map().Serving(topology.Slot([]byte(key))); sh != nil {
		sh.Primary.SharedConn(client.SharedKey{}).SendNoReply(client.Words{"SET", key, "", "EX", "60"})
	}
}

// ProbeKey is among the sidecars' own keys, and holds nothing.
const ProbeKey = "tiercel:check"

// Requests has a request for each command that keeping rows runs, itself or in a script.
var Requests = [][]string{
	{"EVAL", "return 1", "0"}, {"TIME"}, {"SCAN", "0"},
	{"GET", ProbeKey}, {"GETEX", ProbeKey}, {"GETRANGE", ProbeKey, "0", "0"}, {"SET", ProbeKey, ""},
	{"DEL", ProbeKey}, {"UNLINK", ProbeKey}, {"EXISTS", ProbeKey}, {"TYPE", ProbeKey}, {"RENAME", ProbeKey, ProbeKey},
	{"PTTL", ProbeKey}, {"PEXPIRE", ProbeKey, "1"},
	{"HGET", ProbeKey, "f"}, {"HGETALL", ProbeKey}, {"HLEN", ProbeKey}, {"HEXISTS", ProbeKey, "f"},
	{"HSET", ProbeKey, "f", ""}, {"HSETNX", ProbeKey, "f", ""}, {"HINCRBY", ProbeKey, "f", "1"}, {"HDEL", ProbeKey, "f"},
}
