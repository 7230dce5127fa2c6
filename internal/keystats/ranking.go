package keystats

import (
	"cmp"
	"container/heap"
	"hash/maphash"
)

// Key names a key in a database.
type Key struct {
	DB   int
	Name string
}

func (k Key) compare(other Key) int {
	return cmp.Or(cmp.Compare(k.DB, other.DB), cmp.Compare(k.Name, other.Name))
}

type uses struct{ reads, writes, samples int64 }

type entry struct {
	id     uint64
	db     int
	name   []byte
	score  float64
	index  int           // in the heap
	recent [periods]uses // since the key last came in
}

func (e *entry) key() Key { return Key{e.db, string(e.name)} }

// A ranking keeps a bounded number of keys, in a heap with the lowest score first.
// Once full it reuses its entries, and allocates nothing.
type ranking struct {
	entries  []*entry
	byID     map[uint64]*entry
	seed     maphash.Seed
	capacity int
}

func newRanking(capacity int) ranking {
	return ranking{byID: map[uint64]*entry{}, seed: maphash.MakeSeed(), capacity: capacity}
}

// add is the Space-Saving algorithm: a new key takes over the lowest key's place and its score,
// so a key with more than its share of all that is added cannot be pushed out.
func (r *ranking) add(db int, name []byte, amount float64) *entry {
	e := r.find(db, name)
	e.score += amount
	heap.Fix(r, e.index)
	return e
}

// raise keeps the keys with the highest single scores.
func (r *ranking) raise(db int, name []byte, score float64) {
	if len(r.entries) < r.capacity || score > r.entries[0].score {
		e := r.find(db, name)
		e.score = max(e.score, score)
		heap.Fix(r, e.index)
	}
}

// find makes room for the key if need be. The caller mends the heap.
func (r *ranking) find(db int, name []byte) *entry {
	id := maphash.Bytes(r.seed, name) + uint64(db)
	e := r.byID[id]
	switch {
	case e != nil:
		return e
	case len(r.entries) < r.capacity:
		e = new(entry)
		heap.Push(r, e)
	default:
		e = r.entries[0]
		delete(r.byID, e.id)
	}
	e.id, e.db, e.name, e.recent = id, db, append(e.name[:0], name...), [periods]uses{}
	r.byID[id] = e
	return e
}

func (r *ranking) scale(factor float64) {
	for _, e := range r.entries {
		e.score *= factor
	}
}

func (r *ranking) Len() int           { return len(r.entries) }
func (r *ranking) Less(i, j int) bool { return r.entries[i].score < r.entries[j].score }

func (r *ranking) Swap(i, j int) {
	r.entries[i], r.entries[j] = r.entries[j], r.entries[i]
	r.entries[i].index, r.entries[j].index = i, j
}

func (r *ranking) Push(x any) {
	e := x.(*entry)
	e.index, r.entries = len(r.entries), append(r.entries, e)
}

func (r *ranking) Pop() any { panic("a ranking never shrinks") }
