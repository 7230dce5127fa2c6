package keyspace

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
)

// Eviction chooses the keys that give way, as Redis does: the least valuable of a small sample.
type Eviction struct {
	ks *Keyspace

	policy  string
	samples int
	// What the policy's name says.
	evicts bool
	among  hashtable.EntryClass
	order  string // lru, lfu, random or ttl

	// TookCopy is set once a copy has been evicted since the latest transaction or script began.
	TookCopy bool

	// queue has the best victims of the last sample, the very best last.
	queue   []victim
	queueOf hashtable.EntryClass
	sampled []hashtable.Entry // scratch
	places  []keyTable        // scratch: where each of those is
}

type victim struct {
	from keyTable
	rank int64 // the higher, the sooner it goes
	mark hashtable.Bookmark
}

// A keyTable is a database's keys or its negative entries.
type keyTable struct {
	db        *DB
	negatives bool
}

func (k keyTable) table() *hashtable.Table {
	if k.negatives {
		return k.db.Negatives
	}
	return k.db.Keys
}

func (v *Eviction) setPolicy(name string) {
	scope, order, evicts := strings.Cut(name, "-")
	v.policy, v.evicts, v.among, v.order, v.queue = name, evicts, hashtable.Any, order, nil
	v.ks.AccessClock.Counted = order == "lfu"
	if scope == "volatile" {
		v.among = hashtable.WithTTL
	}
}

// EvictCopy removes a copy of a row, if there is one. That loses nothing, so they go under any policy.
func (v *Eviction) EvictCopy() bool { return v.evictAmong(hashtable.WithTag) }

func (v *Eviction) EvictAny() bool {
	return v.EvictCopy() || v.evicts && v.evictAmong(v.among)
}

func (v *Eviction) evictAmong(class hashtable.EntryClass) bool {
	if class == hashtable.WithTag && v.ks.Generations.tick == 0 && !v.ks.Generations.sweepDue {
		return false // there has never been a copy
	}
	for (len(v.queue) > 0 && v.queueOf == class) || v.sampleVictims(class) {
		next := v.queue[len(v.queue)-1]
		v.queue = v.queue[:len(v.queue)-1]
		// It may have been used, changed or removed since.
		if entry := next.from.table().Resolve(next.mark); entry.Exists() && entry.Has(class) && v.rankOf(entry) >= next.rank {
			v.evict(next.from, entry)
			return true
		}
	}
	return false
}

func (v *Eviction) evict(from keyTable, entry hashtable.Entry) {
	running, db := v.ks.Running, from.db
	v.ks.Running = nil // it is nobody's own change
	switch {
	case from.negatives:
		db.Negatives.Remove(entry)
	case v.ks.IsDead(entry):
		db.DeleteExpired(entry)
	default:
		v.ks.Stats.Evicted++
		if entry.Tag() != 0 {
			v.ks.Stats.EvictedCopies++
			v.TookCopy = true
		}
		db.removeUnasked(entry, ClassEvicted, "evicted")
	}
	v.ks.Running = running
}

func (v *Eviction) rankOf(entry hashtable.Entry) int64 {
	switch order := v.order; {
	case entry.HasTTLOrTag() && v.ks.IsDead(entry):
		return math.MaxInt64
	case order == "lfu":
		return -int64(v.ks.FrequencyOf(entry))
	case order == "random" && entry.Tag() == 0:
		return 0
	case order == "ttl" && entry.Tag() == 0:
		return -entry.ExpireAt()
	}
	return int64(v.ks.IdleSeconds(entry))
}

// sampleVictims refills the queue, unless no entry has the class. Looking at many at once overlaps
// their cache misses, and picks better than as many small samples would.
func (v *Eviction) sampleVictims(class hashtable.EntryClass) (found bool) {
	const victims = 16
	total := 0
	for from := range v.keyTables {
		total += from.table().Count(class)
	}
	if total == 0 {
		return false
	}
	sampled, places := v.sampled[:0], v.places[:0]
	for len(sampled) < min(victims*v.samples, 2*total) {
		from := v.pickKeyTable(class, rand.IntN(total))
		for sampled = from.table().Sample(sampled, class); len(places) < len(sampled); {
			places = append(places, from)
		}
	}
	v.sampled, v.places, v.queue, v.queueOf = sampled, places, v.queue[:0], class
	var scratch [2 * victims]candidate
	best := scratch[:min(len(scratch), max(1, min(len(sampled), total)/v.samples))]
	for _, c := range slices.Backward(v.chooseBest(best, sampled)) {
		v.queue = append(v.queue, victim{places[c.index], c.rank, sampled[c.index].Bookmark()})
	}
	return true
}

// A candidate is the rank of the entry at an index of the sample.
type candidate struct {
	rank  int64
	index int
}

// chooseBest fills best, which is no longer than the sample, from the highest rank down.
func (v *Eviction) chooseBest(best []candidate, sample []hashtable.Entry) []candidate {
	for index, entry := range sample {
		rank, at := v.rankOf(entry), min(index, len(best))
		for ; at > 0 && best[at-1].rank < rank; at-- {
			if at < len(best) {
				best[at] = best[at-1]
			}
		}
		if at < len(best) {
			best[at] = candidate{rank, index}
		}
	}
	return best
}

func (v *Eviction) keyTables(yield func(keyTable) bool) {
	for _, db := range v.ks.DBs {
		if !yield(keyTable{db, false}) || !yield(keyTable{db, true}) {
			return
		}
	}
}

// pickKeyTable returns the table that has the nth of all entries of a class.
func (v *Eviction) pickKeyTable(class hashtable.EntryClass, n int) (from keyTable) {
	for from = range v.keyTables {
		n -= from.table().Count(class)
		if n < 0 {
			break
		}
	}
	return from
}

func (v *Eviction) canEvict() bool {
	for from := range v.keyTables {
		if table := from.table(); table.Count(hashtable.WithTag) > 0 || v.evicts && table.Count(v.among) > 0 {
			return true
		}
	}
	return false
}
