package value

import (
	"encoding/binary"
	"slices"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/quicklist"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
)

// listCountSize is the length of the count of elements that starts a packed list.
const listCountSize = 2

// A List is a key's elements: a count and one run in its entry, or a quicklist once they outgrow
// that. With no entry it is empty, and the first Insert creates the key.
type List struct {
	db    *keyspace.DB
	key   []byte
	entry hashtable.Entry

	run   quicklist.Run
	count int                  // of the run
	long  *quicklist.Quicklist // nil while packed
}

func ReadList(tx *keyspace.Tx, l *List, key []byte) error {
	e, err := tx.ReadAs(key, keyspace.KindList)
	l.Open(tx.DB, key, e)
	return err
}

func EditList(tx *keyspace.Tx, l *List, key []byte) error {
	e, err := tx.EditAs(key, keyspace.KindList)
	l.Open(tx.DB, key, e)
	return err
}

// Open fills in a zero List, which is too large to pass around on the path of every push and pop.
func (l *List) Open(db *keyspace.DB, key []byte, e hashtable.Entry) {
	l.db, l.key, l.entry = db, key, e
	switch {
	case !e.Exists():
	case e.Boxed():
		boxed, _ := db.Keyspace.Objects.Of(e).(ListObject)
		l.long = boxed.Quicklist
	default:
		value := e.Value()
		l.run, l.count = value[listCountSize:], int(binary.LittleEndian.Uint16(value))
	}
}

func (l *List) Len() int {
	if l.long != nil {
		return l.long.Len()
	}
	return l.count
}

// Walk shows the elements from one index up to another to visit, from the last if backward,
// for as long as it returns true.
func (l *List) Walk(from, to int, backward bool, visit func(quicklist.Item) bool) {
	if l.long != nil {
		l.long.Walk(from, to, backward, visit)
		return
	}
	start, end := l.run.Span(from, to, l.count)
	l.run[start:end].Walk(backward, visit)
}

// WalkSpelled is Walk for a visitor that keeps the elements. They stay valid until the list changes.
func (l *List) WalkSpelled(from, to int, backward bool, visit func(element []byte) bool) {
	const longestNumber, batch = 19, 256
	var digits []byte
	l.Walk(from, to, backward, func(item quicklist.Item) bool {
		if !item.IsNumber() {
			return visit(item.Text)
		}
		digits = digits[len(digits):]
		if cap(digits) < longestNumber {
			digits = make([]byte, 0, longestNumber*min(to-from, batch))
		}
		digits = item.Spell(digits)
		return visit(digits)
	})
}

func (l *List) Push(last bool, element []byte) {
	if last {
		l.Insert(l.Len(), element)
	} else {
		l.Insert(0, element)
	}
}

func (l *List) Insert(index int, text []byte) {
	element := quicklist.ItemOf(text)
	if size := element.Size(); l.staysPacked(size, 1) {
		l.splice(l.run.Seek(index, l.count), 0, size, 1).Put(element)
	} else {
		l.long.Insert(index, element)
	}
}

func (l *List) Set(index int, text []byte) {
	element := quicklist.ItemOf(text)
	if l.long == nil {
		start, end := l.run.Span(index, index+1, l.count)
		if size := element.Size(); l.staysPacked(size-(end-start), 0) {
			l.splice(start, end-start, size, 0).Put(element)
			return
		}
	}
	l.long.Set(index, element)
}

// Delete removes the elements from one index up to another. If that is all of them, their memory
// is left for Changed to free with the key.
func (l *List) Delete(from, to int) {
	switch {
	case to-from == l.Len():
		l.run, l.count, l.long = nil, 0, nil
	case l.long != nil:
		l.long.Delete(from, to)
	default:
		start, end := l.run.Span(from, to, l.count)
		l.splice(start, end-start, 0, from-to)
	}
}

// Remove takes out up to limit elements equal to target, the last ones if backward.
func (l *List) Remove(target []byte, limit int, backward bool) int {
	if l.long != nil {
		return l.long.Remove(quicklist.ItemOf(target), limit, backward)
	}
	size, removed := l.run.Remove(quicklist.ItemOf(target), limit, backward)
	if removed > 0 {
		l.splice(size, len(l.run)-size, 0, -removed)
	}
	return removed
}

// staysPacked reports whether the list is packed and can grow by so many bytes and elements.
// If not, it is a quicklist afterwards.
func (l *List) staysPacked(growth, added int) bool {
	if ks := l.db.Keyspace; l.long == nil && !ks.Limits.List.Allow(len(l.run)+growth, l.count+added) {
		l.adopt(keptShape(l.entry, keyspace.KindList), quicklist.New(ks.Arena, &ks.Limits.List, l.run, l.count))
	}
	return l.long == nil
}

// adopt makes a quicklist the key's value, whatever that was.
func (l *List) adopt(shape hashtable.Shape, long *quicklist.Quicklist) {
	l.entry = l.db.PutObject(l.key, l.entry, shape, ListObject{long})
	l.run, l.count, l.long = nil, 0, long
}

// splice replaces cut bytes of the run, from at on, with a gap that it returns to be filled.
func (l *List) splice(at, cut, gap, added int) quicklist.Run {
	if l.entry.Exists() {
		l.entry = l.db.Keys.Splice(l.entry, listCountSize+at, cut, gap)
	} else {
		l.entry = l.db.Put(l.key, l.entry, hashtable.Shape{Kind: keyspace.KindList}, listCountSize+gap)
	}
	value := l.entry.Value()
	l.run, l.count = value[listCountSize:], l.count+added
	binary.LittleEndian.PutUint16(value, uint16(l.count))
	return l.run[at : at+gap]
}

// putRun makes a copy of a run the key's value, whatever that was. The run must lie elsewhere.
func (l *List) putRun(shape hashtable.Shape, run quicklist.Run, count int) {
	l.entry = l.db.Put(l.key, l.entry, shape, listCountSize+len(run))
	value := l.entry.Value()
	binary.LittleEndian.PutUint16(value, uint16(count))
	l.run, l.count, l.long = value[listCountSize:], count, nil
	copy(l.run, run)
}

// repack moves a quicklist that has become short back into the entry.
func (l *List) repack() {
	if run, short := l.long.Short(); short {
		l.putRun(keptShape(l.entry, keyspace.KindList), slices.Clone(run), l.Len())
	}
}

// Changed announces a change, and deletes the key if its last element has gone.
func (l *List) Changed(event string) {
	if l.long != nil {
		l.repack()
	}
	l.db.Changed(l.key, keyspace.ClassList, event)
	if l.Len() == 0 {
		l.db.Delete(l.key, l.entry)
	}
}
