// Package list serves the commands on lists, the blocking pops among them.
package list

import (
	"math"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/quicklist"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Commands is the family.
var Commands = cmd.Family{
	command.LLen:    {Run: llen},
	command.LRange:  {Run: lrange},
	command.LIndex:  {Run: lindex},
	command.LPos:    {Run: lpos},
	command.LSet:    {Run: lset},
	command.LInsert: {Run: linsert},
	command.LRem:    {Run: lrem},
	command.LTrim:   {Run: ltrim},

	command.LPush:      {Run: pushList},
	command.RPush:      {Run: pushList},
	command.LPushX:     {Run: pushList},
	command.RPushX:     {Run: pushList},
	command.LPop:       {Run: popList, Preview: popList},
	command.RPop:       {Run: popList, Preview: popList},
	command.BLPop:      {Run: popListBlocking, Preview: popListBlocking},
	command.BRPop:      {Run: popListBlocking, Preview: popListBlocking},
	command.LMPop:      {Run: lmpop, Preview: lmpop},
	command.BLMPop:     {Run: lmpop, Preview: lmpop},
	command.LMove:      {Run: lmove, Preview: lmove},
	command.BLMove:     {Run: lmove, Preview: lmove},
	command.RPopLPush:  {Run: rpopLPush, Preview: rpopLPush},
	command.BRPopLPush: {Run: rpopLPush, Preview: rpopLPush},
}

func llen(tx *keyspace.Tx, args [][]byte) error {
	var l value.List
	err := value.ReadList(tx, &l, args[1])
	tx.Out.Int(l.Len())
	return err
}

// writeListRange writes each element from one index up to another, from the last if backward.
func writeListRange(tx *keyspace.Tx, l *value.List, from, to int, backward bool) {
	out := tx.Out
	l.Walk(from, to, backward, func(element quicklist.Item) bool {
		if element.IsNumber() {
			out.BulkInt(element.Number)
		} else {
			out.Bulk(element.Text)
		}
		return true
	})
}

func lrange(tx *keyspace.Tx, args [][]byte) error {
	start, stop, err := cmd.ParseInts(args[2], args[3])
	if err != nil {
		return err
	}
	var l value.List
	err = value.ReadList(tx, &l, args[1])
	from, to := cmd.IndexRange(start, stop, l.Len())
	tx.Out.Array(to - from)
	writeListRange(tx, &l, from, to, false)
	return err
}

// parseIndex reads an index, which counts from the end if it is negative.
func parseIndex(l *value.List, arg []byte) (index int, inRange bool, err error) {
	n, err := cmd.ParseInt(arg)
	if n < 0 {
		n += int64(l.Len())
	}
	return int(n), err == nil && 0 <= n && n < int64(l.Len()), err
}

func lindex(tx *keyspace.Tx, args [][]byte) error {
	var l value.List
	if err := value.ReadList(tx, &l, args[1]); l.Len() == 0 {
		tx.Out.Null()
		return err
	}
	index, inRange, err := parseIndex(&l, args[2])
	if inRange {
		writeListRange(tx, &l, index, index+1, false)
	} else {
		tx.Out.Null()
	}
	return err
}

// A listSearch is the options of LPOS.
type listSearch struct {
	rank    int // a negative one searches from the end
	counted bool
	count   int // 0 is all
	maxLen  int // 0 is all
}

func parseListSearch(words [][]byte) (s listSearch, err error) {
	for s.rank, s.count = 1, 1; len(words) > 0 && err == nil; words = words[2:] {
		switch {
		case len(words) < 2:
			return s, resp.ErrSyntax
		case resp.Is(words[0], "rank"):
			var rank int64
			rank, err = cmd.ParseIntIn(words[1], -math.MaxInt64, math.MaxInt64)
			if err == nil && rank == 0 {
				err = resp.Error("ERR RANK can't be zero: use 1 to start from the first match, " +
					"2 from the second ... or use negative to start from the end of the list")
			}
			s.rank = int(rank)
		case resp.Is(words[0], "count"):
			s.counted = true
			s.count, err = cmd.ParseAtLeast(words[1], 0, "ERR COUNT can't be negative")
		case resp.Is(words[0], "maxlen"):
			s.maxLen, err = cmd.ParseAtLeast(words[1], 0, "ERR MAXLEN can't be negative")
		default:
			err = resp.ErrSyntax
		}
	}
	return s, err
}

// searchList shows the index of each match to found, and returns how many there were.
func searchList(l *value.List, target []byte, s listSearch, found func(index int)) (matches int) {
	index, step := 0, 1
	if s.rank < 0 {
		index, step = l.Len()-1, -1
	}
	wanted, toSkip, seen := quicklist.ItemOf(target), s.rank*step-1, 0
	l.Walk(0, l.Len(), s.rank < 0, func(element quicklist.Item) bool {
		seen++
		if element.Is(wanted) {
			toSkip--
			if toSkip < 0 {
				found(index)
				matches++
				if matches == s.count {
					return false
				}
			}
		}
		index += step
		return seen != s.maxLen
	})
	return matches
}

func lpos(tx *keyspace.Tx, args [][]byte) error {
	s, err := parseListSearch(args[3:])
	if err != nil {
		return err
	}
	var l value.List
	err = value.ReadList(tx, &l, args[1])
	start := tx.Out.Len()
	if matches := searchList(&l, args[2], s, tx.Out.Int); s.counted {
		tx.Out.Wrap(start, resp.Array, matches)
	} else if matches == 0 {
		tx.Out.Null()
	}
	return err
}

func lset(tx *keyspace.Tx, args [][]byte) error {
	var l value.List
	if err := value.EditList(tx, &l, args[1]); err != nil {
		return err
	}
	switch index, inRange, err := parseIndex(&l, args[2]); {
	case l.Len() == 0:
		return keyspace.ErrNoSuchKey
	case err != nil:
		return err
	case !inRange:
		return resp.Error("ERR index out of range")
	default:
		l.Set(index, args[3])
	}
	l.Changed("lset")
	tx.Out.OK()
	return nil
}

func linsert(tx *keyspace.Tx, args [][]byte) error {
	after, err := cmd.ParseEither(args[2], "before", "after")
	if err != nil {
		return err
	}
	var l value.List
	if err := value.EditList(tx, &l, args[1]); l.Len() == 0 {
		tx.Out.Int(0)
		return err
	}
	var index int
	if searchList(&l, args[3], listSearch{rank: 1, count: 1}, func(pivot int) { index = pivot }) == 0 {
		tx.Out.Int(-1)
		return nil
	}
	if after {
		index++
	}
	l.Insert(index, args[4])
	l.Changed("linsert")
	tx.Out.Int(l.Len())
	return nil
}

func lrem(tx *keyspace.Tx, args [][]byte) error {
	count, err := cmd.ParseIntIn(args[2], -math.MaxInt64, math.MaxInt64)
	if err != nil {
		return err
	}
	limit := int(max(count, -count))
	if limit == 0 {
		limit = math.MaxInt
	}
	var l value.List
	err = value.EditList(tx, &l, args[1])
	removed := l.Remove(args[3], limit, count < 0)
	if removed > 0 {
		l.Changed("lrem")
	}
	tx.Out.Int(removed)
	return err
}

func ltrim(tx *keyspace.Tx, args [][]byte) error {
	start, stop, err := cmd.ParseInts(args[2], args[3])
	if err != nil {
		return err
	}
	var l value.List
	err = value.EditList(tx, &l, args[1])
	if l.Len() > 0 {
		from, to := cmd.IndexRange(start, stop, l.Len())
		l.Delete(to, l.Len())
		l.Delete(0, from)
		l.Changed("ltrim")
	}
	tx.Out.OK()
	return err
}
