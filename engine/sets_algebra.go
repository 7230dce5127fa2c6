package engine

import (
	"iter"
	"slices"

	"github.com/tiercel-cache/tiercel/engine/packed"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

func init() {
	bind(map[*command.Spec]handler{
		command.SInter:      (*session).sinter,
		command.SInterCard:  (*session).sinterCard,
		command.SUnion:      replyingSet(unionOfSets),
		command.SDiff:       replyingSet(differenceOfSets),
		command.SInterStore: storingSet(intersectionOfSets),
		command.SUnionStore: storingSet(unionOfSets),
		command.SDiffStore:  storingSet(differenceOfSets),
	})
}

// A setOperation fills an empty draft from at least one operand.
type setOperation func(result *setValue, operands []setOperand)

// A setOperand is a set with its length, which takes a while to count when it is packed.
type setOperand struct {
	setValue
	count int
}

// readSets leaves out repeats, which change no result but would multiply its cost.
// A repeat of the first is kept once, since it empties a difference.
func (c *session) readSets(keys [][]byte) ([]setOperand, error) {
	operands, seen := make([]setOperand, 0, min(len(keys), 8)), map[packed.Ref]bool{}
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

func (c *session) calculateSet(operation setOperation, keys [][]byte, stored bool) (*setValue, error) {
	operands, err := c.readSets(keys)
	if err != nil {
		return nil, err
	}
	result := &setValue{db: c.db, draft: true}
	// A packed set is searched from its start for each new member, which only a lasting one repays.
	const fewMembers = 24
	if !stored && slices.ContainsFunc(operands, func(s setOperand) bool { return s.count > fewMembers && !s.isIntegers() }) {
		result.unpack()
	}
	operation(result, operands)
	return result, nil
}

func replyingSet(operation setOperation) handler {
	return func(c *session, args [][]byte) error {
		result, err := c.calculateSet(operation, args[1:], false)
		if err == nil {
			defer result.discard() // also if the reply is given up
			c.replySet(result)
		}
		return err
	}
}

func storingSet(operation setOperation) handler {
	return func(c *session, args [][]byte) error {
		result, err := c.calculateSet(operation, args[2:], true)
		if err == nil {
			c.out.Int(result.len())
			result.store(args[1], c.call.Spec.Name)
		}
		return err
	}
}

func unionOfSets(result *setValue, operands []setOperand) {
	for i := range operands {
		for member := range operands[i].members() {
			result.add(member)
		}
	}
}

func differenceOfSets(result *setValue, operands []setOperand) {
	first, others, subtracted := &operands[0], operands[1:], 0
	for i := range others {
		subtracted += others[i].count
	}
	// Looking each member up in every other set is dearer than copying when those are many and small.
	if first.count*len(others)/2 > first.count+subtracted {
		unionOfSets(result, operands[:1])
		for i := range others {
			for member := range others[i].members() {
				result.delete(member)
			}
		}
		return
	}
	for member := range first.members() {
		if !anySet(others, member, true) {
			result.add(member)
		}
	}
}

// anySet reports whether any of the sets has a member or, if has is false, lacks it.
func anySet(sets []setOperand, member []byte, has bool) bool {
	for i := range sets {
		if sets[i].has(member) == has {
			return true
		}
	}
	return false
}

// commonMembers yields the members that all the sets have, in the order of the smallest.
func commonMembers(operands []setOperand) iter.Seq[[]byte] {
	slices.SortStableFunc(operands, func(a, b setOperand) int { return a.count - b.count })
	return func(yield func([]byte) bool) {
		for member := range operands[0].members() {
			if !anySet(operands[1:], member, false) && !yield(member) {
				return
			}
		}
	}
}

func intersectionOfSets(result *setValue, operands []setOperand) {
	for member := range commonMembers(operands) {
		result.add(member)
	}
}

func (c *session) sinter(args [][]byte) error {
	operands, err := c.readSets(args[1:])
	if err != nil {
		return err
	}
	start, n := c.out.Len(), 0
	for member := range commonMembers(operands) {
		c.out.Bulk(member)
		n++
	}
	c.out.Wrap(start, resp.Set, n)
	return nil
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
		if limit, err = parseAtLeast(words[1], 0, "ERR LIMIT can't be negative"); err != nil {
			return err
		}
	}
	operands, err := c.readSets(args[2 : 2+keyCount])
	if err != nil {
		return err
	}
	n := 0
	for range commonMembers(operands) {
		if n++; n == limit {
			break
		}
	}
	c.out.Int(n)
	return nil
}
