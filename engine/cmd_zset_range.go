package engine

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

func zrangeHandler(r zrange) handler {
	return func(c *session, args [][]byte) error { return c.listRange(r, args) }
}

var zsetRangeCommands = family{
	command.ZRange:           zrangeHandler(zrange{open: true}),
	command.ZRevRange:        zrangeHandler(zrange{backward: true}),
	command.ZRangeByScore:    zrangeHandler(zrange{by: byScore}),
	command.ZRevRangeByScore: zrangeHandler(zrange{by: byScore, backward: true}),
	command.ZRangeByLex:      zrangeHandler(zrange{by: byName}),
	command.ZRevRangeByLex:   zrangeHandler(zrange{by: byName, backward: true}),
	command.ZRangeStore:      (*session).zrangeStore,
	command.ZCount:           countingRange(byScore),
	command.ZLexCount:        countingRange(byName),
	command.ZRemRangeByRank:  removingRange(byRank),
	command.ZRemRangeByScore: removingRange(byScore),
	command.ZRemRangeByLex:   removingRange(byName),
}

type zrangeUnit uint8

const (
	byRank zrangeUnit = iota
	byScore
	byName
)

// A zrange is a part of a sorted set, as a command names it.
type zrange struct {
	by       zrangeUnit
	backward bool
	// open lets the arguments choose the unit and the direction.
	open       bool
	withScores bool

	low, high     zbound
	offset, count int64 // a negative count is all
}

type zbound struct {
	rank     int64
	score    float64
	name     []byte
	infinite int8 // -1 for "-" and 1 for "+"
	excluded bool
}

// parse reads the two ends and the options after them.
func (r *zrange) parse(words [][]byte, stores bool) (err error) {
	r.count = -1
	for options := words[2:]; len(options) > 0 && err == nil; options = options[1:] {
		switch word := options[0]; {
		case !stores && resp.Is(word, "withscores"):
			r.withScores = true
		case len(options) > 2 && resp.Is(word, "limit"):
			r.offset, r.count, err = parseInts(options[1], options[2])
			options = options[2:]
		case r.open && !r.backward && resp.Is(word, "rev"):
			r.backward = true
		case r.open && r.by == byRank && resp.Is(word, "byscore"):
			r.by = byScore
		case r.open && r.by == byRank && resp.Is(word, "bylex"):
			r.by = byName
		default:
			err = resp.ErrSyntax
		}
	}
	switch {
	case err != nil:
		return err
	case r.by == byRank && r.count != -1:
		return resp.Error("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX")
	case r.by == byName && r.withScores:
		return resp.Error("ERR syntax error, WITHSCORES not supported in combination with BYLEX")
	case r.by == byRank:
		r.low.rank, r.high.rank, err = parseInts(words[0], words[1])
		return err
	}
	low, high := words[0], words[1]
	if r.backward {
		low, high = high, low
	}
	if r.by == byScore && (!r.low.parseScore(low) || !r.high.parseScore(high)) {
		return resp.Error("ERR min or max is not a float")
	}
	if r.by == byName && (!r.low.parseName(low) || !r.high.parseName(high)) {
		return resp.Error("ERR min or max not valid string range item")
	}
	return nil
}

// parseScore is as lenient as C's strtod: nothing at all is 0, and a number may overflow or underflow.
func (b *zbound) parseScore(text []byte) (ok bool) {
	text, b.excluded = bytes.CutPrefix(resp.BeforeNUL(text), []byte("("))
	if len(text) == 0 {
		return true
	}
	text = trimSpaceLeft(text)
	if b.score, ok = resp.ParseFloat(text); ok {
		return true
	}
	var err error
	b.score, err = strconv.ParseFloat(string(text), 64)
	return (errors.Is(err, strconv.ErrRange) || err == nil && b.score == 0) && bytes.IndexByte(text, '_') < 0
}

func (b *zbound) parseName(text []byte) (ok bool) {
	switch head := resp.BeforeNUL(text); {
	case string(head) == "-":
		b.infinite = -1
	case string(head) == "+":
		b.infinite = 1
	case len(text) > 0 && (text[0] == '[' || text[0] == '('):
		b.name, b.excluded = text[1:], text[0] == '('
	default:
		return false
	}
	return true
}

