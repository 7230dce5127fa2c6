package value

import (
	"slices"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
)

// SetOperands are the sets of a union, intersection or difference. There is at least one.
type SetOperands []setOperand

// A setOperand is a set with its length, which takes a while to count when it is packed.
type setOperand struct {
	Set
	count int
}

func bySize(a, b setOperand) int { return a.count - b.count }

// ReadSets leaves out repeats, which change no result but would multiply its cost.
// A repeat of the first is kept once, since it empties a difference.
func ReadSets(tx *keyspace.Tx, keys [][]byte) (SetOperands, error) {
	operands, seen := make(SetOperands, 0, min(len(keys), 8)), map[arena.Ref]bool{}
	for i, key := range keys {
		s, err := ReadSet(tx, key)
		if err != nil {
			return nil, err
		}
		if ref := s.entry.Ref(); !seen[ref] {
			seen[ref] = i > 0
			operands = append(operands, setOperand{s, s.Len()})
		}
	}
	return operands, nil
}

// A SetOperation fills an empty temporary set.
type SetOperation func(operands SetOperands, result *Set)

// Store makes the result of an operation a key's value, whatever that was, and returns its length.
// An empty one deletes the key.
func (operands SetOperands) Store(operation SetOperation, key []byte, event string) (members int) {
	db := operands[0].db
	result := &Set{db: db, temporary: true}
	operation(operands, result)
	old := db.Edit(key)
	if result.IsEmpty() {
		result.Discard()
		db.Delete(key, old)
		return 0
	}
	result.putUnder(key, old, hashtable.Shape{})
	db.Changed(key, keyspace.ClassSet, event)
	return result.Len()
}

// Result returns the result of an operation as a temporary set, which the caller discards.
func (operands SetOperands) Result(operation SetOperation) *Set {
	result := &Set{db: operands[0].db, temporary: true}
	// A packed set is searched from its start for each new member, which only a lasting one repays.
	const fewMembers = 24
	if slices.ContainsFunc(operands, func(s setOperand) bool { return s.count > fewMembers && !s.isIntegers() }) {
		result.unpack()
	}
	operation(operands, result)
	return result
}

// Union is a SetOperation.
func (operands SetOperands) Union(result *Set) {
	if result.table == nil && operands.areIntegers() {
		result.fill(operands.uniteIntegers(make([]int64, 0, 2*usualIntegers)))
		return
	}
	if limits, largest := &result.db.Keyspace.Limits, slices.MaxFunc(operands, bySize).count; largest > max(limits.SetEntries, limits.SetIntegers) {
		result.unpackFor(largest)
	}
	for i := range operands {
		for member := range operands[i].Members {
			result.Add(member)
		}
	}
}

// Difference is a SetOperation.
func (operands SetOperands) Difference(result *Set) {
	if operands.areIntegers() || !operands.isCheaperToSubtract() {
		operands.filterInto(result, false)
		return
	}
	operands[:1].Union(result)
	for i := 1; i < len(operands); i++ {
		for member := range operands[i].Members {
			result.Delete(member)
		}
	}
}

// Intersection is a SetOperation.
func (operands SetOperands) Intersection(result *Set) { operands.filterInto(result, true) }

// isCheaperToSubtract is true if the other sets are many and small, so that looking each member of
// the first up in all of them is dearer than copying it.
func (operands SetOperands) isCheaperToSubtract() bool {
	members := 0
	for i := range operands {
		members += operands[i].count
	}
	return operands[0].count*(len(operands)-1)/2 > members
}

// CanFilter reports whether Filter gives the intersection or the difference as cheaply as Result, and in Redis's order.
func (operands SetOperands) CanFilter(common bool) bool {
	if common {
		return !operands.areIntegers()
	}
	return operands[0].table != nil && !operands.isCheaperToSubtract()
}

// Filter visits the members that all the sets have, in the order of the smallest, or else those that only the first has.
// It needs no temporary set.
func (operands SetOperands) Filter(common bool, visit func(member []byte) bool) {
	if common {
		slices.SortStableFunc(operands, bySize)
	}
	first, others := &operands[0], operands[1:]
	check := func(member []byte) bool {
		for i := range others {
			if others[i].Has(member) != common {
				return true
			}
		}
		return visit(member)
	}
	if first.table == nil || len(others) == 0 || others[0].table == nil {
		first.Members(check)
		return
	}
	others = others[1:]
	first.table.FilterBy(operands[1].table, common, check)
}

func (operands SetOperands) filterInto(result *Set, common bool) {
	if operands.areIntegers() {
		result.fill(operands.filterIntegers(make([]int64, 0, usualIntegers), common))
		return
	}
	operands.Filter(common, func(member []byte) bool {
		result.insert(member)
		return true
	})
}

// CountCommon is the length of the intersection, or limit if that is less.
func (operands SetOperands) CountCommon(limit int) (n int) {
	if operands.areIntegers() {
		return min(limit, len(operands.filterIntegers(make([]int64, 0, usualIntegers), true)))
	}
	operands.Filter(true, func([]byte) bool {
		n++
		return n < limit
	})
	return n
}

// Sets of integers alone are combined as numbers, which spares spelling each out and searching for it.
func (operands SetOperands) areIntegers() bool {
	return !slices.ContainsFunc(operands, func(s setOperand) bool { return !s.isIntegers() })
}

const usualIntegers = 128

// filterIntegers appends the first set's numbers that all others have or, unless common, lack.
func (operands SetOperands) filterIntegers(numbers []int64, common bool) []int64 {
	numbers = operands[0].integers().appendTo(numbers)
	for i := 1; i < len(operands); i++ {
		numbers = operands[i].integers().filter(numbers, common)
	}
	return numbers
}

func (operands SetOperands) uniteIntegers(numbers []int64) []int64 {
	distinct := 0
	for i := range operands {
		// Dropping repeats now and then keeps the memory in proportion to the result.
		numbers = operands[i].integers().appendTo(numbers)
		if len(numbers) > 2*(distinct+usualIntegers) || i == len(operands)-1 {
			slices.Sort(numbers)
			numbers = slices.Compact(numbers)
			distinct = len(numbers)
		}
	}
	return numbers
}
