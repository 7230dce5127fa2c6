package btree

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
)

type modelItem struct {
	name  string
	score float64
}

func compareItems(a, b modelItem) int {
	return cmp.Or(cmp.Compare(a.score, b.score), cmp.Compare(a.name, b.name))
}

// A model is a Set beside the sorted slice that it should equal.
type model struct {
	*Set
	items []modelItem
}

func (m *model) put(t *testing.T, name string, score float64, remove bool) {
	e := m.Members().Find([]byte(name))
	if e.Exists() {
		i, found := slices.BinarySearchFunc(m.items, modelItem{name, Score(e.Value())}, compareItems)
		if rank := m.Rank(e); !found || rank != i {
			t.Fatalf("%s has rank %d, want %d (%v)", name, rank, i, found)
		}
		m.items = slices.Delete(m.items, i, i+1)
	}
	switch {
	case remove && e.Exists():
		m.Remove(e)
		return
	case e.Exists():
		m.Rescore(e, score)
	default:
		m.Add([]byte(name), score)
	}
	i, _ := slices.BinarySearchFunc(m.items, modelItem{name, score}, compareItems)
	m.items = slices.Insert(m.items, i, modelItem{name, score})
}

func (m *model) check(t *testing.T, from, to int, backward bool) {
	var got []modelItem
	m.Walk(from, to, backward, func(member []byte, score float64) bool {
		got = append(got, modelItem{string(member), score})
		return true
	})
	if backward {
		slices.Reverse(got)
	}
	if m.Len() != len(m.items) || !slices.Equal(got, m.items[from:to]) {
		t.Fatalf("ranks %d to %d of %d differ from the model's", from, to, m.Len())
	}
	if from < to {
		below, _ := slices.BinarySearchFunc(m.items, modelItem{score: got[0].score}, compareItems)
		if count := m.CountScores(got[0].score, false); count != below {
			t.Fatalf("%d scores are below %v, want %d", count, got[0].score, below)
		}
	}
}

func TestSetFollowsModel(t *testing.T) {
	for _, scores := range []int{1, 50, 1 << 30} {
		mem, random := arena.New(), rand.New(rand.NewPCG(1, uint64(scores)))
		m := model{Set: New(mem)}
		for step := range 24_000 {
			m.put(t, strconv.Itoa(random.IntN(3000)), float64(random.IntN(scores)), random.IntN(4) < step/3000%2*4)
			if step%200 > 0 {
				continue
			}
			if step%1000 == 0 {
				m.Pack()
			}
			from := random.IntN(len(m.items) + 1)
			to := from + random.IntN(len(m.items)-from+1)
			m.check(t, from, to, step%400 == 0)
			if step%2200 == 0 {
				m.RemoveRange(from, to)
				m.items = slices.Delete(m.items, from, to)
			}
		}
		clone := model{m.Clone(), m.items}
		m.RemoveRange(0, m.Len())
		clone.check(t, 0, len(m.items), false)
		for _, s := range []*Set{m.Set, clone.Set} {
			for done := false; !done; {
				done = s.Release(16)
			}
		}
		if mem.Used() != 0 {
			t.Errorf("%d bytes were never freed", mem.Used())
		}
		mem.Close()
	}
}