// ranksBetween returns the half-open ranks of the scores between two bounds.
func (z *zsetValue) ranksBetween(low, high *zbound) (from, to int) {
	if z.large != nil {
		return z.large.CountScores(low.score, low.excluded), z.large.CountScores(high.score, !high.excluded)
	}
	first := z.skipScores(zsetCursor{}, low.score, low.excluded)
	return first.rank, z.skipScores(first, high.score, !high.excluded).rank
}

func (z *zsetValue) countNames(limit *zbound, orEqual bool) int {
	switch {
	case limit.infinite < 0:
		return 0
	case limit.infinite > 0:
		return z.len()
	case z.large != nil:
		return z.large.CountNames(limit.name, orEqual)
	}
	return z.skipWhile(zsetCursor{}, func(s scored) bool {
		order := bytes.Compare(s.member, limit.name)
		return order < 0 || orEqual && order == 0
	}).rank
}

// ranks returns the range as half-open ranks from the lowest member, whatever its direction.
func (r *zrange) ranks(z *zsetValue) (from, to int) {
	switch r.by {
	case byRank:
		if from, to = indexRange(r.low.rank, r.high.rank, z.len()); r.backward {
			return z.len() - to, z.len() - from
		}
		return from, to
	case byScore:
		from, to = z.ranksBetween(&r.low, &r.high)
	default:
		from, to = z.countNames(&r.low, r.low.excluded), z.countNames(&r.high, !r.high.excluded)
	}
	if r.offset < 0 || r.offset >= int64(to-from) {
		return 0, 0
	}
	offset := int(r.offset)
	count := to - from - offset
	if r.count >= 0 {
		count = min(count, int(r.count))
	}
	if r.backward {
		return to - offset - count, to - offset
	}
	return from + offset, from + offset + count
}

// A scoreLayout is how a reply shows the score of each member.
type scoreLayout uint8

const (
	noScores scoreLayout = iota
	flatScores
	pairedScores
)

func (c *session) layoutOf(withScores bool) scoreLayout {
	switch {
	case !withScores:
		return noScores
	case c.out.RESP3:
		return pairedScores
	}
	return flatScores
}

func (c *session) beginScored(count int, layout scoreLayout) {
	if layout == flatScores {
		count *= 2
	}
	c.out.Array(count)
}

func (c *session) writeScored(member []byte, score float64, layout scoreLayout) {
	if layout == pairedScores {
		c.out.Array(2)
	}
	if c.out.Bulk(member); layout != noScores {
		c.out.Double(score)
	}
}

func (c *session) writeRanks(z *zsetValue, from, to int, backward bool, layout scoreLayout) {
	z.walk(from, to, backward, func(member []byte, score float64) bool {
		c.writeScored(member, score, layout)
		return true
	})
}

// readRange reads a key and the arguments after it.
func (c *session) readRange(r *zrange, words [][]byte) (z zsetValue, from, to int, err error) {
	if err = r.parse(words[1:], c.call.Spec == command.ZRangeStore); err == nil {
		z, err = c.readZSet(words[0])
		from, to = r.ranks(&z)
	}
	return z, from, to, err
}

func (c *session) listRange(r zrange, args [][]byte) error {
	z, from, to, err := c.readRange(&r, args[1:])
	layout := c.layoutOf(r.withScores)
	c.beginScored(to-from, layout)
	c.writeRanks(&z, from, to, r.backward, layout)
	return err
}

func (c *session) zrangeStore(args [][]byte) error {
	z, from, to, err := c.readRange(&zrange{open: true}, args[2:])
	if err != nil {
		return err
	}
	members := make([]scored, 0, to-from)
	z.walk(from, to, false, func(member []byte, score float64) bool {
		members = append(members, scored{member, score})
		return true
	})
	c.storeZSet(args[1], members, "zrangestore")
	return nil
}

func countingRange(by zrangeUnit) handler {
	return func(c *session, args [][]byte) error {
		_, from, to, err := c.readRange(&zrange{by: by}, args[1:])
		c.out.Int(to - from)
		return err
	}
}

func removingRange(by zrangeUnit) handler {
	return func(c *session, args [][]byte) error {
		r := zrange{by: by}
		if err := r.parse(args[2:], false); err != nil {
			return err
		}
		z, err := c.editZSet(args[1])
		from, to := r.ranks(&z)
		if c.out.Int(to - from); from < to {
			z.deleteRange(from, to)
			z.changed(c.call.Spec.Name)
		}
		return err
	}
}
