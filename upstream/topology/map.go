package topology

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/tiercel-cache/tiercel/upstream/client"
)

// A Map says where commands go. It is replaced whole, and only when something differs.
type Map struct {
	Shards []Shard // in the order of their first slots
	// Slots holds one more than each slot's shard, or 0. It is nil unless the upstream is a Cluster.
	Slots *[SlotCount]uint16
}

type Shard struct {
	Primary  *client.Node
	Replicas []*client.Node // only if reads may go there
	Slot     int            // one that it serves
}

// IsCluster reports whether keys are spread by slot.
func (t *Map) IsCluster() bool { return t.Slots != nil }

// SlotOf returns a key's slot, which outside a Cluster is HomeSlot.
func (t *Map) SlotOf(key []byte) int {
	if !t.IsCluster() {
		return HomeSlot
	}
	return Slot(key)
}

// Serving returns the shard that has a slot, or nil if none is known. For a slot without one, any shard gives the right error.
func (t *Map) Serving(slot int) *Shard {
	if len(t.Shards) == 0 {
		return nil
	}
	return &t.Shards[t.ShardNumber(slot)]
}

// ShardNumber is Serving's place among the Shards.
func (t *Map) ShardNumber(slot int) uint16 {
	if !t.IsCluster() {
		return 0
	}
	return max(t.Slots[slot], 1) - 1
}

// Nodes returns each primary, followed by its replicas.
func (t *Map) Nodes() (nodes []*client.Node) {
	for _, sh := range t.Shards {
		nodes = append(append(nodes, sh.Primary), sh.Replicas...)
	}
	return nodes
}

func (t *Map) ShardOf(primary *client.Node) *Shard {
	for i := range t.Shards {
		if t.Shards[i].Primary == primary {
			return &t.Shards[i]
		}
	}
	return nil
}

// AnyWorking returns the first shard whose primary answers, or nil.
func (t *Map) AnyWorking() *Shard {
	for i := range t.Shards {
		if t.Shards[i].Primary.Health.Cause() == nil {
			return &t.Shards[i]
		}
	}
	return nil
}

func (t *Map) SamePrimaries(other *Map) bool {
	return len(t.Shards) == len(other.Shards) && !slices.ContainsFunc(t.Shards, func(sh Shard) bool { return other.ShardOf(sh.Primary) == nil })
}

func (t *Map) Equal(other *Map) bool {
	return (t.Slots == other.Slots || t.Slots != nil && other.Slots != nil && *t.Slots == *other.Slots) &&
		slices.EqualFunc(t.Shards, other.Shards, func(a, b Shard) bool { return a.Primary == b.Primary && slices.Equal(a.Replicas, b.Replicas) })
}

// ParseSlots reads a reply to CLUSTER SLOTS that is no error.
func ParseSlots(reply client.Reply, withReplicas bool, nodeAt func(host, port string) *client.Node) (*Map, error) {
	var ranges [][]client.Reply // the first slot, the last, the primary, the replicas
	for _, item := range reply.Items() {
		r := item.Items()
		if len(r) < 3 || r[0].Int() < 0 || r[1].Int() >= SlotCount || slices.ContainsFunc(r[2:], func(n client.Reply) bool { return len(n.Items()) < 2 }) {
			return nil, fmt.Errorf("CLUSTER SLOTS: %w", client.ErrMalformed)
		}
		ranges = append(ranges, r)
	}
	if len(ranges) == 0 {
		return nil, errors.New("the cluster has no slots assigned")
	}
	slices.SortFunc(ranges, func(a, b []client.Reply) int { return cmp.Compare(a[0].Int(), b[0].Int()) })
	nodeOf := func(listed client.Reply) *client.Node {
		return nodeAt(listed.Items()[0].Text(), listed.Items()[1].Text())
	}
	t := &Map{Slots: new([SlotCount]uint16)}
	for _, r := range ranges {
		sh := Shard{Primary: nodeOf(r[2]), Slot: int(r[0].Int())}
		i := slices.IndexFunc(t.Shards, func(other Shard) bool { return other.Primary == sh.Primary })
		if i < 0 {
			for j := 3; j < len(r) && withReplicas; j++ {
				sh.Replicas = append(sh.Replicas, nodeOf(r[j]))
			}
			i, t.Shards = len(t.Shards), append(t.Shards, sh)
		}
		for slot := r[0].Int(); slot <= r[1].Int(); slot++ {
			t.Slots[slot] = uint16(i + 1)
		}
	}
	return t, nil
}

// Checksum is the same on every sidecar. It changes when a slot moves, or a primary is replaced or restarts.
func (t *Map) Checksum() uint64 {
	var layout []byte
	for _, sh := range t.Shards {
		layout = append(append(layout, sh.Primary.Addr...), sh.Primary.Identity.Load().RunID...)
	}
	for slot := 1; slot < SlotCount; slot++ {
		if t.Slots[slot] != t.Slots[slot-1] {
			layout = binary.BigEndian.AppendUint32(layout, uint32(slot)<<16|uint32(t.Slots[slot]))
		}
	}
	return xxhash.Sum64(layout)
}
