package btree

import (
	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
)

// A PrefetchQueue brings what a batch of new scores will touch into the processor's cache. One change waits
// for five misses in a row: slot, entry, old leaf, new leaf and a tie's name. Here each is a short loop
// of independent loads, which overlap. It changes nothing, so a wrong guess costs only time.
type PrefetchQueue struct {
	changes []change
	visits  []visit
	names   [][]byte
	touched uint64 // keeps the compiler from removing the loads
}

type change struct {
	set      *Set
	probe    hashtable.Probe
	entry    []byte
	ref      arena.Ref
	score    float64
	relative bool
}

type visit struct {
	set     *Set
	node    node
	score   float64
	arrives bool
}

// Add queues a member that will get a score, or have it added to its own.
func (f *PrefetchQueue) Add(s *Set, member []byte, score float64, relative bool) {
	if s.members.WorthPrefetching() {
		f.changes = append(f.changes, change{set: s, probe: s.members.Probe(member), score: score, relative: relative})
	}
}

// Prefetch loads what is expected, and forgets it. No set may change after its Add until then.
func (f *PrefetchQueue) Prefetch() {
	if len(f.changes) > 1 {
		f.touchMembers()
		f.touchLeaves()
		f.touchTies()
	}
	clear(f.changes)
	clear(f.visits)
	f.changes, f.visits, f.names = f.changes[:0], f.visits[:0], f.names[:0]
}

func (f *PrefetchQueue) touchMembers() {
	var touched uint64
	for i := range f.changes {
		touched += f.changes[i].probe.Touch()
	}
	for i := range f.changes {
		c := &f.changes[i]
		c.ref = c.probe.Guess()
		if c.ref != 0 {
			c.entry = c.set.arena.Bytes(c.ref)
		}
	}
	for i := range f.changes {
		if entry := f.changes[i].entry; entry != nil {
			touched += uint64(entry[0] + entry[min(31, len(entry)-1)])
		}
	}
	f.touched += touched
}

func (f *PrefetchQueue) touchLeaves() {
	for i := range f.changes {
		c := &f.changes[i]
		root := c.set.node(c.set.root, c.set.height)
		if c.ref != 0 {
			old := Score(hashtable.EntryAt(c.set.arena, c.ref).Value())
			f.visits = append(f.visits, visit{c.set, root, old, false})
			if c.relative {
				c.score += old
			}
		}
		f.visits = append(f.visits, visit{c.set, root, c.score, true})
	}
	for deeper := true; deeper; { // all go down a level at a time
		deeper = false
		for i := range f.visits {
			if v := &f.visits[i]; v.node.height > 0 {
				v.node = v.set.below(v.node, max(v.node.scoresBelow(v.score)-1, 0))
				deeper = deeper || v.node.height > 0
			}
		}
	}
	var touched uint64
	for i := range f.visits {
		leaf := f.visits[i].node.members
		touched += uint64(leaf[0] + leaf[64] + leaf[128] + leaf[192] + leaf[256] + leaf[320] + leaf[384] + leaf[448])
	}
	f.touched += touched
}

func (f *PrefetchQueue) touchTies() {
	const mostTies = 3
	for i := range f.visits {
		if v := &f.visits[i]; v.arrives {
			first := v.node.scoresBelow(v.score)
			for at := first; at < min(first+mostTies, v.node.len()) && v.node.score(at) == v.score; at++ {
				f.names = append(f.names, v.set.arena.Bytes(v.node.member(at)))
			}
		}
	}
	var touched byte
	for _, entry := range f.names {
		touched += entry[0]
	}
	f.touched += uint64(touched)
}
