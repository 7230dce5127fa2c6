package engine

import (
	"slices"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/quicklist"
)

// A listBuilder gathers a list under no key, a run at a time. It must end with store, unless it is empty.
type listBuilder struct {
	engine *Engine
	run    quicklist.Run
	count  int                  // of the run
	long   *quicklist.Quicklist // the runs before it, if any
}

func (b *listBuilder) add(text []byte) {
	item := quicklist.ItemOf(text)
	size := item.Size()
	if b.count > 0 && !b.engine.limits.list.Allow(len(b.run)+size, b.count+1) {
		b.endRun()
	}
	start := len(b.run)
	b.run, b.count = slices.Grow(b.run, size)[:start+size], b.count+1
	b.run[start:].Put(item)
}

func (b *listBuilder) endRun() {
	if b.long == nil {
		b.long = quicklist.New(b.engine.arena, &b.engine.limits.list, b.run, b.count)
	} else {
		b.long.AppendRun(b.run, b.count)
	}
	b.run, b.count = b.run[:0], 0
}

func (b *listBuilder) isEmpty() bool { return b.count == 0 }

// store makes the elements the value of a list's key, whatever that was.
func (b *listBuilder) store(l *listValue) {
	if shape := (hashtable.Shape{Kind: kindList}); b.long == nil && b.engine.limits.list.Allow(len(b.run), b.count) {
		l.putRun(shape, b.run, b.count)
	} else {
		b.endRun()
		l.adopt(shape, b.long)
	}
}
