package topology

import (
	"errors"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

type slotRange struct {
	first, last int
	hosts       []string // the primary, then its replicas
}

// nodes never connect.
type nodes map[string]*client.Node

func (known nodes) at(host, port string) *client.Node {
	if known[host] == nil {
		known[host] = &client.Node{Addr: host + ":" + port}
		known[host].Identity.Store(new(client.Identity))
	}
	return known[host]
}

func (known nodes) parse(withReplicas bool, ranges ...slotRange) (*Map, error) {
	var w resp.Writer
	w.Array(len(ranges))
	for _, r := range ranges {
		w.Array(2 + len(r.hosts))
		w.Int(r.first)
		w.Int(r.last)
		for _, host := range r.hosts {
			client.Append(&w, client.Words{host, "6379"})
		}
	}
	return ParseSlots(w.Buf, withReplicas, known.at)
}

func TestParseSlots(t *testing.T) {
	known := nodes{}
	ranges := []slotRange{{100, 199, []string{"b"}}, {0, 99, []string{"a", "r"}}, {300, SlotCount - 1, []string{"b"}}}
	m, err := known.parse(true, ranges...)
	if err != nil || len(m.Shards) != 2 || len(m.Shards[0].Replicas) != 1 {
		t.Fatalf("got %+v, %v", m, err)
	}
	for slot, want := range map[int]string{0: "a", 99: "a", 100: "b", 250: "a", SlotCount - 1: "b"} { // 250 is unassigned
		if got := m.Serving(slot).Primary; got != known[want] {
			t.Errorf("slot %d is on %s, want %s", slot, got.Addr, want)
		}
	}
	if plain, _ := known.parse(false, ranges...); plain.Shards[0].Replicas != nil || plain.Equal(m) || !plain.SamePrimaries(m) {
		t.Errorf("without replicas: got %+v", plain.Shards)
	}
	if known["a"].Health.Fail(errors.New("down")); m.AnyWorking() != m.ShardOf(known["b"]) || m.ShardOf(known["r"]) != nil {
		t.Error("a failing primary or a replica was chosen")
	}
}

func TestParseSlotsRefusesBadReplies(t *testing.T) {
	for _, ranges := range [][]slotRange{nil, {{0, 1, nil}}, {{-1, 1, []string{"a"}}}, {{0, SlotCount, []string{"a"}}}} {
		if _, err := (nodes{}).parse(false, ranges...); err == nil {
			t.Errorf("%v was accepted", ranges)
		}
	}
}

func TestChecksumChangesWithAMoveOrARestart(t *testing.T) {
	known := nodes{}
	splitAt := func(slot int) uint64 {
		m, _ := known.parse(false, slotRange{0, slot, []string{"a"}}, slotRange{slot + 1, SlotCount - 1, []string{"b"}})
		return m.Checksum()
	}
	before := splitAt(9)
	if splitAt(9) != before || splitAt(10) == before {
		t.Error("it does not follow the slots")
	}
	if known["b"].Identity.Store(&client.Identity{RunID: "new"}); splitAt(9) == before {
		t.Error("it does not follow a restart")
	}
}
