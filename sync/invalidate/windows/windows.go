// Package windows remembers which part of a sort order each page or ranking of a group holds,
// so that a change need drop only those that it can reach.
//
// It may forget any group, which is then dropped whole. It never touches the store.
package windows

import (
	"math"
	"slices"
	"sync"

	"github.com/tiercel-cache/tiercel/sync/source"
)

const (
	// maxKeys bounds the work for one changed row.
	maxKeys = 64
	// What a group and a key cost, beside the key's name.
	groupBytes, keyBytes = 128, 64
)

// A Group is the keys whose rows are sorted together, under one plan.
type Group struct{ Plan, Hash uint64 }

// A Move is a change of one row in a Group.
type Move struct {
	Group    Group
	From, To float64 // equal for a row that comes or goes
	// Stays says that the row is among those that are sorted both before and after, or neither.
	Stays bool
}

// misses reports whether a value with some span is the same after the move. A row that comes or goes ahead of it shifts it.
func (m Move) misses(s source.Span) bool {
	return min(m.From, m.To) > s.Last || m.Stays && max(m.From, m.To) < s.First
}

// A Copy is a key that may be stored.
type Copy struct {
	name string
	span source.Span
}

// A Table lists, for some groups, every key that is stored or being loaded. Its zero value is empty.
type Table struct {
	mu     sync.Mutex
	groups map[Group][]*Copy
	bytes  int64
}

// Begin lists a key before its query leaves. Every move reaches it until Stored. The result may be nil.
func (t *Table) Begin(g Group, name string, maxBytes int64) *Copy {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, listed := t.groups[g]; !listed {
		return nil
	}
	t.removeLocked(g, func(c *Copy) bool { return c.name == name })
	c := &Copy{name, source.Span{First: math.Inf(-1), Last: math.Inf(1)}}
	t.groups[g], t.bytes = append(t.groups[g], c), t.bytes+c.size()
	if len(t.groups[g]) > maxKeys {
		t.forgetLocked(g)
	}
	t.trimLocked(maxBytes)
	return c
}

// Stored gives a Copy the span of the value that is now in the store.
func (t *Table) Stored(c *Copy, span source.Span) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c.span = span
}

// Take removes and returns the keys that some moves reach. If it does not know all their groups, it
// starts to list them, and reports false. The caller must then drop them whole, which makes the empty lists true.
func (t *Table) Take(moves []Move, maxBytes int64) (names []string, known bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.groups == nil {
		t.groups = map[Group][]*Copy{}
	}
	known = true
	for _, m := range moves {
		if _, listed := t.groups[m.Group]; !listed {
			t.groups[m.Group], t.bytes, known = nil, t.bytes+groupBytes, false
		}
		t.removeLocked(m.Group, func(c *Copy) bool {
			reached := !m.misses(c.span)
			if reached {
				names = append(names, c.name)
			}
			return reached
		})
	}
	t.trimLocked(maxBytes)
	return names, known
}

func (c *Copy) size() int64 { return keyBytes + int64(len(c.name)) }

func (t *Table) removeLocked(g Group, test func(*Copy) bool) {
	t.groups[g] = slices.DeleteFunc(t.groups[g], func(c *Copy) bool {
		removed := test(c)
		if removed {
			t.bytes -= c.size()
		}
		return removed
	})
}

func (t *Table) forgetLocked(g Group) {
	t.removeLocked(g, func(*Copy) bool { return true })
	delete(t.groups, g)
	t.bytes -= groupBytes
}

// trimLocked forgets groups at random.
func (t *Table) trimLocked(maxBytes int64) {
	for g := range t.groups {
		if t.bytes <= maxBytes {
			return
		}
		t.forgetLocked(g)
	}
}
