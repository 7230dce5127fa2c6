package stream

import (
	"iter"
	"slices"
	"sort"
)

const leafItems = 256

// An index keeps values in order of ID, in leaves that are never empty and hold no pointers.
// A pointer to an item is good until the next put, update or delete.
type index[V any] struct {
	leaves [][]item[V]
	count  uint32
	// Once this is set, a leaf without spare capacity may also be another index's, and is copied before it changes.
	shared bool
}

type item[V any] struct {
	value V
	id    ID
}

// search returns the place of the first item at or after id, which may be just past the last leaf's end.
func (x *index[V]) search(id ID) (leaf, at int) {
	if x.count == 0 {
		return 0, 0
	}
	leaf = sort.Search(len(x.leaves)-1, func(i int) bool { return !x.leaves[i][len(x.leaves[i])-1].id.Before(id) })
	items := x.leaves[leaf]
	return leaf, sort.Search(len(items), func(i int) bool { return !items[i].id.Before(id) })
}

func (x *index[V]) at(leaf, at int) *item[V] {
	if x.count == 0 || at == len(x.leaves[leaf]) {
		return nil
	}
	return &x.leaves[leaf][at]
}

// ceiling returns the first item at or after id, or nil.
func (x *index[V]) ceiling(id ID) *item[V] { return x.at(x.search(id)) }

// floor returns the last item at or before id, or nil.
func (x *index[V]) floor(id ID) *item[V] {
	leaf, at := x.search(id)
	switch found := x.at(leaf, at); {
	case found != nil && found.id == id:
		return found
	case at > 0:
		return x.at(leaf, at-1)
	case leaf > 0:
		return x.at(leaf-1, len(x.leaves[leaf-1])-1)
	}
	return nil
}

func (x *index[V]) find(id ID) *item[V] {
	if found := x.ceiling(id); found != nil && found.id == id {
		return found
	}
	return nil
}

func (x *index[V]) first() *item[V] { return x.at(0, 0) }

func (x *index[V]) last() *item[V] {
	if x.count == 0 {
		return nil
	}
	items := x.leaves[len(x.leaves)-1]
	return &items[len(items)-1]
}

// from yields the items at or after id.
func (x *index[V]) from(id ID) iter.Seq[*item[V]] {
	return func(yield func(*item[V]) bool) {
		for leaf, at := x.search(id); leaf < len(x.leaves); leaf, at = leaf+1, 0 {
			for ; at < len(x.leaves[leaf]); at++ {
				if !yield(&x.leaves[leaf][at]) {
					return
				}
			}
		}
	}
}

// put adds an ID that is not in the index.
func (x *index[V]) put(id ID, value V) {
	added := item[V]{value, id}
	leaf, at := x.search(id)
	x.count++
	if x.count == 1 || at == leafItems {
		x.leaves = append(x.leaves, []item[V]{added})
		return
	}
	items := slices.Insert(x.leaves[leaf], at, added)
	x.leaves[leaf] = items
	if len(items) > leafItems {
		x.leaves[leaf] = slices.Clone(items[:leafItems/2])
		x.leaves = slices.Insert(x.leaves, leaf+1, slices.Clone(items[leafItems/2:]))
	}
}

// delete removes an ID that is in the index.
func (x *index[V]) delete(id ID) {
	leaf, at := x.search(id)
	x.count--
	switch items := without(x.own(leaf), at); {
	case len(items) == 0:
		x.leaves = without(x.leaves, leaf)
	case len(items) == leafItems/8 || len(items) == leafItems/64:
		x.leaves[leaf] = slices.Clone(items) // a few stragglers must not hold a whole leaf's memory
	default:
		x.leaves[leaf] = items
	}
}

// without removes an element by moving the shorter side, so that both ends are cheap.
func without[T any](all []T, at int) []T {
	if at >= len(all)/2 {
		return slices.Delete(all, at, at+1)
	}
	copy(all[1:], all[:at])
	clear(all[:1])
	return all[1:]
}

func (x *index[V]) clone() index[V] {
	leaves := slices.Clone(x.leaves)
	for i := range leaves {
		leaves[i] = slices.Clone(leaves[i])
	}
	return index[V]{leaves: leaves, count: x.count}
}

// share is clone in a time that does not grow with the leaves' size. Neither's items may then be written to but by update.
func (x *index[V]) share() index[V] {
	for i, items := range x.leaves {
		x.leaves[i] = slices.Clip(items)
	}
	x.shared = true
	return index[V]{slices.Clone(x.leaves), x.count, true}
}

func (x *index[V]) view(frozen bool) *index[V] {
	if !frozen {
		return x
	}
	shared := x.share()
	return &shared
}

func (x *index[V]) own(leaf int) []item[V] {
	if items := x.leaves[leaf]; x.shared && len(items) == cap(items) {
		x.leaves[leaf] = append(make([]item[V], 0, len(items)+1), items...)
	}
	return x.leaves[leaf]
}

// update changes the value of an ID that is in the index.
func (x *index[V]) update(id ID, value V) {
	leaf, at := x.search(id)
	x.own(leaf)[at].value = value
}
