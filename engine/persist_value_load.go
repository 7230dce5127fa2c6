package engine

import (
	"encoding/binary"

	"github.com/tiercel-cache/tiercel/engine/ds/bloom"
	"github.com/tiercel-cache/tiercel/engine/ds/btree"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/listpack"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A valueLoader gives keys the values that come next in RDB. It gathers a small collection in its packed
// form, where adding the elements one by one would search and move it for each.
type valueLoader struct {
	*rdb.Decoder
	gathered []byte
	count    int
	// expiry times are those of the fields gathered.
	expireTimes []int64
	// names has a bit set for each name gathered, to spare most a search for their double.
	names [128]uint64
}

// load fills a missing key and announces nothing. It returns the zero Entry for a collection without
// elements. After a fault the key may hold part of the value.
func (l *valueLoader) load(db *database, key []byte, kind rdb.Kind) hashtable.Entry {
	switch kind {
	case rdb.String:
		return db.putValue(key, hashtable.Entry{}, hashtable.Shape{Kind: kindString}, l.Bytes())
	case rdb.List:
		l.list(&listValue{db: db, key: key})
	case rdb.Set:
		l.set(&setValue{db: db, key: key})
	case rdb.SortedSet:
		l.zset(&zsetValue{db: db, key: key})
	case rdb.Hash:
		l.hash(&hash{db: db, key: key})
	case rdb.Stream:
		l.Stream(db.createStream(key))
	case rdb.Module:
		filter := bloom.New(db.engine.arena, 0)
		db.putObject(key, hashtable.Entry{}, hashtable.Shape{Kind: kindBloom}, bloomObject{filter})
		l.Bloom(filter)
	}
	return db.keys.Find(key)
}

// collect offers the elements to gather, after a header of zeros, until it declines one. Store then
// makes the key of what there is, and add takes the rest.
func (l *valueLoader) collect(header int, gather func(*rdb.Element) bool, store func(), add func(*rdb.Element) bool) {
	l.gathered, l.count = append(l.gathered[:0], make([]byte, header)...), 0
	clear(l.names[:])
	gathering := true
	endGathering := func() {
		if gathering && l.count > 0 {
			store()
		}
		gathering = false
	}
	l.Elements(func(e *rdb.Element) bool {
		if gathering && len(l.gathered) < maxPackedBytes/2 && gather(e) {
			l.count++
			return true
		}
		endGathering()
		return add(e)
	})
	endGathering()
}

// mayRepeat is false for most names that have not come before.
func (l *valueLoader) mayRepeat(name []byte) bool {
	hash := hashtable.Hash(name)
	word, bit := &l.names[hash>>6%uint64(len(l.names))], uint64(1)<<(hash%64)
	was := *word
	*word |= bit
	return was&bit != 0
}

func (l *valueLoader) repeatsInPairs(header int, name []byte) (found bool) {
	if l.mayRepeat(name) {
		_, _, found = listpack.List(l.gathered[header:]).FindPair(name)
	}
	return found
}

func (l *valueLoader) areDistinct(pairs listpack.List) bool {
	clear(l.names[:])
	for offset := 0; offset < len(pairs); {
		name, value := pairs.At(offset)
		if l.mayRepeat(name) {
			if _, _, found := pairs[:offset].FindPair(name); found {
				return false
			}
		}
		_, offset = pairs.At(value)
	}
	return true
}

func (l *valueLoader) store(db *database, key []byte, kind hashtable.Kind) hashtable.Entry {
	return db.putValue(key, hashtable.Entry{}, hashtable.Shape{Kind: kind}, l.gathered)
}

func (l *valueLoader) hash(h *hash) {
	limits := &h.db.engine.limits
	if l.ShortHash(func(texts []byte, fields int) bool { // they are a listpack.List as they lie
		fits := fields <= limits.packedFields() && limits.hashValue >= rdb.ShortLength && l.areDistinct(texts)
		if fits {
			h.fill(texts, fields)
		}
		return fits
	}) {
		return
	}
	l.expireTimes = l.expireTimes[:0]
	l.collect(0, func(e *rdb.Element) bool {
		if l.count >= limits.packedFields() || max(len(e.Name), len(e.Value)) > limits.hashValue || l.repeatsInPairs(0, e.Name) {
			return false
		}
		l.gathered, l.expireTimes = listpack.List(l.gathered).Append(e.Name).Append(e.Value), append(l.expireTimes, e.ExpireAt)
		return true
	}, func() {
		h.fill(l.gathered, l.count)
		for i, expireAt := range l.expireTimes {
			if expireAt != 0 {
				h.setPackedExpireAt(i, expireAt)
			}
		}
	}, func(e *rdb.Element) bool {
		added := h.set(e.Name, e.Value)
		if e.ExpireAt != 0 {
			h.setExpireAt(e.Name, e.ExpireAt)
		}
		return added
	})
}

func (l *valueLoader) set(s *setValue) {
	limits := &s.db.engine.limits
	l.collect(1, func(e *rdb.Element) bool {
		if _, integer := resp.ParseInt(e.Name); integer && l.count == 0 || l.count >= limits.setEntries || len(e.Name) > limits.setValue ||
			l.mayRepeat(e.Name) && (&setValue{value: l.gathered}).has(e.Name) {
			return false
		}
		l.gathered = listpack.List(l.gathered).Append(e.Name)
		return true
	}, func() {
		*s = s.db.setIn(s.key, l.store(s.db, s.key, kindSet))
	}, func(e *rdb.Element) bool { return s.add(e.Name) })
}

func (l *valueLoader) zset(z *zsetValue) {
	var last int // the offset of the last pair
	// Members are saved in no order, and the set must not take more room than it did before.
	const leastGrowth, growthShare = 1024, 32
	engine, packAt := z.db.engine, leastGrowth
	l.collect(zsetHeader, func(e *rdb.Element) bool {
		next := scored{e.Name, e.Score}
		if l.count > 0 {
			if previous, _ := scoredAt(l.gathered, last); compareScored(previous, next) >= 0 {
				return false
			}
		}
		if !z.db.engine.limits.packsZSet(l.count+1, len(e.Name), len(l.gathered)+btree.ScoreSize) || l.repeatsInPairs(zsetHeader, e.Name) {
			return false
		}
		last, l.gathered = len(l.gathered), appendScored(l.gathered, next)
		return true
	}, func() {
		binary.LittleEndian.PutUint32(l.gathered, uint32(l.count))
		*z = z.db.zsetIn(z.key, l.store(z.db, z.key, kindSortedSet))
	}, func(e *rdb.Element) bool {
		if z.large != nil && z.len() >= packAt {
			if packAt += leastGrowth + packAt/growthShare; engine.arena.Load() > engine.memory.budget.DataRoom()/4*3 {
				z.large.Pack()
			}
		}
		return z.put(e.Name, e.Score)
	})
	if z.large != nil {
		z.large.Pack()
	}
}

func (l *valueLoader) list(list *listValue) {
	b := listBuilder{engine: list.db.engine, run: l.gathered[:0]}
	l.Elements(func(element *rdb.Element) bool {
		b.add(element.Name)
		return true
	})
	if !b.isEmpty() {
		b.store(list)
	}
	l.gathered = b.run
}
