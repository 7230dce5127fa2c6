package quicklist

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
)

func contents(d *Quicklist, from, to int, backward bool) []string {
	all := []string{}
	d.Walk(from, to, backward, func(element Item) bool {
		all = append(all, string(element.Spell(nil)))
		return true
	})
	if backward {
		slices.Reverse(all)
	}
	return all
}

// model makes the same random changes to a quicklist and to a slice.
type model struct {
	*rand.Rand
	list *Quicklist
	want []string
}

func (m *model) element() string {
	if m.IntN(4) == 0 {
		return []string{"", "", "", "-", "0"}[m.IntN(5)] + strconv.FormatUint(m.Uint64()>>m.IntN(65), 10)
	}
	sizes := []int{0, 1, 95, 96, 127, 128, 700, 3000, 8 << 10, 1<<14 - 1, 1 << 14, 40_000}
	if m.IntN(60) > 0 {
		sizes = sizes[:7]
	}
	return strings.Repeat(strconv.Itoa(m.IntN(3)), sizes[m.IntN(len(sizes))])
}

// index favours the ends.
func (m *model) index(n int) int { return []int{0, n - 1, m.IntN(n)}[m.IntN(3)] }

func (m *model) step(t *testing.T, growing bool) {
	element, n := m.element(), len(m.want)
	switch dice := m.IntN(100); {
	case n == 0 || dice < 30 || growing && dice < 75:
		i := m.index(n + 1)
		m.list.Insert(i, ItemOf([]byte(element)))
		m.want = slices.Insert(m.want, i, element)
	case dice < 85:
		from := m.index(n)
		to := min(n, from+1+m.IntN(100)/99*m.IntN(200))
		m.list.Delete(from, to)
		m.want = slices.Delete(m.want, from, to)
	case dice < 97:
		i := m.index(n)
		m.list.Set(i, ItemOf([]byte(element)))
		m.want[i] = element
	default:
		limit, backward := 1+m.IntN(10)/9*m.IntN(100)+m.IntN(3), m.IntN(2) == 0
		if got, want := m.list.Remove(ItemOf([]byte(element)), limit, backward), m.remove(element, limit, backward); got != want {
			t.Fatalf("removed %d, want %d", got, want)
		}
	}
}

func (m *model) remove(target string, limit int, backward bool) (removed int) {
	if backward {
		slices.Reverse(m.want)
		defer func() { slices.Reverse(m.want) }()
	}
	m.want = slices.DeleteFunc(m.want, func(element string) bool {
		if element != target || removed == limit {
			return false
		}
		removed++
		return true
	})
	return removed
}

func (m *model) check(t *testing.T, d *Quicklist, from, to int) {
	t.Helper()
	if d.Len() != len(m.want) || !slices.Equal(contents(d, from, to, m.IntN(2) == 0), m.want[from:to]) {
		t.Fatalf("elements %d to %d of %d differ; the deque has %d", from, to, len(m.want), d.Len())
	}
}

func TestAgreesWithASlice(t *testing.T) {
	for seed, limits := range []Limits{{Size: -2}, {Size: -1, PlainEnds: 1}, {Size: -5}, {Size: 1}, {Size: 5, PlainEnds: 2}} {
		t.Run(fmt.Sprintf("%+v", limits), func(t *testing.T) {
			mem := arena.New()
			defer mem.Close()
			m := model{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), list: New(mem, &limits, nil, 0)}
			for step := range 12_000 {
				m.step(t, step%6000 < 3000)
				from := m.IntN(len(m.want) + 1)
				m.check(t, m.list, from, min(len(m.want), from+m.IntN(8)))
				if step%500 == 0 {
					original := m.list
					m.check(t, original, 0, len(m.want))
					for m.list = original.Clone(); !original.Release(3); {
						m.check(t, m.list, 0, min(1, len(m.want)))
					}
				}
			}
			if done := m.list.Release(1 << 30); !done || mem.Used() != 0 {
				t.Errorf("%d bytes are still in use", mem.Used())
			}
		})
	}
}

func TestMemoryFollowsTheElements(t *testing.T) {
	mem := arena.New()
	defer mem.Close()
	for _, size := range []int{10, 1000, 4<<10 + 1} {
		d, common, rare := New(mem, &Limits{Size: -2}, nil, 0), ItemOf(make([]byte, size)), ItemOf([]byte("rare"))
		count := 4 << 20 / size
		for i := range count {
			d.Insert(i%2*i, common)
		}
		if need := count * common.Size(); d.Bytes() > need+need/6 {
			t.Errorf("elements of %d bytes need %d and take %d", size, need, d.Bytes())
		}
		for i := range 200 {
			d.Insert(i*count/200, rare)
		}
		d.Remove(common, count, false)
		if run, ok := d.Short(); !ok || d.Bytes() > 4*len(run) {
			t.Errorf("200 small elements are left in %d chunks of %d bytes", len(d.chunks), d.Bytes())
		}
	}
}

func TestInnerChunksStayCompressed(t *testing.T) {
	mem := arena.New()
	defer mem.Close()
	const count = 10_000
	d, element := New(mem, &Limits{Size: -2, PlainEnds: 2}, nil, 0), ItemOf([]byte(strings.Repeat("text ", 20)))
	for i := range count {
		d.Insert(i%2*i, element)
	}
	for i := 0; i < count; i += 50 {
		d.Set(i, ItemOf([]byte("other")))
	}
	d.Remove(ItemOf([]byte("other")), count, true)
	if plain := count * element.Size(); d.Bytes() > plain/5 {
		t.Errorf("%d bytes of one element over and over take %d", plain, d.Bytes())
	}
}
