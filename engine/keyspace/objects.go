package keyspace

import (
	"encoding/binary"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
)

// An Object is a value too large or too intricate to lie in its key's entry.
type Object interface {
	Garbage
	compactable
	// CloneObject returns a copy that shares nothing.
	CloneObject() Object
	// Bytes is the memory it takes, known in constant time.
	Bytes() int
}

// Garbage is memory of the arena that can be freed a little at a time.
type Garbage interface {
	// Release gives the arena memory of about limit elements back, and reports whether none is left.
	Release(limit int) (done bool)
}

// boxSize is the length of a boxed entry's value, its object's index.
const boxSize = 4

// Objects keeps what boxed entries refer to, since entries cannot hold Go pointers.
type Objects struct {
	byIndex []Object
	vacant  []uint32
	// garbage is too large to have been freed at once.
	garbage  []Garbage
	released int64 // of the garbage
}

func (o *Objects) Of(e hashtable.Entry) Object {
	return o.byIndex[binary.LittleEndian.Uint32(e.Value())]
}

func (o *Objects) box(e hashtable.Entry, value Object) {
	index := uint32(len(o.byIndex))
	if last := len(o.vacant) - 1; last >= 0 {
		index, o.vacant = o.vacant[last], o.vacant[:last]
		o.byIndex[index] = value
	} else {
		o.byIndex = append(o.byIndex, value)
	}
	binary.LittleEndian.PutUint32(e.Value(), index)
}

// discardFrom frees the object of an entry that is about to go, if it has one.
func (o *Objects) discardFrom(e hashtable.Entry) {
	if e.Boxed() {
		o.unbox(e)
	}
}

func (o *Objects) unbox(e hashtable.Entry) {
	index := binary.LittleEndian.Uint32(e.Value())
	value := o.byIndex[index]
	o.byIndex[index], o.vacant = nil, append(o.vacant, index)
	o.Discard(value)
}

// Discard frees a small value now and a large one in the background, so that no client waits for it.
func (o *Objects) Discard(value Garbage) {
	const elementsAtOnce = 128
	if !value.Release(elementsAtOnce) {
		o.garbage = append(o.garbage, value)
	}
}

// Collect frees some garbage and reports whether more is left.
func (o *Objects) Collect(limit int) (more bool) {
	if len(o.garbage) > 0 && o.garbage[0].Release(limit) {
		o.garbage[0] = nil
		o.garbage = o.garbage[1:]
		o.released++
	}
	return len(o.garbage) > 0
}

// droppedKeys is a flushed table, with the objects that its entries own.
type droppedKeys struct {
	table   *hashtable.Table
	objects *Objects
}

func (d *droppedKeys) Release(limit int) bool { return d.table.Release(limit, d.objects.discardFrom) }

// BytesOf is the memory that a key takes, its slot in the table included.
func (ks *Keyspace) BytesOf(entry hashtable.Entry) int {
	const slot = 8
	size := slot + ks.Arena.Size(entry.Ref())
	if entry.Boxed() {
		size += ks.Objects.Of(entry).Bytes()
	}
	return size
}
