package engine

import (
	"encoding/binary"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
)

// An object is a value too large or too intricate to lie in its key's entry.
type object interface {
	releaser
	compactable
	// clone returns a copy that shares nothing.
	clone() object
	// bytes is the memory it takes, known in constant time.
	bytes() int
}

type releaser interface {
	// release gives the arena memory of about limit elements back, and reports whether none is left.
	release(limit int) (done bool)
}

// boxSize is the length of a boxed entry's value, its object's index.
const boxSize = 4

// objects keeps what boxed entries refer to, since entries cannot hold Go pointers.
type objects struct {
	byIndex []object
	vacant  []uint32
	// garbage is too large to have been freed at once.
	garbage  []releaser
	released int64 // of the garbage
}

func (o *objects) of(e hashtable.Entry) object {
	return o.byIndex[binary.LittleEndian.Uint32(e.Value())]
}

func (o *objects) box(e hashtable.Entry, value object) {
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
func (o *objects) discardFrom(e hashtable.Entry) {
	if e.Boxed() {
		o.unbox(e)
	}
}

func (o *objects) unbox(e hashtable.Entry) {
	index := binary.LittleEndian.Uint32(e.Value())
	value := o.byIndex[index]
	o.byIndex[index], o.vacant = nil, append(o.vacant, index)
	o.discard(value)
}

// discard frees a small value now and a large one in the background, so that no client waits for it.
func (o *objects) discard(value releaser) {
	const elementsAtOnce = 128
	if !value.release(elementsAtOnce) {
		o.garbage = append(o.garbage, value)
	}
}

// collect frees some garbage and reports whether more is left.
func (o *objects) collect(limit int) (more bool) {
	if len(o.garbage) > 0 && o.garbage[0].release(limit) {
		o.garbage[0] = nil
		o.garbage = o.garbage[1:]
		o.released++
	}
	return len(o.garbage) > 0
}

// droppedKeys is a flushed table, with the objects that its entries own.
type droppedKeys struct {
	table   *hashtable.Table
	objects *objects
}

func (d *droppedKeys) release(limit int) bool { return d.table.Release(limit, d.objects.discardFrom) }

// tableObject is a large hash or set: a table of its own, with an entry for each element.
type tableObject struct{ *hashtable.Table }

func (t tableObject) release(limit int) bool { return t.Release(limit, nil) }
func (t tableObject) clone() object          { return tableObject{t.Clone()} }
func (t tableObject) bytes() int             { return t.Bytes() }

// keptShape is the shape of a key, before any boxing, whose collection only changes its form.
func keptShape(old hashtable.Entry, kind hashtable.Kind) hashtable.Shape {
	if !old.Exists() {
		return hashtable.Shape{Kind: kind}
	}
	return hashtable.Shape{Kind: kind, ExpireAt: old.ExpireAt(), Tag: old.Tag()}
}
