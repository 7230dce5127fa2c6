package zset

import (
	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/command"
)

// popScored pops count members, which the set has, and writes each.
func popScored(tx *keyspace.Tx, z *value.ZSet, highest bool, count int, layout scoreLayout) error {
	from, to, event := 0, count, "zpopmin"
	if highest {
		from, to, event = z.Len()-count, z.Len(), "zpopmax"
	}
	writeRanks(tx, z, from, to, highest, layout)
	if err := cmd.CheckReply(tx); err != nil {
		return err
	}
	z.DeleteRange(from, to)
	z.Changed(event)
	return nil
}

func zpop(tx *keyspace.Tx, args [][]byte) error {
	count, err := cmd.ParsePopCount(args)
	if err != nil {
		return err
	}
	layout := flatScores
	if len(args) == 3 {
		layout = layoutOf(tx, true)
	}
	z, err := value.EditZSet(tx, args[1])
	count = min(count, z.Len())
	beginScored(tx, count, layout)
	if count > 0 {
		return popScored(tx, &z, tx.Call.Spec == command.ZPopMax, count, layout)
	}
	return err
}

func bzpop(tx *keyspace.Tx, args [][]byte) error {
	p, err := cmd.OpenBlockingPop(tx, args, keyspace.KindSortedSet)
	if p.Entry.Exists() {
		z := value.ZSetIn(tx.DB, p.Key, p.Entry)
		tx.Out.Array(3)
		tx.Out.Bulk(p.Key)
		return popScored(tx, &z, tx.Call.Spec == command.BZPopMax, 1, flatScores)
	}
	return err
}

func zmpop(tx *keyspace.Tx, args [][]byte) error {
	p, err := cmd.OpenMultiPop(tx, args, keyspace.KindSortedSet, "min", "max")
	if p.Entry.Exists() {
		z := value.ZSetIn(tx.DB, p.Key, p.Entry)
		count := min(p.Count, z.Len())
		tx.Out.Array(2)
		tx.Out.Bulk(p.Key)
		tx.Out.Array(count)
		return popScored(tx, &z, p.Last, count, pairedScores)
	}
	return err
}
