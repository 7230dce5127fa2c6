package set

import (
	"cmp"
	"math"
	"slices"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A setOperation fills an empty temporary set from at least one operand.
type setOperation func(result *value.Set, operands setOperands)

// A setOperand is a set with its length, which takes a while to count when it is packed.
type setOperand struct {
	value.Set
	count int
}

type setOperands []setOperand

func bySize(a, b setOperand) int { return a.count - b.count }

// readSets leaves out repeats, which change no result but would multiply its cost.
// A repeat of the first is kept once, since it empties a difference.
func readSets(tx *keyspace.Tx, keys [][]byte) (setOperands, error) {
	operands, seen := make(setOperands, 0, min(len(keys), 8)), map[arena.Ref]bool{}
	for i, key := range keys {
		s, err := value.ReadSet(tx, key)
		if err != nil {
			return nil, err
		}
		if ref := s.Entry.Ref(); !seen[ref] {
			seen[ref] = i > 0
			operands = append(operands, setOperand{s, s.Len()})
		}
	}
	return operands, nil
}

// readingSets makes a handler of a command whose arguments, from one on, are sets.
func readingSets(first int, run func(*keyspace.Tx, setOperands)) cmd.Handler {
	return func(tx *keyspace.Tx, args [][]byte) error {
		operands, err := readSets(tx, args[first:])
		if err == nil {
			run(tx, operands)
		}
		return err
	}
}

func replyResult(tx *keyspace.Tx, operation setOperation, operands setOperands) {
	result := &value.Set{DB: tx.DB, Temporary: true}
	// A packed set is searched from its start for each new member, which only a lasting one repays.
	const fewMembers = 24
	if slices.ContainsFunc(operands, func(s setOperand) bool { return s.count > fewMembers && !s.IsIntegers() }) {
		result.Unpack()
	}
	operation(result, operands)
	defer result.Discard() // also if the reply is given up
	replySet(tx, result)
}

func storingSet(operation setOperation) cmd.Handler {
	return readingSets(2, func(tx *keyspace.Tx, operands setOperands) {
		result := &value.Set{DB: tx.DB, Temporary: true}
		operation(result, operands)
		tx.Out.Int(result.Len())
		result.Store(tx.Call.Args[1], tx.Call.Spec.Name)
	})
}

func unionOfSets(result *value.Set, operands setOperands) {
	if result.Table == nil && allIntegers(operands) {
		result.Fill(uniteIntegers(make([]int64, 0, 2*usualIntegers), operands))
		return
	}
	if limits, largest := &result.DB.Keyspace.Limits, slices.MaxFunc(operands, bySize).count; largest > max(limits.SetEntries, limits.SetIntegers) {
		result.UnpackFor(largest)
	}
	for i := range operands {
		for member := range operands[i].Members {
			result.Add(member)
		}
	}
}

func differenceOfSets(result *value.Set, operands setOperands) {
	switch {
	case allIntegers(operands):
		result.Fill(filterIntegers(make([]int64, 0, usualIntegers), operands, false))
	case isCheaperToSubtract(operands):
		unionOfSets(result, operands[:1])
		for i := 1; i < len(operands); i++ {
			for member := range operands[i].Members {
				result.Delete(member)
			}
		}
	default:
		for member := range operands.own {
			result.Insert(member)
		}
	}
}

// isCheaperToSubtract is true if the other sets are many and small, so that looking each member of
// the first up in all of them is dearer than copying it.
func isCheaperToSubtract(operands setOperands) bool {
	members := 0
	for i := range operands {
		members += operands[i].count
	}
	return operands[0].count*(len(operands)-1)/2 > members
}

// own yields the members that only the first set has.
func (operands setOperands) own(yield func([]byte) bool) { operands.filterBy(false, yield) }

// common yields the members that all the sets have, in the order of the smallest.
func (operands setOperands) common(yield func([]byte) bool) {
	slices.SortStableFunc(operands, bySize)
	operands.filterBy(true, yield)
}

// filterBy yields the members of the first set that all others have or, if has is false, lack.
func (operands setOperands) filterBy(has bool, yield func([]byte) bool) {
	first, others := &operands[0], operands[1:]
	visit := func(member []byte) bool {
		for i := range others {
			if others[i].Has(member) != has {
				return true
			}
		}
		return yield(member)
	}
	if first.Table == nil || len(others) == 0 || others[0].Table == nil {
		first.Members(visit)
		return
	}
	others = others[1:]
	first.Table.FilterBy(operands[1].Table, has, visit)
}

func intersectionOfSets(result *value.Set, operands setOperands) {
	if allIntegers(operands) {
		result.Fill(filterIntegers(make([]int64, 0, usualIntegers), operands, true))
		return
	}
	for member := range operands.common {
		result.Insert(member)
	}
}

func sunion(tx *keyspace.Tx, operands setOperands) { replyResult(tx, unionOfSets, operands) }

func sdiff(tx *keyspace.Tx, operands setOperands) {
	if operands[0].Table == nil || isCheaperToSubtract(operands) {
		replyResult(tx, differenceOfSets, operands)
	} else {
		replyMembers(tx, operands, false)
	}
}

func sinter(tx *keyspace.Tx, operands setOperands) {
	if allIntegers(operands) {
		replyResult(tx, intersectionOfSets, operands)
	} else {
		replyMembers(tx, operands, true)
	}
}

// replyMembers needs no temporary set, as the members come from one set.
func replyMembers(tx *keyspace.Tx, operands setOperands, common bool) {
	start, n := tx.Out.Len(), 0
	write := func(member []byte) bool {
		tx.Out.Bulk(member)
		n++
		return true
	}
	if common {
		operands.common(write)
	} else {
		operands.own(write)
	}
	tx.Out.Wrap(start, resp.Set, n)
}

func sinterCard(tx *keyspace.Tx, args [][]byte) error {
	keyCount, err := cmd.ParseAtLeast(args[1], 1, cmd.ErrNumKeys)
	if err != nil {
		return err
	}
	if keyCount > len(args)-2 {
		return resp.Error("ERR Number of keys can't be greater than number of args")
	}
	limit := 0
	for words := args[2+keyCount:]; len(words) > 0; words = words[2:] {
		if len(words) < 2 || !resp.Is(words[0], "limit") {
			return resp.ErrSyntax
		}
		limit, err = cmd.ParseAtLeast(words[1], 0, cmd.ErrNegativeLimit)
		if err != nil {
			return err
		}
	}
	operands, err := readSets(tx, args[2:2+keyCount])
	if err != nil {
		return err
	}
	tx.Out.Int(countCommon(operands, cmp.Or(limit, math.MaxInt)))
	return nil
}

func countCommon(operands setOperands, limit int) (n int) {
	if allIntegers(operands) {
		return min(limit, len(filterIntegers(make([]int64, 0, usualIntegers), operands, true)))
	}
	for range operands.common {
		n++
		if n == limit {
			break
		}
	}
	return n
}

// Sets of integers alone are combined as numbers, which spares spelling each out and searching for it.
func allIntegers(operands setOperands) bool {
	return !slices.ContainsFunc(operands, func(s setOperand) bool { return !s.IsIntegers() })
}

const usualIntegers = 128

// filterIntegers appends the first set's numbers that all others have or, if has is false, lack.
func filterIntegers(numbers []int64, operands setOperands, has bool) []int64 {
	numbers = operands[0].Integers().AppendTo(numbers)
	for i := 1; i < len(operands); i++ {
		numbers = operands[i].Integers().Filter(numbers, has)
	}
	return numbers
}

func uniteIntegers(numbers []int64, operands setOperands) []int64 {
	distinct := 0
	for i := range operands {
		// Dropping repeats now and then keeps the memory in proportion to the result.
		numbers = operands[i].Integers().AppendTo(numbers)
		if len(numbers) > 2*(distinct+usualIntegers) || i == len(operands)-1 {
			slices.Sort(numbers)
			numbers = slices.Compact(numbers)
			distinct = len(numbers)
		}
	}
	return numbers
}

// algebraEstimator is for a command whose operands start at an index: 2 if it stores.
func algebraEstimator(result func(*keyspace.Tx, [][]byte) cmd.Size, index int) cmd.Estimator {
	return func(tx *keyspace.Tx, args [][]byte) cmd.Estimate {
		return cmd.Estimate{Data: result(tx, args[index:]).Bytes}
	}
}
