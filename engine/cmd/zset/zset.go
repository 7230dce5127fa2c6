// Package zset serves the commands on sorted sets: scores, ranges, pops and algebra.
package zset

import (
	"math"
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/btree"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Commands is the family.
var Commands = cmd.Family{
	command.ZAdd:        {Run: zadd},
	command.ZIncrBy:     {Run: zadd},
	command.ZRem:        {Run: zrem},
	command.ZCard:       {Run: zcard},
	command.ZScore:      {Run: zscore},
	command.ZMScore:     {Run: zmscore},
	command.ZRank:       {Run: zrank},
	command.ZRevRank:    {Run: zrank},
	command.ZRandMember: {Run: zrandMember},
	command.ZScan:       {Run: zscan},

	command.ZUnion:      {Run: replyingZSet((*zalgebra).union), Estimate: algebraEstimator(cmd.MeasureUnion, 1)},
	command.ZInter:      {Run: replyingZSet((*zalgebra).intersection), Estimate: algebraEstimator(cmd.MeasureSmallest, 1)},
	command.ZDiff:       {Run: replyingZSet((*zalgebra).difference), Estimate: algebraEstimator(cmd.MeasureFirst, 1)},
	command.ZUnionStore: {Run: storingZSet((*zalgebra).union), Estimate: algebraEstimator(cmd.MeasureUnion, 2)},
	command.ZInterStore: {Run: storingZSet((*zalgebra).intersection), Estimate: algebraEstimator(cmd.MeasureSmallest, 2)},
	command.ZDiffStore:  {Run: storingZSet((*zalgebra).difference), Estimate: algebraEstimator(cmd.MeasureFirst, 2)},
	command.ZInterCard:  {Run: zinterCard},

	command.ZPopMin:  {Run: zpop, Preview: zpop},
	command.ZPopMax:  {Run: zpop, Preview: zpop},
	command.BZPopMin: {Run: bzpop, Preview: bzpop},
	command.BZPopMax: {Run: bzpop, Preview: bzpop},
	command.ZMPop:    {Run: zmpop, Preview: zmpop},
	command.BZMPop:   {Run: zmpop, Preview: zmpop},

	command.ZRange:           {Run: zrangeHandler(zrange{open: true})},
	command.ZRevRange:        {Run: zrangeHandler(zrange{backward: true})},
	command.ZRangeByScore:    {Run: zrangeHandler(zrange{by: byScore})},
	command.ZRevRangeByScore: {Run: zrangeHandler(zrange{by: byScore, backward: true})},
	command.ZRangeByLex:      {Run: zrangeHandler(zrange{by: byName})},
	command.ZRevRangeByLex:   {Run: zrangeHandler(zrange{by: byName, backward: true})},
	command.ZRangeStore:      {Run: zrangeStore, Estimate: estimateRangeStore},
	command.ZCount:           {Run: countingRange(byScore)},
	command.ZLexCount:        {Run: countingRange(byName)},
	command.ZRemRangeByRank:  {Run: removingRange(byRank)},
	command.ZRemRangeByScore: {Run: removingRange(byScore)},
	command.ZRemRangeByLex:   {Run: removingRange(byName)},
}

func zadd(tx *keyspace.Tx, args [][]byte) error {
	o := cmd.ZAddOptions{Incr: tx.Call.Spec == command.ZIncrBy}
	words := o.Take(args[2:])
	switch {
	case len(words) == 0 || len(words)%2 != 0:
		return resp.ErrSyntax
	case o.NX && o.XX:
		return resp.Error("ERR XX and NX options at the same time are not compatible")
	case o.GT && o.LT || o.NX && (o.GT || o.LT):
		return resp.Error("ERR GT, LT, and/or NX options at the same time are not compatible")
	case o.Incr && len(words) > 2:
		return resp.Error("ERR INCR option supports a single increment-element pair")
	}
	members := make([]value.Scored, 0, 8)
	if len(words) > 2*cap(members) {
		members = make([]value.Scored, 0, 128) // still on the stack, but too much to clear for the usual few
	}
	for ; len(words) > 0; words = words[2:] {
		score, ok := resp.ParseFloat(words[0])
		if !ok {
			return resp.ErrNotFloat
		}
		members = append(members, value.Scored{Member: words[1], Score: score})
	}
	return cmd.AddScored(tx, args[1], o, members)
}

func zrem(tx *keyspace.Tx, args [][]byte) error {
	z, err := value.EditZSet(tx, args[1])
	removed := cmd.Count(args[2:], z.Delete)
	tx.Out.Int(removed)
	if removed > 0 {
		z.Changed("zrem")
	}
	return err
}

func zcard(tx *keyspace.Tx, args [][]byte) error {
	z, err := value.ReadZSet(tx, args[1])
	tx.Out.Int(z.Len())
	return err
}

func zscore(tx *keyspace.Tx, args [][]byte) error {
	z, err := value.ReadZSet(tx, args[1])
	score, found := z.Score(args[2])
	cmd.WriteScoreOrNull(tx, score, found)
	return err
}

func zmscore(tx *keyspace.Tx, args [][]byte) error {
	z, err := value.ReadZSet(tx, args[1])
	tx.Out.Array(len(args) - 2)
	z.Scores(args[2:], func(score float64, found bool) { cmd.WriteScoreOrNull(tx, score, found) })
	return err
}

func zrank(tx *keyspace.Tx, args [][]byte) error {
	withScore := len(args) == 4
	if len(args) > 4 {
		return resp.WrongArity(tx.Call.Spec.Name)
	}
	if withScore && !resp.Is(args[3], "withscore") {
		return resp.ErrSyntax
	}
	z, err := value.ReadZSet(tx, args[1])
	p := z.Find(args[2])
	switch {
	case !p.Found && withScore:
		tx.Out.NullArray()
		return err
	case !p.Found:
		tx.Out.Null()
		return err
	case withScore:
		tx.Out.Array(2)
	}
	rank := z.Rank(&p)
	if tx.Call.Spec == command.ZRevRank {
		rank = z.Len() - 1 - rank
	}
	tx.Out.Int(rank)
	if withScore {
		tx.Out.Double(p.Score)
	}
	return nil
}

func zrandMember(tx *keyspace.Tx, args [][]byte) error {
	p, err := cmd.ParseRandMember(args[2:], "withscores")
	if err != nil {
		return err
	}
	z, err := value.ReadZSet(tx, args[1])
	if err != nil {
		return err
	}
	return cmd.ReplyRandMembers(tx, p, z.Elements(), func(value []byte) { tx.Out.Double(btree.Score(value)) })
}

func zscan(tx *keyspace.Tx, args [][]byte) error {
	options, e, err := cmd.OpenScan(tx, args, keyspace.KindSortedSet)
	if err == nil && e.Exists() {
		cmd.ReplyScan(tx, options, value.ZSetIn(tx.DB, args[1], e).Elements(), func(value []byte) {
			var scratch [40]byte
			if score := btree.Score(value); e.Boxed() && !math.IsInf(score, 0) {
				tx.Out.Bulk(strconv.AppendFloat(scratch[:0], score, 'g', 17, 64)) // as Redis does, here alone
			} else {
				tx.Out.Bulk(resp.AppendFloat(scratch[:0], score))
			}
		})
	}
	return err
}
