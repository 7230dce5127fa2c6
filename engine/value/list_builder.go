package value

import (
	"slices"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/quicklist"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
)

// A ListBuilder gathers a list under no key, a run at a time. It must end with Store.
type ListBuilder struct {
	Ks    *keyspace.Keyspace
	Run   quicklist.Run
	Shape hashtable.Shape      // has the key's expiry time and tag, if it is to have any
	count int                  // of the run
	long  *quicklist.Quicklist // the runs before it, if any
}

func (b *ListBuilder) Add(text []byte) {
	item := quicklist.ItemOf(text)
	size := item.Size()
	if b.count > 0 && !b.Ks.Limits.List.Allow(len(b.Run)+size, b.count+1) {
		b.endRun()
	}
	if size > keyspace.BulkyBytes && !b.Ks.Limits.List.Allow(size, 1) { // the run would be one more copy of it
		b.endRun()
		b.long.Insert(b.long.Len(), item)
		return
	}
	start := len(b.Run)
	b.Run, b.count = slices.Grow(b.Run, size)[:start+size], b.count+1
	b.Run[start:].Put(item)
}

func (b *ListBuilder) endRun() {
	if b.long == nil {
		b.long = quicklist.New(b.Ks.Arena, &b.Ks.Limits.List, b.Run, b.count)
	} else if b.count > 0 {
		b.long.AppendRun(b.Run, b.count)
	}
	b.Run, b.count = b.Run[:0], 0
}

// Store makes the elements a key's value in place of old, and announces nothing. With none, it does nothing.
func (b *ListBuilder) Store(db *keyspace.DB, key []byte, old hashtable.Entry) (stored bool) {
	shape := b.Shape
	shape.Kind = keyspace.KindList
	switch l := (List{db: db, key: key, entry: old}); {
	case b.count == 0 && b.long == nil:
		return false
	case b.long == nil && b.Ks.Limits.List.Allow(len(b.Run), b.count):
		l.putRun(shape, b.Run, b.count)
	default:
		b.endRun()
		l.adopt(shape, b.long)
	}
	return true
}
