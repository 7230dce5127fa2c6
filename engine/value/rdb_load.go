package value

import (
	"encoding/binary"
	"errors"

	"github.com/tiercel-cache/tiercel/engine/ds/bloom"
	"github.com/tiercel-cache/tiercel/engine/ds/btree"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/listpack"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A Loader gives keys the values that come next in RDB. It gathers a small collection in its packed
// form, where adding the elements one by one would search and move it for each.
type Loader struct {
	*rdb.Decoder
	Gathered []byte
	count    int
	// expireTimes are those of the fields gathered.
	expireTimes []int64
	// names has a bit set for each name gathered, to spare most a search for their double.
	names [128]uint64
}

// Load fills a missing key and announces nothing. It returns the zero Entry for a collection without
// elements. After a fault the key may hold part of the value.
func (l *Loader) Load(db *keyspace.DB, key []byte, kind rdb.Kind) hashtable.Entry {
	switch kind {
	case rdb.String:
		return db.PutValue(key, hashtable.Entry{}, hashtable.Shape{Kind: keyspace.KindString}, l.Bytes())
	case rdb.List:
		l.list(db, key)
	case rdb.Set:
		l.set(&Set{db: db, key: key})
	case rdb.SortedSet:
		l.zset(&ZSet{db: db, key: key})
	case rdb.Hash:
		l.hash(&Hash{DB: db, Key: key})
	case rdb.Stream:
		l.Stream(CreateStream(db, key))
	case rdb.Module:
		filter := bloom.New(db.Keyspace.Arena, 0)
		db.PutObject(key, hashtable.Entry{}, hashtable.Shape{Kind: keyspace.KindBloom}, BloomObject{filter})
		l.Bloom(filter)
	}
	return db.Keys.Find(key)
}

// collect offers the elements to gather, after a header of zeros, until it declines one. Store then
// makes the key of what there is, and add takes the rest.
func (l *Loader) collect(header int, gather func(*rdb.Element) bool, store func(), add func(*rdb.Element) bool) {
	l.Gathered, l.count = append(l.Gathered[:0], make([]byte, header)...), 0
	clear(l.names[:])
	gathering := true
	endGathering := func() {
		if gathering && l.count > 0 {
			store()
		}
		gathering = false
	}
	l.Elements(func(e *rdb.Element) bool {
		if gathering && len(l.Gathered) < maxPackedBytes/2 && gather(e) {
			l.count++
			return true
		}
		endGathering()
		return add(e)
	})
	endGathering()
}

// mayRepeat is false for most names that have not come before.
func (l *Loader) mayRepeat(name []byte) bool {
	hash := hashtable.Hash(name)
	word, bit := &l.names[hash>>6%uint64(len(l.names))], uint64(1)<<(hash%64)
	was := *word
	*word |= bit
	return was&bit != 0
}

func (l *Loader) repeatsInPairs(header int, name []byte) (found bool) {
	if l.mayRepeat(name) {
		_, _, found = listpack.List(l.Gathered[header:]).FindPair(name)
	}
	return found
}

func (l *Loader) areDistinct(pairs listpack.List) bool {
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

func (l *Loader) store(db *keyspace.DB, key []byte, kind hashtable.Kind) hashtable.Entry {
	return db.PutValue(key, hashtable.Entry{}, hashtable.Shape{Kind: kind}, l.Gathered)
}

func (l *Loader) hash(h *Hash) {
	limits := &h.DB.Keyspace.Limits
	if l.ShortHash(func(texts []byte, fields int) bool { // they are a listpack.List as they lie
		fits := fields <= packedFields(limits) && limits.HashValue >= rdb.ShortLength && l.areDistinct(texts)
		if fits {
			h.fill(texts, fields)
		}
		return fits
	}) {
		return
	}
	l.expireTimes = l.expireTimes[:0]
	l.collect(0, func(e *rdb.Element) bool {
		if l.count >= packedFields(limits) || max(len(e.Name), len(e.Value)) > limits.HashValue || l.repeatsInPairs(0, e.Name) {
			return false
		}
		l.Gathered, l.expireTimes = listpack.List(l.Gathered).Append(e.Name).Append(e.Value), append(l.expireTimes, e.ExpireAt)
		return true
	}, func() {
		h.fill(l.Gathered, l.count)
		for i, expireAt := range l.expireTimes {
			if expireAt != 0 {
				h.setPackedExpireAt(i, expireAt)
			}
		}
	}, func(e *rdb.Element) bool {
		if h.table == nil && max(len(e.Name), len(e.Value)) <= limits.HashValue {
			added := h.Set(e.Name, e.Value)
			if e.ExpireAt != 0 {
				h.SetExpireAt(e.Name, e.ExpireAt)
			}
			return added
		}
		if h.table == nil {
			h.unpack()
		}
		if h.table.Find(e.Name).Exists() {
			return false
		}
		ks := h.DB.Keyspace // a long name is not read again once it is stored
		ks.Arena.Copy(h.table.Insert(e.Name, hashtable.Shape{ExpireAt: e.ExpireAt}, len(e.Value)).Value(), e.Value)
		if e.ExpireAt != 0 {
			ks.ExpectFieldExpiry(fieldExpiry{})
		}
		return true
	})
}

func (l *Loader) set(s *Set) {
	limits := &s.db.Keyspace.Limits
	l.collect(1, func(e *rdb.Element) bool {
		if _, integer := resp.ParseInt(e.Name); integer && l.count == 0 || l.count >= limits.SetEntries || len(e.Name) > limits.SetValue ||
			l.mayRepeat(e.Name) && (&Set{value: l.Gathered}).Has(e.Name) {
			return false
		}
		l.Gathered = listpack.List(l.Gathered).Append(e.Name)
		return true
	}, func() {
		*s = SetIn(s.db, s.key, l.store(s.db, s.key, keyspace.KindSet))
	}, func(e *rdb.Element) bool { return s.Add(e.Name) })
}

func (l *Loader) zset(z *ZSet) {
	var last int // the offset of the last pair
	// Members are saved in no order, and the set must not take more room than it did before.
	const leastGrowth, growthShare = 1024, 32
	ks, packAt := z.db.Keyspace, leastGrowth
	l.collect(zsetHeader, func(e *rdb.Element) bool {
		next := Scored{e.Name, e.Score}
		if l.count > 0 {
			if previous, _ := scoredAt(l.Gathered, last); CompareScored(previous, next) >= 0 {
				return false
			}
		}
		if !packsZSet(&z.db.Keyspace.Limits, l.count+1, len(e.Name), len(l.Gathered)+btree.ScoreSize) || l.repeatsInPairs(zsetHeader, e.Name) {
			return false
		}
		last, l.Gathered = len(l.Gathered), appendScored(l.Gathered, next)
		return true
	}, func() {
		binary.LittleEndian.PutUint32(l.Gathered, uint32(l.count))
		*z = ZSetIn(z.db, z.key, l.store(z.db, z.key, keyspace.KindSortedSet))
	}, func(e *rdb.Element) bool {
		if z.large != nil && z.Len() >= packAt {
			packAt += leastGrowth + packAt/growthShare
			if ks.Arena.Load() > ks.Memory.Budget.DataRoom()/4*3 {
				z.large.Pack()
			}
		}
		return z.put(e.Name, e.Score)
	})
	if z.large != nil {
		z.large.Pack()
	}
}

func (l *Loader) list(db *keyspace.DB, key []byte) {
	b := ListBuilder{Ks: db.Keyspace, Run: l.Gathered[:0]}
	l.Elements(func(element *rdb.Element) bool {
		b.Add(element.Name)
		return true
	})
	b.Store(db, key, hashtable.Entry{})
	l.Gathered = b.Run
}

// LoadPayload fills a missing key with what DUMP answered, as a loader does.
func LoadPayload(db *keyspace.DB, key, payload []byte) (hashtable.Entry, error) {
	d, err := rdb.OpenPayload(payload)
	if err != nil {
		return hashtable.Entry{}, resp.Error("ERR DUMP payload version or checksum are wrong")
	}
	if !db.Keyspace.Replaying {
		d.Afford = db.Keyspace.Memory.AffordRestoring
	}
	e := (&Loader{Decoder: d}).Load(db, key, d.Value())
	switch err := d.Err(); {
	case errors.Is(err, memory.ErrFull):
		return e, memory.ErrFull
	case err != nil:
		return e, resp.Errorf("ERR Bad data format: %v", err)
	case !e.Exists():
		return e, resp.Error("ERR Bad data format")
	}
	return e, nil
}
