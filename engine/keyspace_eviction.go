package engine

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
)

// eviction chooses the keys that give way, as Redis does: the least valuable of a small sample.
type eviction struct {
	policy  string
	samples int
	// What the policy's name says.
	evicts bool
	among  hashtable.EntryClass
	order  string // lru, lfu, random or ttl

	// tookCopy is set once a copy has been evicted since the latest transaction or script began.
	tookCopy bool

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
	db        *database
	negatives bool
}

func (k keyTable) table() *hashtable.Table {
	if k.negatives {
		return k.db.negatives
	}
	return k.db.keys
}

func (e *Engine) setEvictionPolicy(name string) {
	v := &e.eviction
	scope, order, evicts := strings.Cut(name, "-")
	v.policy, v.evicts, v.among, v.order, v.queue = name, evicts, hashtable.Any, order, nil
	if e.accessClock.counted = order == "lfu"; scope == "volatile" {
		v.among = hashtable.WithTTL
	}
}

// evictCopy removes a copy of a row, if there is one. That loses nothing, so they go under any policy.
func (e *Engine) evictCopy() bool { return e.evictAmong(hashtable.WithTag) }

func (e *Engine) evictAny() bool {
	return e.evictCopy() || e.eviction.evicts && e.evictAmong(e.eviction.among)
}

func (e *Engine) evictAmong(class hashtable.EntryClass) bool {
	if class == hashtable.WithTag && e.generations.tick == 0 && !e.generations.sweepDue {
		return false // there has never been a copy
	}
	v := &e.eviction
	for (len(v.queue) > 0 && v.queueOf == class) || e.sampleVictims(class) {
		next := v.queue[len(v.queue)-1]
		v.queue = v.queue[:len(v.queue)-1]
		// It may have been used, changed or removed since.
		if entry := next.from.table().Resolve(next.mark); entry.Exists() && entry.Has(class) && e.rankOf(entry) >= next.rank {
			e.evict(next.from, entry)
			return true
		}
	}
	return false
}

func (e *Engine) evict(from keyTable, entry hashtable.Entry) {
	running, db := e.running, from.db
	e.running = nil // it is nobody's own change
	switch {
	case from.negatives:
		db.negatives.Remove(entry)
	case e.isDead(entry):
		db.deleteExpired(entry)
	default:
		var scratch [128]byte
		key := append(scratch[:0], entry.Key()...)
		if e.stats.Evicted++; entry.Tag() != 0 {
			e.stats.EvictedCopies++
			e.eviction.tookCopy = true
		}
		db.willChange(entry)
		db.remove(entry)
		db.changed(key, classEvicted, "evicted")
	}
	e.running = running
}

func (e *Engine) rankOf(entry hashtable.Entry) int64 {
	switch order := e.eviction.order; {
	case entry.HasTTLOrTag() && e.isDead(entry):
		return math.MaxInt64
	case order == "lfu":
		return -int64(e.frequencyOf(entry))
	case order == "random" && entry.Tag() == 0:
		return 0
	case order == "ttl" && entry.Tag() == 0:
		return -entry.ExpireAt()
	}
	return int64(e.idleSeconds(entry))
}

// sampleVictims refills the queue, unless no entry has the class. Looking at many at once overlaps
// their cache misses, and picks better than as many small samples would.
func (e *Engine) sampleVictims(class hashtable.EntryClass) (found bool) {
	const victims = 16
	total := 0
	for from := range e.keyTables {
		total += from.table().Count(class)
	}
	if total == 0 {
		return false
	}
	v := &e.eviction
	sampled, places := v.sampled[:0], v.places[:0]
	for len(sampled) < min(victims*v.samples, 2*total) {
		from := e.pickKeyTable(class, rand.IntN(total))
		for sampled = from.table().Sample(sampled, class); len(places) < len(sampled); {
			places = append(places, from)
		}
	}
	v.sampled, v.places, v.queue, v.queueOf = sampled, places, v.queue[:0], class
	var scratch [2 * victims]candidate
	best := scratch[:min(len(scratch), max(1, min(len(sampled), total)/v.samples))]
	for _, c := range slices.Backward(e.chooseBest(best, sampled)) {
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
func (e *Engine) chooseBest(best []candidate, sample []hashtable.Entry) []candidate {
	for index, entry := range sample {
		rank, at := e.rankOf(entry), min(index, len(best))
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

func (e *Engine) keyTables(yield func(keyTable) bool) {
	for _, db := range e.dbs {
		if !yield(keyTable{db, false}) || !yield(keyTable{db, true}) {
			return
		}
	}
}

// pickKeyTable returns the table that has the nth of all entries of a class.
func (e *Engine) pickKeyTable(class hashtable.EntryClass, n int) (from keyTable) {
	for from = range e.keyTables {
		if n -= from.table().Count(class); n < 0 {
			break
		}
	}
	return from
}
