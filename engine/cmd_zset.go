package engine

import (
	"math"
	"slices"
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/ds/btree"
	"github.com/tiercel-cache/tiercel/engine/ds/listpack"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var zsetCommands = family{
	command.ZAdd:        (*session).zadd,
	command.ZIncrBy:     (*session).zadd,
	command.ZRem:        (*session).zrem,
	command.ZCard:       (*session).zcard,
	command.ZScore:      (*session).zscore,
	command.ZMScore:     (*session).zscore,
	command.ZRank:       (*session).zrank,
	command.ZRevRank:    (*session).zrank,
	command.ZRandMember: (*session).zrandMember,
	command.ZScan:       (*session).zscan,
}

// zaddOptions are the words that ZADD takes before its pairs.
type zaddOptions struct{ nx, xx, gt, lt, ch, incr bool }

// take consumes the options and returns the other words.
func (o *zaddOptions) take(words [][]byte) [][]byte {
	for ; len(words) > 0; words = words[1:] {
		switch word := words[0]; {
		case resp.Is(word, "nx"):
			o.nx = true
		case resp.Is(word, "xx"):
			o.xx = true
		case resp.Is(word, "gt"):
			o.gt = true
		case resp.Is(word, "lt"):
			o.lt = true
		case resp.Is(word, "ch"):
			o.ch = true
		case resp.Is(word, "incr"):
			o.incr = true
		default:
			return words
		}
	}
	return nil
}

func (c *session) zadd(args [][]byte) error {
	o := zaddOptions{incr: c.call.Spec == command.ZIncrBy}
	words := o.take(args[2:])
	switch {
	case len(words) == 0 || len(words)%2 != 0:
		return resp.ErrSyntax
	case o.nx && o.xx:
		return resp.Error("ERR XX and NX options at the same time are not compatible")
	case o.gt && o.lt || o.nx && (o.gt || o.lt):
		return resp.Error("ERR GT, LT, and/or NX options at the same time are not compatible")
	case o.incr && len(words) > 2:
		return resp.Error("ERR INCR option supports a single increment-element pair")
	}
	members := make([]scored, 0, 8)
	if len(words) > 2*cap(members) {
		members = make([]scored, 0, 128) // still on the stack, but too much to clear for the usual few
	}
	for ; len(words) > 0; words = words[2:] {
		score, ok := resp.ParseFloat(words[0])
		if !ok {
			return resp.ErrNotFloat
		}
		members = append(members, scored{words[1], score})
	}
	return c.addScored(args[1], o, members)
}

func (c *session) addScored(key []byte, o zaddOptions, members []scored) error {
	z, err := c.editZSet(key)
	if err != nil {
		return err
	}
	if len(members) > c.engine.limits.zsetEntries && z.large == nil && (z.len() > 0 || !o.xx) {
		z.unpack()
	}
	added, updated, latest := 0, 0, math.NaN()
	for _, s := range members {
		p := z.find(s.member)
		if p.found && o.nx || !p.found && o.xx {
			continue
		}
		if p.found && o.incr {
			if s.score += p.score; math.IsNaN(s.score) {
				return resp.Error("ERR resulting score is not a number (NaN)")
			}
		}
		switch {
		case !p.found:
			z.putAt(&p, s)
			added++
		case o.gt && s.score <= p.score || o.lt && s.score >= p.score:
			continue
		case s.score != p.score:
			z.putAt(&p, s)
			updated++
		}
		latest = s.score
	}
	event := "zadd"
	switch {
	case o.incr:
		event = "zincr"
		c.writeScoreOrNull(latest, !math.IsNaN(latest))
	case o.ch:
		c.out.Int(added + updated)
	default:
		c.out.Int(added)
	}
	if added+updated > 0 {
		z.changed(event)
	}
	return nil
}

func (c *session) writeScoreOrNull(score float64, found bool) {
	if found {
		c.out.Double(score)
	} else {
		c.out.Null()
	}
}

func (c *session) zrem(args [][]byte) error {
	z, err := c.editZSet(args[1])
	removed := 0
	for _, member := range args[2:] {
		if z.delete(member) {
			removed++
		}
	}
	if c.out.Int(removed); removed > 0 {
		z.changed("zrem")
	}
	return err
}

func (c *session) zcard(args [][]byte) error {
	z, err := c.readZSet(args[1])
	c.out.Int(z.len())
	return err
}

func (c *session) zscore(args [][]byte) error {
	z, err := c.readZSet(args[1])
	if c.call.Spec == command.ZMScore {
		c.out.Array(len(args) - 2)
	}
	if z.large != nil || len(args) <= 4 {
		for _, member := range args[2:] {
			c.writeScoreOrNull(z.score(member))
		}
		return err
	}
	for members := range slices.Chunk(args[2:], listpack.PairsAtOnce) {
		offsets := z.pairs().FindPairs(members)
		for _, offset := range offsets[:len(members)] {
			if offset == 0 {
				c.out.Null()
			} else {
				c.out.Double(z.scoreAt(offset))
			}
		}
	}
	return err
}

func (c *session) zrank(args [][]byte) error {
	withScore := len(args) == 4
	if len(args) > 4 {
		return resp.WrongArity(c.call.Spec.Name)
	}
	if withScore && !resp.Is(args[3], "withscore") {
		return resp.ErrSyntax
	}
	z, err := c.readZSet(args[1])
	p := z.find(args[2])
	switch {
	case !p.found && withScore:
		c.out.NullArray()
		return err
	case !p.found:
		c.out.Null()
		return err
	case withScore:
		c.out.Array(2)
	}
	rank := z.rank(&p)
	if c.call.Spec == command.ZRevRank {
		rank = z.len() - 1 - rank
	}
	if c.out.Int(rank); withScore {
		c.out.Double(p.score)
	}
	return nil
}

func (c *session) zrandMember(args [][]byte) error {
	p, err := parseRandMember(args[2:], "withscores")
	if err != nil {
		return err
	}
	z, err := c.readZSet(args[1])
	if err != nil {
		return err
	}
	return c.replyRandMembers(p, z.elements(), func(value []byte) { c.out.Double(btree.Score(value)) })
}

func (c *session) zscan(args [][]byte) error {
	options, e, err := c.openScan(args, kindSortedSet)
	if err == nil && e.Exists() {
		c.replyScan(options, c.db.zsetIn(args[1], e).elements(), func(value []byte) {
			var scratch [40]byte
			if score := btree.Score(value); e.Boxed() && !math.IsInf(score, 0) {
				c.out.Bulk(strconv.AppendFloat(scratch[:0], score, 'g', 17, 64)) // as Redis does, here alone
			} else {
				c.out.Bulk(resp.AppendFloat(scratch[:0], score))
			}
		})
	}
	return err
}
