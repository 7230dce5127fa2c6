package stream

import (
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
)

// The tests name an ID by its milliseconds.
func at(millis uint64) ID { return ID{Millis: millis} }

func fieldsFor(millis uint64) [][]byte {
	return [][]byte{{byte(millis % 5 / 4)}, make([]byte, millis%200)}
}

func timesOf(t *testing.T, entries iter.Seq[Entry]) (times []uint64) {
	t.Helper()
	for e := range entries {
		var fields [][]byte
		for name, value := range e.All() {
			fields = append(fields, name, value)
		}
		if !slices.EqualFunc(fields, fieldsFor(e.ID.Millis), slices.Equal) {
			t.Fatalf("%v has the fields %q", e.ID, fields)
		}
		times = append(times, e.ID.Millis)
	}
	return times
}

// Small blocks fill several leaves of the index, which short streams never do.
func TestStreamAgainstSlice(t *testing.T) {
	mem, random := arena.New(), rand.New(rand.NewPCG(1, 2))
	defer mem.Close()
	s := New(mem)
	var model []uint64
	for step := range 12_000 {
		millis := random.Uint64N(s.LastID.Millis + 2)
		i, present := slices.BinarySearch(model, millis)
		switch dice := random.IntN(1000); {
		case dice < 600:
			millis = s.LastID.Millis + 1 + millis%2
			s.Add(at(millis), fieldsFor(millis), Limits{Entries: 3})
			model = append(model, millis)
		case dice < 900:
			if s.Delete(at(millis)) != present {
				t.Fatalf("step %d: deleting %d gave %v", step, millis, !present)
			} else if present {
				model = slices.Delete(model, i, i+1)
			}
		case dice < 905:
			s.Trim(Trimming{MaxLen: len(model) - i/8})
			model = model[i/8:]
		case dice < 907:
			original := s
			s = s.Clone()
			original.Release(len(model))
		default:
			end, _ := slices.BinarySearch(model, millis+21)
			backward := timesOf(t, s.Backward(at(millis), at(millis+20)))
			slices.Reverse(backward)
			if forward := timesOf(t, s.Range(at(millis), at(millis+20))); !slices.Equal(forward, model[i:end]) || !slices.Equal(backward, forward) {
				t.Fatalf("step %d: got %v and, backward, %v; want %v", step, forward, backward, model[i:end])
			}
		}
		if s.Len() != len(model) || len(model) > 0 && (s.FirstID() != at(model[0]) || s.TopID() != at(model[len(model)-1])) {
			t.Fatalf("step %d: %d entries from %v to %v", step, s.Len(), s.FirstID(), s.TopID())
		}
	}
	if !slices.Equal(timesOf(t, s.Range(ID{}, MaxID)), model) || s.IndexNodes() < 4 {
		t.Errorf("the entries differ, or %d nodes are too few", s.IndexNodes())
	}
	if !s.Release(len(model)) || mem.Used() != 0 || s.Bytes() != streamBytes {
		t.Errorf("%d bytes leaked, and %d are counted", mem.Used(), s.Bytes())
	}
}

func TestPendingAgainstMap(t *testing.T) {
	random, s := rand.New(rand.NewPCG(3, 4)), New(nil)
	g := s.AddGroup([]byte("g"), ID{}, 0)
	owners, model := []*Consumer{g.AddConsumer([]byte("a"), 0), g.AddConsumer([]byte("b"), 0)}, map[uint64]*Consumer{}
	for step := range 20_000 {
		millis, owner := random.Uint64N(3000), owners[random.IntN(2)]
		// The list grows, and then shrinks.
		if random.IntN(20_000) > step {
			g.Assign(Pending{ID: at(millis), Owner: owner})
			model[millis] = owner
		} else {
			if g.Acknowledge(at(millis)) != (model[millis] != nil) {
				t.Fatalf("step %d: acknowledging %d", step, millis)
			}
			delete(model, millis)
		}
		if step%500 != 0 {
			continue
		}
		var got []uint64
		for p := range g.PendingFrom(at(millis), owner) {
			got = append(got, p.ID.Millis)
		}
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(m uint64) bool { return m < millis || model[m] != owner })
		if !slices.Equal(got, want) || g.PendingCount() != len(model) {
			t.Fatalf("step %d: got %v, want %v", step, got, want)
		}
	}
	g.RemoveConsumer(owners[0])
	if g.PendingCount() != owners[1].PendingCount() {
		t.Errorf("%d are pending, of which %d have an owner", g.PendingCount(), owners[1].PendingCount())
	}
	g.Remove()
	if s.Bytes() != streamBytes {
		t.Errorf("%d bytes are still counted", s.Bytes())
	}
}
