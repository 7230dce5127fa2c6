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
	DB    *keyspace.DB
	key   []byte
	Entry hashtable.Entry
	// Temporary marks the result of a calculation, which is under no key until it is stored.
	Temporary bool

	value []byte           // while packed; nil before the first member
	Table *hashtable.Table // nil while packed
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
	s := Set{DB: db, key: key, Entry: e}
	if e.Exists() && e.Boxed() {
		boxed, _ := db.Keyspace.Objects.Of(e).(tableObject)
		s.Table = boxed.Table
	} else {
		s.value = Of(e)
	}
	return s
}

func (s *Set) IsIntegers() bool { return len(s.value) > 0 && s.value[0] != setOfTexts }

func (s *Set) Integers() IntSet { return IntSet{s.value[1:], int(s.value[0])} }

func (s *Set) Texts() listpack.List { return s.value[min(1, len(s.value)):] }

func (s *Set) Len() int {
	switch {
	case s.Table != nil:
		return s.Table.Len()
	case s.IsIntegers():
		return s.Integers().Len()
	}
	return s.Texts().Len()
}

func (s *Set) Has(member []byte) bool {
	if s.Table != nil {
		return s.Table.Find(member).Exists()
	}
	_, size := s.findPacked(member)
	return size > 0
}

// findPacked returns where a member lies in the value. Its size is 0 if it is missing.
func (s *Set) findPacked(member []byte) (at, size int) {
	if s.IsIntegers() {
		if n, ok := resp.ParseInt(member); ok {
			integers := s.Integers()
			if i, found := integers.search(n); found {
				return 1 + i*integers.Width, integers.Width
			}
		}
		return 0, 0
	}
	for offset, texts := 0, s.Texts(); offset < len(texts); {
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
	case s.Table != nil:
		for e := range s.Table.All() {
			if !yield(e.Key()) {
				return
			}
		}
	case s.IsIntegers():
		integers := s.Integers()
		digits := make([]byte, 0, 3*len(integers.bytes))
		for i := range integers.Len() {
			digits = strconv.AppendInt(digits[len(digits):], integers.At(i), 10)
			if !yield(digits) {
				return
			}
		}
	default:
		s.Texts().All()(yield)
	}
}

func (s Set) Elements() Elements {
	if s.IsIntegers() {
		return Elements{Count: s.Len(), Integers: s.Integers()}
	}
	return Elements{Count: s.Len(), Table: s.Table, List: s.Texts()}
}

// Random returns any member of a set that has some. An integer is spelled out in scratch.
func (s *Set) Random(scratch []byte) (member []byte) {
	if s.Table != nil {
		return s.Table.Random().Key()
	}
	i := rand.IntN(s.Len())
	if s.IsIntegers() {
		return strconv.AppendInt(scratch, s.Integers().At(i), 10)
	}
	member, _ = s.Texts().At(s.Texts().Skip(0, i))
	return member
}

func (s *Set) Add(member []byte) (added bool) {
	added = !s.Has(member)
	if added {
		s.Insert(member)
	}
	return added
}

// Insert adds a member that the set lacks.
func (s *Set) Insert(member []byte) {
	if s.Table == nil {
		if s.addPacked(member) {
			return
		}
		s.Unpack()
	}
	s.Table.Insert(member, hashtable.Shape{}, 0)
}

func (s *Set) addPacked(member []byte) (fits bool) {
	if n, ok := resp.ParseInt(member); ok && (s.value == nil || s.IsIntegers()) {
		return s.addInteger(n)
	}
	return s.addText(member)
}

func (s *Set) addText(member []byte) (fits bool) {
	limits, size := &s.DB.Keyspace.Limits, listpack.ElementSize(member)
	if len(member) > limits.SetValue || s.Len() >= limits.SetEntries || len(s.value)+size > maxPackedBytes {
		return false
	}
	if s.value == nil || s.IsIntegers() {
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
	case s.Temporary:
		tail, size := s.value[at+cut:], len(s.value)-cut+gap
		s.value = slices.Grow(s.value, max(0, gap-cut))[:size]
		copy(s.value[at+gap:], tail)
		return s.value[at : at+gap]
	case s.Entry.Exists():
		s.Entry = s.DB.Keys.Splice(s.Entry, at, cut, gap)
	default:
		s.Entry = s.DB.Put(s.key, s.Entry, hashtable.Shape{Kind: keyspace.KindSet}, gap)
	}
	s.value = s.Entry.Value()
	return s.value[at : at+gap]
}

func (s *Set) Unpack() {
	table := hashtable.New(s.DB.Keyspace.Arena)
	for member := range s.Members {
		table.Insert(member, hashtable.Shape{}, 0)
	}
	s.Table, s.value = table, nil
	if !s.Temporary {
		s.Entry = s.DB.PutObject(s.key, s.Entry, keptShape(s.Entry, keyspace.KindSet), tableObject{table})
	}
}

// UnpackFor makes an empty temporary set a table with room for so many members.
func (s *Set) UnpackFor(members int) {
	s.Table = hashtable.New(s.DB.Keyspace.Arena)
	s.Table.Reserve(members)
}

func (s *Set) Delete(member []byte) (found bool) {
	if s.Table != nil {
		e := s.Table.Find(member)
		if e.Exists() {
			s.Table.Remove(e)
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
func (s *Set) Clear() { s.value, s.Table = nil, nil }

func (s *Set) IsEmpty() bool { return len(s.value) <= 1 && (s.Table == nil || s.Table.Len() == 0) }

// Changed announces a change, and deletes the key if its last member has gone.
func (s *Set) Changed(event string) {
	s.DB.Changed(s.key, keyspace.ClassSet, event)
	if s.IsEmpty() {
		s.DB.Delete(s.key, s.Entry)
	}
}

// Store makes a temporary set a key's value, whatever that was. An empty one deletes the key.
func (s *Set) Store(key []byte, event string) {
	old, shape := s.DB.Edit(key), hashtable.Shape{Kind: keyspace.KindSet}
	switch {
	case s.IsEmpty():
		s.Discard()
		if old.Exists() {
			s.DB.Delete(key, old)
		}
		return
	case s.Table != nil:
		s.DB.PutObject(key, old, shape, tableObject{s.Table})
	default:
		s.DB.PutValue(key, old, shape, s.value)
	}
	s.DB.Changed(key, keyspace.ClassSet, event)
}

// Discard frees a temporary set.
func (s *Set) Discard() {
	if s.Table != nil {
		s.DB.Keyspace.Objects.Discard(tableObject{s.Table})
	}
}
