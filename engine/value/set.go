package value

import (
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/listpack"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// setOfTexts is the first byte of a packed set that is a listpack.List. Any other is the width of IntSet.
const setOfTexts = 0

// A Set is a key's members: packed in its entry, or a table once they outgrow that.
// It stays packed wherever Redis's does, and so has the same order: integers sorted, and other
// members as they came. With no entry it is empty, and the first Add creates the key.
type Set struct {
	db    *keyspace.DB
	key   []byte
	entry hashtable.Entry
	// temporary marks the result of a calculation, which is under no key until it is stored.
	temporary bool

	value []byte           // while packed; nil before the first member
	table *hashtable.Table // nil while packed
}

func ReadSet(tx *keyspace.Tx, key []byte) (Set, error) {
	e, err := tx.ReadAs(key, keyspace.KindSet)
	return SetIn(tx.DB, key, e), err
}

func EditSet(tx *keyspace.Tx, key []byte) (Set, error) {
	e, err := tx.EditAs(key, keyspace.KindSet)
	return SetIn(tx.DB, key, e), err
}

func SetIn(db *keyspace.DB, key []byte, e hashtable.Entry) Set {
	s := Set{db: db, key: key, entry: e}
	if e.Exists() && e.Boxed() {
		boxed, _ := db.Keyspace.Objects.Of(e).(tableObject)
		s.table = boxed.Table
	} else {
		s.value = Of(e)
	}
	return s
}

// IsPacked reports whether the set lies in its key's entry.
func (s *Set) IsPacked() bool { return s.table == nil }

func (s *Set) isIntegers() bool { return len(s.value) > 0 && s.value[0] != setOfTexts }

func (s *Set) integers() IntSet { return IntSet{s.value[1:], int(s.value[0])} }

func (s *Set) texts() listpack.List { return s.value[min(1, len(s.value)):] }

func (s *Set) Len() int {
	switch {
	case s.table != nil:
		return s.table.Len()
	case s.isIntegers():
		return s.integers().Len()
	}
	return s.texts().Len()
}

func (s *Set) Has(member []byte) bool {
	if s.table != nil {
		return s.table.Find(member).Exists()
	}
	_, size := s.findPacked(member)
	return size > 0
}

// findPacked returns where a member lies in the value. Its size is 0 if it is missing.
func (s *Set) findPacked(member []byte) (at, size int) {
	if s.isIntegers() {
		if n, ok := resp.ParseInt(member); ok {
			integers := s.integers()
			if i, found := integers.search(n); found {
				return 1 + i*integers.Width, integers.Width
			}
		}
		return 0, 0
	}
	for offset, texts := 0, s.texts(); offset < len(texts); {
		text, next := texts.At(offset)
		if listpack.Equal(text, member) {
			return 1 + offset, next - offset
		}
		offset = next
	}
	return 0, 0
}

// Members yields each member. They all stay valid until the set changes.
func (s *Set) Members(yield func([]byte) bool) {
	switch {
	case s.table != nil:
		for e := range s.table.All() {
			if !yield(e.Key()) {
				return
			}
		}
	case s.isIntegers():
		integers := s.integers()
		digits := make([]byte, 0, 3*len(integers.bytes))
		for i := range integers.Len() {
			digits = strconv.AppendInt(digits[len(digits):], integers.At(i), 10)
			if !yield(digits) {
				return
			}
		}
	default:
		s.texts().All()(yield)
	}
}

func (s Set) Elements() Elements {
	if s.isIntegers() {
		return Elements{Count: s.Len(), Integers: s.integers()}
	}
	return Elements{Count: s.Len(), Table: s.table, List: s.texts()}
}

// Random returns any member of a set that has some. An integer is spelled out in scratch.
func (s *Set) Random(scratch []byte) (member []byte) {
	if s.table != nil {
		return s.table.Random().Key()
	}
	i := rand.IntN(s.Len())
	if s.isIntegers() {
		return strconv.AppendInt(scratch, s.integers().At(i), 10)
	}
	member, _ = s.texts().At(s.texts().Skip(0, i))
	return member
}

func (s *Set) Add(member []byte) (added bool) {
	added = !s.Has(member)
	if added {
		s.insert(member)
	}
	return added
}

// insert adds a member that the set lacks.
func (s *Set) insert(member []byte) {
	if s.table == nil {
		if s.addPacked(member) {
			return
		}
		s.unpack()
	}
	s.table.Insert(member, hashtable.Shape{}, 0)
}

func (s *Set) addPacked(member []byte) (fits bool) {
	if n, ok := resp.ParseInt(member); ok && (s.value == nil || s.isIntegers()) {
		return s.addInteger(n)
	}
	return s.addText(member)
}

func (s *Set) addText(member []byte) (fits bool) {
	limits, size := &s.db.Keyspace.Limits, listpack.ElementSize(member)
	if len(member) > limits.SetValue || s.Len() >= limits.SetEntries || len(s.value)+size > maxPackedBytes {
		return false
	}
	if s.value == nil || s.isIntegers() {
		texts := append(make(listpack.List, 0, 256), setOfTexts)
		for digits := range s.Members {
			texts = texts.Append(digits)
		}
		texts = texts.Append(member)
		copy(s.splice(0, len(s.value), len(texts)), texts)
	} else {
		listpack.List(s.splice(len(s.value), 0, size)[:0]).Append(member)
	}
	return true
}

// splice replaces cut bytes of the value, from at on, with a gap that it returns to be filled.
func (s *Set) splice(at, cut, gap int) []byte {
	switch {
	case s.temporary:
		tail, size := s.value[at+cut:], len(s.value)-cut+gap
		s.value = slices.Grow(s.value, max(0, gap-cut))[:size]
		copy(s.value[at+gap:], tail)
		return s.value[at : at+gap]
	case s.entry.Exists():
		s.entry = s.db.Keys.Splice(s.entry, at, cut, gap)
	default:
		s.entry = s.db.Put(s.key, s.entry, hashtable.Shape{Kind: keyspace.KindSet}, gap)
	}
	s.value = s.entry.Value()
	return s.value[at : at+gap]
}

func (s *Set) unpack() {
	table := hashtable.New(s.db.Keyspace.Arena)
	for member := range s.Members {
		table.Insert(member, hashtable.Shape{}, 0)
	}
	s.table, s.value = table, nil
	if !s.temporary {
		s.entry = s.db.PutObject(s.key, s.entry, keptShape(s.entry, keyspace.KindSet), tableObject{table})
	}
}

// unpackFor makes an empty temporary set a table with room for so many members.
func (s *Set) unpackFor(members int) {
	s.table = hashtable.New(s.db.Keyspace.Arena)
	s.table.Reserve(members)
}

func (s *Set) Delete(member []byte) (found bool) {
	if s.table != nil {
		e := s.table.Find(member)
		if e.Exists() {
			s.table.Remove(e)
		}
		return e.Exists()
	}
	at, size := s.findPacked(member)
	if size > 0 {
		s.splice(at, size, 0)
	}
	return size > 0
}

// DeleteChosen removes the members of a packed set that have these indexes.
func (s *Set) DeleteChosen(from *Elements, chosen func(index int) bool) {
	bytes, kept, unit := s.value[1:], 0, max(1, from.Integers.Width)
	for i, place := 0, 0; i < from.Count; i++ {
		next := from.Skip(place, 1)
		if !chosen(i) {
			kept += copy(bytes[kept:], bytes[place*unit:next*unit])
		}
		place = next
	}
	s.splice(1+kept, len(bytes)-kept, 0)
}

// Clear removes all members. Changed frees their memory with the key.
func (s *Set) Clear() { s.value, s.table = nil, nil }

func (s *Set) IsEmpty() bool { return len(s.value) <= 1 && (s.table == nil || s.table.Len() == 0) }

// Changed announces a change, and deletes the key if its last member has gone.
func (s *Set) Changed(event string) {
	s.db.Changed(s.key, keyspace.ClassSet, event)
	if s.IsEmpty() {
		s.db.Delete(s.key, s.entry)
	}
}

// PutSet makes some distinct members a key's value in place of old, and announces nothing.
func PutSet(db *keyspace.DB, key []byte, old hashtable.Entry, shape hashtable.Shape, members [][]byte) {
	s := Set{db: db, temporary: true}
	if limits := &db.Keyspace.Limits; len(members) > limits.SetEntries && !packsIntegers(limits, len(members)) {
		s.unpackFor(len(members))
	}
	for _, member := range members {
		s.insert(member)
	}
	s.putUnder(key, old, shape)
}

// putUnder makes a temporary set a key's value.
func (s *Set) putUnder(key []byte, old hashtable.Entry, shape hashtable.Shape) {
	shape.Kind = keyspace.KindSet
	if s.table != nil {
		s.db.PutObject(key, old, shape, tableObject{s.table})
	} else {
		s.db.PutValue(key, old, shape, s.value)
	}
}

// Discard frees a temporary set.
func (s *Set) Discard() {
	if s.table != nil {
		s.db.Keyspace.Objects.Discard(tableObject{s.table})
	}
}
