package zset

import (
	"iter"
	"math"
	"slices"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// A zoperand is a sorted set, or a plain set whose scores are all 1.
type zoperand struct {
	sorted value.ZSet
	plain  *value.Set
	count  int
	weight float64
}

func (o *zoperand) all(yield func(member []byte, score float64) bool) {
	if o.plain == nil {
		o.sorted.All(yield)
	} else {
		o.plain.Members(func(member []byte) bool { return yield(member, 1) })
	}
}

func (o *zoperand) score(member []byte) (score float64, found bool) {
	if o.plain != nil {
		return 1, o.plain.Has(member)
	}
	return o.sorted.Score(member)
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
func readAlgebra(tx *keyspace.Tx, words [][]byte) (*zalgebra, error) {
	n, err := cmd.ParseInt(words[0])
	switch {
	case err != nil:
		return nil, err
	case n < 1:
		return nil, resp.Errorf("ERR at least 1 input key is needed for '%s' command", tx.Call.Spec.Name)
	case n > int64(len(words)-1):
		return nil, resp.ErrSyntax
	}
	a := &zalgebra{operands: make([]zoperand, n), aggregate: sumOfScores}
	for i, key := range words[1 : 1+n] {
		o := &a.operands[i]
		switch e := tx.Read(key); {
		case !e.Exists() || e.Kind() == keyspace.KindSortedSet:
			o.sorted = value.ZSetIn(tx.DB, key, e)
			o.count = o.sorted.Len()
		case e.Kind() == keyspace.KindSet:
			o.plain = new(value.SetIn(tx.DB, key, e))
			o.count = o.plain.Len()
		default:
			return nil, keyspace.ErrWrongType
		}
		o.weight = 1
	}
	return a, a.parseOptions(tx.Call.Spec, words[1+n:])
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
			a.limit, err = cmd.ParseAtLeast(words[1], 0, cmd.ErrNegativeLimit)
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
		a.operands[i].weight, ok = resp.ParseFloat(words[i])
		if !ok {
			return resp.Error("ERR weight value is not a float")
		}
	}
	return nil
}

func (a *zalgebra) parseAggregate(word []byte) error {
	a.counting = resp.Is(word, "count")
	switch {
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

func (a *zalgebra) union() []value.Scored {
	a.sortBySize()
	largest := a.operands[len(a.operands)-1].count
	members, indexes := make([]value.Scored, 0, largest), make(map[string]int, a.operands[max(0, len(a.operands)-2)].count)
	for i := range a.operands {
		o := &a.operands[i]
		for member, score := range o.all {
			score = zeroIfNaN(a.weigh(o, score))
			if at, seen := indexes[string(member)]; seen {
				members[at].Score = a.aggregate(members[at].Score, score)
				continue
			}
			if i < len(a.operands)-1 {
				indexes[unsafex.String(member)] = len(members)
			}
			members = append(members, value.Scored{Member: member, Score: score})
		}
	}
	return members
}

func (a *zalgebra) common() iter.Seq[value.Scored] {
	a.sortBySize()
	return func(yield func(value.Scored) bool) {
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
			if !yield(value.Scored{Member: member, Score: score}) {
				return
			}
		}
	}
}

func (a *zalgebra) intersection() []value.Scored { return slices.Collect(a.common()) }

func (a *zalgebra) difference() (members []value.Scored) {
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
			members = append(members, value.Scored{Member: member, Score: score})
		}
	}
	return members
}

func replyingZSet(operation func(*zalgebra) []value.Scored) cmd.Handler {
	return func(tx *keyspace.Tx, args [][]byte) error {
		a, err := readAlgebra(tx, args[1:])
		if err != nil {
			return err
		}
		members, layout := operation(a), layoutOf(tx, a.withScores)
		value.SortScored(members)
		beginScored(tx, len(members), layout)
		for _, s := range members {
			writeScored(tx, s.Member, s.Score, layout)
		}
		return nil
	}
}

func storingZSet(operation func(*zalgebra) []value.Scored) cmd.Handler {
	return func(tx *keyspace.Tx, args [][]byte) error {
		a, err := readAlgebra(tx, args[2:])
		if err == nil {
			members := operation(a)
			tx.Out.Int(len(members))
			value.StoreZSet(tx.DB, args[1], members, tx.Call.Spec.Name)
		}
		return err
	}
}

func zinterCard(tx *keyspace.Tx, args [][]byte) error {
	a, err := readAlgebra(tx, args[1:])
	if err != nil {
		return err
	}
	n := 0
	for range a.common() {
		n++
		if n == a.limit {
			break
		}
	}
	tx.Out.Int(n)
	return nil
}

// algebraEstimator is for a command whose number of keys is at an index: 2 if it stores.
func algebraEstimator(result func(*keyspace.Tx, [][]byte) cmd.Size, index int) cmd.Estimator {
	return func(tx *keyspace.Tx, args [][]byte) cmd.Estimate {
		keys := args[index+1:]
		if n, _ := resp.ParseInt(args[index]); n > 0 && n <= int64(len(keys)) {
			m := result(tx, keys[:n])
			return cmd.Estimate{Data: max(m.Bytes, m.Elements*cmd.BytesPerMember) * int64(index-1), Scratch: m.Elements * cmd.ScratchPerElement}
		}
		return cmd.Estimate{}
	}
}
