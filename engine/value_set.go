package engine

import (
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/listpack"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// setOfTexts is the first byte of a packed set that is a listpack.List. Any other is the width of sortedInts.
const setOfTexts = 0

// A setValue is a key's members: packed in its entry, or a table once they outgrow that.
// It stays packed wherever Redis's does, and so has the same order: integers sorted, and other
// members as they came. With no entry it is empty, and the first add creates the key.
type setValue struct {
	db    *database
	key   []byte
	entry hashtable.Entry
	// temporary marks the result of a calculation, which is under no key until it is stored.
	temporary bool

	value []byte           // while packed; nil before the first member
	table *hashtable.Table // nil while packed
}

func (c *session) readSet(key []byte) (setValue, error) {
	e, err := c.readAs(key, kindSet)
	return c.db.setIn(key, e), err
}

func (c *session) editSet(key []byte) (setValue, error) {
	e, err := c.editAs(key, kindSet)
	return c.db.setIn(key, e), err
}

func (db *database) setIn(key []byte, e hashtable.Entry) setValue {
	s := setValue{db: db, key: key, entry: e}
	if e.Exists() && e.Boxed() {
		boxed, _ := db.engine.objects.of(e).(tableObject)
		s.table = boxed.Table
	} else {
		s.value = valueOf(e)
	}
	return s
}

func (s *setValue) isIntegers() bool { return len(s.value) > 0 && s.value[0] != setOfTexts }

func (s *setValue) integers() sortedInts { return sortedInts{s.value[1:], int(s.value[0])} }

func (s *setValue) texts() listpack.List { return s.value[min(1, len(s.value)):] }

func (s *setValue) len() int {
	switch {
	case s.table != nil:
		return s.table.Len()
	case s.isIntegers():
		return s.integers().len()
	}
	return s.texts().Len()
}

func (s *setValue) has(member []byte) bool {
	if s.table != nil {
		return s.table.Find(member).Exists()
	}
	_, size := s.findPacked(member)
	return size > 0
}

// findPacked returns where a member lies in the value. Its size is 0 if it is missing.
func (s *setValue) findPacked(member []byte) (at, size int) {
	if s.isIntegers() {
		if n, ok := resp.ParseInt(member); ok {
			integers := s.integers()
			if i, found := integers.search(n); found {
				return 1 + i*integers.width, integers.width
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

// members yields each member. They all stay valid until the set changes.
func (s *setValue) members(yield func([]byte) bool) {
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
		for i := range integers.len() {
			if digits = strconv.AppendInt(digits[len(digits):], integers.at(i), 10); !yield(digits) {
				return
			}
		}
	default:
		s.texts().All()(yield)
	}
}

func (s setValue) elements() elements {
	if s.isIntegers() {
		return elements{count: s.len(), integers: s.integers()}
	}
	return elements{count: s.len(), table: s.table, list: s.texts()}
}

// random returns any member of a set that has some. An integer is spelled out in scratch.
func (s *setValue) random(scratch []byte) (member []byte) {
	if s.table != nil {
		return s.table.Random().Key()
	}
	i := rand.IntN(s.len())
	if s.isIntegers() {
		return strconv.AppendInt(scratch, s.integers().at(i), 10)
	}
	member, _ = s.texts().At(s.texts().Skip(0, i))
	return member
}

func (s *setValue) add(member []byte) (added bool) {
	if added = !s.has(member); added {
		s.insert(member)
	}
	return added
}

// insert adds a member that the set lacks.
func (s *setValue) insert(member []byte) {
	if s.table == nil {
		if s.addPacked(member) {
			return
		}
		s.unpack()
	}
	s.table.Insert(member, hashtable.Shape{}, 0)
}

func (s *setValue) addPacked(member []byte) (fits bool) {
	if n, ok := resp.ParseInt(member); ok && (s.value == nil || s.isIntegers()) {
		return s.addInteger(n)
	}
	return s.addText(member)
}

func (s *setValue) addText(member []byte) (fits bool) {
	limits, size := &s.db.engine.limits, listpack.ElementSize(member)
	if len(member) > limits.setValue || s.len() >= limits.setEntries || len(s.value)+size > maxPackedBytes {
		return false
	}
	if s.value == nil || s.isIntegers() {
		texts := append(make(listpack.List, 0, 256), setOfTexts)
		for digits := range s.members {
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
func (s *setValue) splice(at, cut, gap int) []byte {
	switch {
	case s.temporary:
		tail, size := s.value[at+cut:], len(s.value)-cut+gap
		s.value = slices.Grow(s.value, max(0, gap-cut))[:size]
		copy(s.value[at+gap:], tail)
		return s.value[at : at+gap]
	case s.entry.Exists():
		s.entry = s.db.keys.Splice(s.entry, at, cut, gap)
	default:
		s.entry = s.db.put(s.key, s.entry, hashtable.Shape{Kind: kindSet}, gap)
	}
	s.value = s.entry.Value()
	return s.value[at : at+gap]
}

func (s *setValue) unpack() {
	table := hashtable.New(s.db.engine.arena)
	for member := range s.members {
		table.Insert(member, hashtable.Shape{}, 0)
	}
	if s.table, s.value = table, nil; !s.temporary {
		s.entry = s.db.putObject(s.key, s.entry, keptShape(s.entry, kindSet), tableObject{table})
	}
}

// unpackFor makes an empty temporary set a table with room for so many members.
func (s *setValue) unpackFor(members int) {
	s.table = hashtable.New(s.db.engine.arena)
	s.table.Reserve(members)
}

func (s *setValue) delete(member []byte) (found bool) {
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

// deleteChosen removes the members of a packed set that have these indexes.
func (s *setValue) deleteChosen(from *elements, chosen choice) {
	bytes, kept, unit := s.value[1:], 0, max(1, from.integers.width)
	for i, place := 0, 0; i < from.count; i++ {
		next := from.skip(place, 1)
		if !chosen.has(i) {
			kept += copy(bytes[kept:], bytes[place*unit:next*unit])
		}
		place = next
	}
	s.splice(1+kept, len(bytes)-kept, 0)
}

func (s *setValue) isEmpty() bool { return len(s.value) <= 1 && (s.table == nil || s.table.Len() == 0) }

// changed announces a change, and deletes the key if its last member has gone.
func (s *setValue) changed(event string) {
	s.db.changed(s.key, classSet, event)
	if s.isEmpty() {
		s.db.delete(s.key, s.entry)
	}
}

// store makes a temporary set a key's value, whatever that was. An empty one deletes the key.
func (s *setValue) store(key []byte, event string) {
	old, shape := s.db.edit(key), hashtable.Shape{Kind: kindSet}
	switch {
	case s.isEmpty():
		if s.discard(); old.Exists() {
			s.db.delete(key, old)
		}
		return
	case s.table != nil:
		s.db.putObject(key, old, shape, tableObject{s.table})
	default:
		s.db.putValue(key, old, shape, s.value)
	}
	s.db.changed(key, classSet, event)
}

// discard frees a temporary set.
func (s *setValue) discard() {
	if s.table != nil {
		s.db.engine.objects.discard(tableObject{s.table})
	}
}
