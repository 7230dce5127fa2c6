package engine

import (
	"cmp"
	"math"
	"slices"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var setAlgebraCommands = family{
	command.SInter:      readingSets(1, (*session).sinter),
	command.SInterCard:  (*session).sinterCard,
	command.SUnion:      readingSets(1, (*session).sunion),
	command.SDiff:       readingSets(1, (*session).sdiff),
	command.SInterStore: storingSet(intersectionOfSets),
	command.SUnionStore: storingSet(unionOfSets),
	command.SDiffStore:  storingSet(differenceOfSets),
}

// A setOperation fills an empty temporary set from at least one operand.
type setOperation func(result *setValue, operands setOperands)

// A setOperand is a set with its length, which takes a while to count when it is packed.
type setOperand struct {
	setValue
	count int
}

type setOperands []setOperand

func bySize(a, b setOperand) int { return a.count - b.count }

// readSets leaves out repeats, which change no result but would multiply its cost.
// A repeat of the first is kept once, since it empties a difference.
func (c *session) readSets(keys [][]byte) (setOperands, error) {
	operands, seen := make(setOperands, 0, min(len(keys), 8)), map[arena.Ref]bool{}
	for i, key := range keys {
		s, err := c.readSet(key)
		if err != nil {
			return nil, err
		}
		if ref := s.entry.Ref(); !seen[ref] {
			seen[ref] = i > 0
			operands = append(operands, setOperand{s, s.len()})
		}
	}
	return operands, nil
}

// readingSets makes a handler of a command whose arguments, from one on, are sets.
func readingSets(first int, run func(*session, setOperands)) handler {
	return func(c *session, args [][]byte) error {
		operands, err := c.readSets(args[first:])
		if err == nil {
			run(c, operands)
		}
		return err
	}
}

func (c *session) replyResult(operation setOperation, operands setOperands) {
	result := &setValue{db: c.db, temporary: true}
	// A packed set is searched from its start for each new member, which only a lasting one repays.
	const fewMembers = 24
	if slices.ContainsFunc(operands, func(s setOperand) bool { return s.count > fewMembers && !s.isIntegers() }) {
		result.unpack()
	}
	operation(result, operands)
	defer result.discard() // also if the reply is given up
	c.replySet(result)
}

func storingSet(operation setOperation) handler {
	return readingSets(2, func(c *session, operands setOperands) {
		result := &setValue{db: c.db, temporary: true}
		operation(result, operands)
		c.out.Int(result.len())
		result.store(c.call.Args[1], c.call.Spec.Name)
	})
}

func unionOfSets(result *setValue, operands setOperands) {
	if result.table == nil && allIntegers(operands) {
		result.fill(uniteIntegers(make([]int64, 0, 2*usualIntegers), operands))
		return
	}
	if limits, largest := &result.db.engine.limits, slices.MaxFunc(operands, bySize).count; largest > max(limits.setEntries, limits.setIntegers) {
		result.unpackFor(largest)
	}
	for i := range operands {
		for member := range operands[i].members {
			result.add(member)
		}
	}
}

func differenceOfSets(result *setValue, operands setOperands) {
	switch {
	case allIntegers(operands):
		result.fill(filterIntegers(make([]int64, 0, usualIntegers), operands, false))
	case isCheaperToSubtract(operands):
		unionOfSets(result, operands[:1])
		for i := 1; i < len(operands); i++ {
			for member := range operands[i].members {
				result.delete(member)
			}
		}
	default:
		for member := range operands.own {
			result.insert(member)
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
			if others[i].has(member) != has {
				return true
			}
		}
		return yield(member)
	}
	if first.table == nil || len(others) == 0 || others[0].table == nil {
		first.members(visit)
		return
	}
	others = others[1:]
	first.table.FilterBy(operands[1].table, has, visit)
}

func intersectionOfSets(result *setValue, operands setOperands) {
	if allIntegers(operands) {
		result.fill(filterIntegers(make([]int64, 0, usualIntegers), operands, true))
		return
	}
	for member := range operands.common {
		result.insert(member)
	}
}

func (c *session) sunion(operands setOperands) { c.replyResult(unionOfSets, operands) }

func (c *session) sdiff(operands setOperands) {
	if operands[0].table == nil || isCheaperToSubtract(operands) {
		c.replyResult(differenceOfSets, operands)
	} else {
		c.replyMembers(operands, false)
	}
}

func (c *session) sinter(operands setOperands) {
	if allIntegers(operands) {
		c.replyResult(intersectionOfSets, operands)
	} else {
		c.replyMembers(operands, true)
	}
}

// replyMembers needs no temporary set, as the members come from one set.
func (c *session) replyMembers(operands setOperands, common bool) {
	start, n := c.out.Len(), 0
	write := func(member []byte) bool {
		c.out.Bulk(member)
		n++
		return true
	}
	if common {
		operands.common(write)
	} else {
		operands.own(write)
	}
	c.out.Wrap(start, resp.Set, n)
}

func (c *session) sinterCard(args [][]byte) error {
	keyCount, err := parseAtLeast(args[1], 1, errNumKeys)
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
		if limit, err = parseAtLeast(words[1], 0, errNegativeLimit); err != nil {
			return err
		}
	}
	operands, err := c.readSets(args[2 : 2+keyCount])
	if err != nil {
		return err
	}
	c.out.Int(countCommon(operands, cmp.Or(limit, math.MaxInt)))
	return nil
}

func countCommon(operands setOperands, limit int) (n int) {
	if allIntegers(operands) {
		return min(limit, len(filterIntegers(make([]int64, 0, usualIntegers), operands, true)))
	}
	for range operands.common {
		if n++; n == limit {
			break
		}
	}
	return n
}
