package zset

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

func zrangeHandler(form zrange) cmd.Handler {
	return func(tx *keyspace.Tx, args [][]byte) error {
		r := form
		z, from, to, err := readRange(tx, &r, args[1:])
		layout := layoutOf(tx, r.withScores)
		beginScored(tx, to-from, layout)
		writeRanks(tx, &z, from, to, r.backward, layout)
		return err
	}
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

	low, high     value.Bound
	offset, count int64 // a negative count is all
}

// parse reads the two ends and the options after them.
func (r *zrange) parse(words [][]byte, stores bool) (err error) {
	r.count = -1
	for options := words[2:]; len(options) > 0 && err == nil; options = options[1:] {
		switch word := options[0]; {
		case !stores && resp.Is(word, "withscores"):
			r.withScores = true
		case len(options) > 2 && resp.Is(word, "limit"):
			r.offset, r.count, err = cmd.ParseInts(options[1], options[2])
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
		r.low.Rank, r.high.Rank, err = cmd.ParseInts(words[0], words[1])
		return err
	}
	low, high := words[0], words[1]
	if r.backward {
		low, high = high, low
	}
	if r.by == byScore && (!parseScoreBound(&r.low, low) || !parseScoreBound(&r.high, high)) {
		return resp.Error("ERR min or max is not a float")
	}
	if r.by == byName && (!parseNameBound(&r.low, low) || !parseNameBound(&r.high, high)) {
		return resp.Error("ERR min or max not valid string range item")
	}
	return nil
}

// parseScoreBound is as lenient as C's strtod: nothing at all is 0, and a number may overflow or underflow.
func parseScoreBound(b *value.Bound, text []byte) (ok bool) {
	text, b.Excluded = bytes.CutPrefix(resp.BeforeNUL(text), []byte("("))
	if len(text) == 0 {
		return true
	}
	text = cmd.TrimSpaceLeft(text)
	b.Score, ok = resp.ParseFloat(text)
	if ok {
		return true
	}
	var err error
	b.Score, err = strconv.ParseFloat(string(text), 64)
	return (errors.Is(err, strconv.ErrRange) || err == nil && b.Score == 0) && bytes.IndexByte(text, '_') < 0
}

func parseNameBound(b *value.Bound, text []byte) (ok bool) {
	switch head := resp.BeforeNUL(text); {
	case string(head) == "-":
		b.Infinite = -1
	case string(head) == "+":
		b.Infinite = 1
	case len(text) > 0 && (text[0] == '[' || text[0] == '('):
		b.Name, b.Excluded = text[1:], text[0] == '('
	default:
		return false
	}
	return true
}

// ranks returns the range as half-open ranks from the lowest member, whatever its direction.
func (r *zrange) ranks(z *value.ZSet) (from, to int) {
	switch r.by {
	case byRank:
		from, to = cmd.IndexRange(r.low.Rank, r.high.Rank, z.Len())
		if r.backward {
			return z.Len() - to, z.Len() - from
		}
		return from, to
	case byScore:
		from, to = z.RanksBetween(&r.low, &r.high)
	default:
		from, to = z.CountNames(&r.low, r.low.Excluded), z.CountNames(&r.high, !r.high.Excluded)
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

func layoutOf(tx *keyspace.Tx, withScores bool) scoreLayout {
	switch {
	case !withScores:
		return noScores
	case tx.Out.RESP3:
		return pairedScores
	}
	return flatScores
}

func beginScored(tx *keyspace.Tx, count int, layout scoreLayout) {
	if layout == flatScores {
		count *= 2
	}
	tx.Out.Array(count)
}

func writeScored(tx *keyspace.Tx, member []byte, score float64, layout scoreLayout) {
	if layout == pairedScores {
		tx.Out.Array(2)
	}
	tx.Out.Bulk(member)
	if layout != noScores {
		tx.Out.Double(score)
	}
}

func writeRanks(tx *keyspace.Tx, z *value.ZSet, from, to int, backward bool, layout scoreLayout) {
	z.Walk(from, to, backward, func(member []byte, score float64) bool {
		writeScored(tx, member, score, layout)
		return true
	})
}

// readRange reads a key and the arguments after it.
func readRange(tx *keyspace.Tx, r *zrange, words [][]byte) (z value.ZSet, from, to int, err error) {
	err = r.parse(words[1:], tx.Call.Spec == command.ZRangeStore)
	if err == nil {
		z, err = value.ReadZSet(tx, words[0])
		from, to = r.ranks(&z)
	}
	return z, from, to, err
}

func zrangeStore(tx *keyspace.Tx, args [][]byte) error {
	z, from, to, err := readRange(tx, &zrange{open: true}, args[2:])
	if err != nil {
		return err
	}
	members := make([]value.Scored, 0, to-from)
	z.Walk(from, to, false, func(member []byte, score float64) bool {
		members = append(members, value.Scored{Member: member, Score: score})
		return true
	})
	tx.Out.Int(len(members))
	value.StoreZSet(tx.DB, args[1], members, "zrangestore")
	return nil
}

func countingRange(by zrangeUnit) cmd.Handler {
	return func(tx *keyspace.Tx, args [][]byte) error {
		_, from, to, err := readRange(tx, &zrange{by: by}, args[1:])
		tx.Out.Int(to - from)
		return err
	}
}

func removingRange(by zrangeUnit) cmd.Handler {
	return func(tx *keyspace.Tx, args [][]byte) error {
		r := zrange{by: by}
		if err := r.parse(args[2:], false); err != nil {
			return err
		}
		z, err := value.EditZSet(tx, args[1])
		from, to := r.ranks(&z)
		tx.Out.Int(to - from)
		if from < to {
			z.DeleteRange(from, to)
			z.Changed(tx.Call.Spec.Name)
		}
		return err
	}
}

func estimateRangeStore(tx *keyspace.Tx, args [][]byte) cmd.Estimate {
	r, e := zrange{open: true}, tx.DB.Keys.Find(args[2])
	if !e.Exists() || e.Kind() != keyspace.KindSortedSet || r.parse(args[3:], true) != nil {
		return cmd.Estimate{}
	}
	z := value.ZSetIn(tx.DB, args[2], e)
	from, to := r.ranks(&z)
	wants := cmd.Estimate{Data: int64(tx.Keyspace.BytesOf(e)), Scratch: int64(to-from) * cmd.ScratchPerElement / 2}
	if wants.Data > keyspace.BulkyBytes && to-from < z.Len() { // one member may be most of it
		wants.Data = 0
		z.Walk(from, to, false, func(member []byte, _ float64) bool {
			wants.Data += int64(len(member)) + cmd.BytesPerMember
			return true
		})
	}
	return wants
}
