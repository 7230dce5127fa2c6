package engine

import (
	"iter"
	"math"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

var zsetAlgebraCommands = family{
	command.ZUnion:      replyingZSet((*zalgebra).union),
	command.ZInter:      replyingZSet((*zalgebra).intersection),
	command.ZDiff:       replyingZSet((*zalgebra).difference),
	command.ZUnionStore: storingZSet((*zalgebra).union),
	command.ZInterStore: storingZSet((*zalgebra).intersection),
	command.ZDiffStore:  storingZSet((*zalgebra).difference),
	command.ZInterCard:  (*session).zinterCard,
}

// A zoperand is a sorted set, or a plain set whose scores are all 1.
type zoperand struct {
	sorted zsetValue
	plain  *setValue
	count  int
	weight float64
}

func (o *zoperand) all(yield func(member []byte, score float64) bool) {
	if o.plain == nil {
		o.sorted.all(yield)
	} else {
		o.plain.members(func(member []byte) bool { return yield(member, 1) })
	}
}

func (o *zoperand) score(member []byte) (score float64, found bool) {
	if o.plain != nil {
		return 1, o.plain.has(member)
	}
	return o.sorted.score(member)
}

// A zalgebra is the arguments of ZUNION, ZINTER, ZDIFF and their kin.
type zalgebra struct {
	operands   []zoperand
	aggregate  func(sofar, score float64) float64
	counting   bool // every score is taken to be 1
	withScores bool
	limit      int
}

func (a *zalgebra) weigh(o *zoperand, score float64) float64 {
	if a.counting {
		return o.weight
	}
	return score * o.weight
}

func zeroIfNaN(score float64) float64 {
	if math.IsNaN(score) {
		return 0
	}
	return score
}

func sumOfScores(sofar, score float64) float64 { return zeroIfNaN(sofar + score) }

func leastScore(sofar, score float64) float64 {
	if score < sofar {
		return score
	}
	return sofar
}

func greatestScore(sofar, score float64) float64 { return -leastScore(-sofar, -score) }

// readAlgebra reads the number of keys and all that follows it.
func (c *session) readAlgebra(words [][]byte) (*zalgebra, error) {
	n, err := parseInt(words[0])
	switch {
	case err != nil:
		return nil, err
	case n < 1:
		return nil, resp.Errorf("ERR at least 1 input key is needed for '%s' command", c.call.Spec.Name)
	case n > int64(len(words)-1):
		return nil, resp.ErrSyntax
	}
	a := &zalgebra{operands: make([]zoperand, n), aggregate: sumOfScores}
	for i, key := range words[1 : 1+n] {
		o := &a.operands[i]
		switch e := c.read(key); {
		case !e.Exists() || e.Kind() == kindSortedSet:
			o.sorted = c.db.zsetIn(key, e)
			o.count = o.sorted.len()
		case e.Kind() == kindSet:
			o.plain = new(c.db.setIn(key, e))
			o.count = o.plain.len()
		default:
			return nil, errWrongType
		}
		o.weight = 1
	}
	return a, a.parseOptions(c.call.Spec, words[1+n:])
}

func (a *zalgebra) parseOptions(spec *command.Spec, words [][]byte) (err error) {
	counts := spec == command.ZInterCard
	combines := !counts && spec != command.ZDiff && spec != command.ZDiffStore
	for len(words) > 0 && err == nil {
		word, used := words[0], 2
		switch {
		case combines && len(words) > len(a.operands) && resp.Is(word, "weights"):
			used, err = 1+len(a.operands), a.parseWeights(words[1:])
		case combines && len(words) > 1 && resp.Is(word, "aggregate"):
			err = a.parseAggregate(words[1])
		case counts && len(words) > 1 && resp.Is(word, "limit"):
			a.limit, err = parseAtLeast(words[1], 0, errNegativeLimit)
		case !counts && !spec.Is(command.Write) && resp.Is(word, "withscores"):
			used, a.withScores = 1, true
		default:
			return resp.ErrSyntax
		}
		words = words[used:]
	}
	return err
}

func (a *zalgebra) parseWeights(words [][]byte) error {
	for i := range a.operands {
		var ok bool
		if a.operands[i].weight, ok = resp.ParseFloat(words[i]); !ok {
			return resp.Error("ERR weight value is not a float")
		}
	}
	return nil
}

func (a *zalgebra) parseAggregate(word []byte) error {
	switch a.counting = resp.Is(word, "count"); {
	case a.counting || resp.Is(word, "sum"):
		a.aggregate = sumOfScores
	case resp.Is(word, "min"):
		a.aggregate = leastScore
	case resp.Is(word, "max"):
		a.aggregate = greatestScore
	default:
		return resp.ErrSyntax
	}
	return nil
}

// sortBySize also gives Redis's order of additions, on which a sum's last digit depends.
func (a *zalgebra) sortBySize() {
	slices.SortStableFunc(a.operands, func(a, b zoperand) int { return a.count - b.count })
}

func (a *zalgebra) union() []scored {
	a.sortBySize()
	largest := a.operands[len(a.operands)-1].count
	members, indexes := make([]scored, 0, largest), make(map[string]int, a.operands[max(0, len(a.operands)-2)].count)
	for i := range a.operands {
		o := &a.operands[i]
		for member, score := range o.all {
			score = zeroIfNaN(a.weigh(o, score))
			if at, seen := indexes[string(member)]; seen {
				members[at].score = a.aggregate(members[at].score, score)
				continue
			}
			if i < len(a.operands)-1 {
				indexes[unsafex.String(member)] = len(members)
			}
			members = append(members, scored{member, score})
		}
	}
	return members
}

func (a *zalgebra) common() iter.Seq[scored] {
	a.sortBySize()
	return func(yield func(scored) bool) {
	members:
		for member, score := range a.operands[0].all {
			score = zeroIfNaN(a.weigh(&a.operands[0], score))
			for i := 1; i < len(a.operands); i++ {
				other, found := a.operands[i].score(member)
				if !found {
					continue members
				}
				score = a.aggregate(score, a.weigh(&a.operands[i], other))
			}
			if !yield(scored{member, score}) {
				return
			}
		}
	}
}

func (a *zalgebra) intersection() []scored { return slices.Collect(a.common()) }

func (a *zalgebra) difference() (members []scored) {
	first := &a.operands[0]
	// Each of the others costs its own size or the first's, whichever is less.
	var larger []*zoperand
	excluded := map[string]bool{}
	for i := 1; i < len(a.operands); i++ {
		if o := &a.operands[i]; o.count > first.count/4 {
			larger = append(larger, o)
		} else {
			for member := range o.all {
				excluded[unsafex.String(member)] = true
			}
		}
	}
	for member, score := range first.all {
		has := func(o *zoperand) bool { _, found := o.score(member); return found }
		if !excluded[string(member)] && !slices.ContainsFunc(larger, has) {
			members = append(members, scored{member, score})
		}
	}
	return members
}

func replyingZSet(operation func(*zalgebra) []scored) handler {
	return func(c *session, args [][]byte) error {
		a, err := c.readAlgebra(args[1:])
		if err != nil {
			return err
		}
		members, layout := operation(a), c.layoutOf(a.withScores)
		sortScored(members)
		c.beginScored(len(members), layout)
		for _, s := range members {
			c.writeScored(s.member, s.score, layout)
		}
		return nil
	}
}

func storingZSet(operation func(*zalgebra) []scored) handler {
	return func(c *session, args [][]byte) error {
		a, err := c.readAlgebra(args[2:])
		if err == nil {
			c.storeZSet(args[1], operation(a), c.call.Spec.Name)
		}
		return err
	}
}

func (c *session) zinterCard(args [][]byte) error {
	a, err := c.readAlgebra(args[1:])
	if err != nil {
		return err
	}
	n := 0
	for range a.common() {
		if n++; n == a.limit {
			break
		}
	}
	c.out.Int(n)
	return nil
}
