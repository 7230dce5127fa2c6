package engine

import (
	"math"

	"github.com/tiercel-cache/tiercel/engine/ds/quicklist"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var listCommands = family{
	command.LLen:    (*session).llen,
	command.LRange:  (*session).lrange,
	command.LIndex:  (*session).lindex,
	command.LPos:    (*session).lpos,
	command.LSet:    (*session).lset,
	command.LInsert: (*session).linsert,
	command.LRem:    (*session).lrem,
	command.LTrim:   (*session).ltrim,
}

func (c *session) llen(args [][]byte) error {
	var l listValue
	err := c.readList(&l, args[1])
	c.out.Int(l.len())
	return err
}

// writeListRange writes each element from one index up to another, from the last if backward.
func (c *session) writeListRange(l *listValue, from, to int, backward bool) {
	out := c.out
	l.walk(from, to, backward, func(element quicklist.Item) bool {
		if element.IsNumber() {
			out.BulkInt(element.Number)
		} else {
			out.Bulk(element.Text)
		}
		return true
	})
}

func (c *session) lrange(args [][]byte) error {
	start, stop, err := parseInts(args[2], args[3])
	if err != nil {
		return err
	}
	var l listValue
	err = c.readList(&l, args[1])
	from, to := indexRange(start, stop, l.len())
	c.out.Array(to - from)
	c.writeListRange(&l, from, to, false)
	return err
}

// parseIndex reads an index, which counts from the end if it is negative.
func (l *listValue) parseIndex(arg []byte) (index int, inRange bool, err error) {
	n, err := parseInt(arg)
	if n < 0 {
		n += int64(l.len())
	}
	return int(n), err == nil && 0 <= n && n < int64(l.len()), err
}

func (c *session) lindex(args [][]byte) error {
	var l listValue
	if err := c.readList(&l, args[1]); l.len() == 0 {
		c.out.Null()
		return err
	}
	index, inRange, err := l.parseIndex(args[2])
	if inRange {
		c.writeListRange(&l, index, index+1, false)
	} else {
		c.out.Null()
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
			if rank, err = parseIntIn(words[1], -math.MaxInt64, math.MaxInt64); err == nil && rank == 0 {
				err = resp.Error("ERR RANK can't be zero: use 1 to start from the first match, " +
					"2 from the second ... or use negative to start from the end of the list")
			}
			s.rank = int(rank)
		case resp.Is(words[0], "count"):
			s.counted = true
			s.count, err = parseAtLeast(words[1], 0, "ERR COUNT can't be negative")
		case resp.Is(words[0], "maxlen"):
			s.maxLen, err = parseAtLeast(words[1], 0, "ERR MAXLEN can't be negative")
		default:
			err = resp.ErrSyntax
		}
	}
	return s, err
}

// search shows the index of each match to found, and returns how many there were.
func (l *listValue) search(target []byte, s listSearch, found func(index int)) (matches int) {
	index, step := 0, 1
	if s.rank < 0 {
		index, step = l.len()-1, -1
	}
	wanted, toSkip, seen := quicklist.ItemOf(target), s.rank*step-1, 0
	l.walk(0, l.len(), s.rank < 0, func(element quicklist.Item) bool {
		if seen++; element.Is(wanted) {
			if toSkip--; toSkip < 0 {
				found(index)
				if matches++; matches == s.count {
					return false
				}
			}
		}
		index += step
		return seen != s.maxLen
	})
	return matches
}

func (c *session) lpos(args [][]byte) error {
	s, err := parseListSearch(args[3:])
	if err != nil {
		return err
	}
	var l listValue
	err = c.readList(&l, args[1])
	start := c.out.Len()
	if matches := l.search(args[2], s, c.out.Int); s.counted {
		c.out.Wrap(start, resp.Array, matches)
	} else if matches == 0 {
		c.out.Null()
	}
	return err
}

func (c *session) lset(args [][]byte) error {
	var l listValue
	if err := c.editList(&l, args[1]); err != nil {
		return err
	}
	switch index, inRange, err := l.parseIndex(args[2]); {
	case l.len() == 0:
		return errNoSuchKey
	case err != nil:
		return err
	case !inRange:
		return resp.Error("ERR index out of range")
	default:
		l.set(index, args[3])
	}
	l.changed("lset")
	c.out.OK()
	return nil
}

func (c *session) linsert(args [][]byte) error {
	after, err := parseEnd(args[2], "before", "after")
	if err != nil {
		return err
	}
	var l listValue
	if err = c.editList(&l, args[1]); l.len() == 0 {
		c.out.Int(0)
		return err
	}
	var index int
	if l.search(args[3], listSearch{rank: 1, count: 1}, func(pivot int) { index = pivot }) == 0 {
		c.out.Int(-1)
		return nil
	}
	if after {
		index++
	}
	l.insert(index, args[4])
	l.changed("linsert")
	c.out.Int(l.len())
	return nil
}

func (c *session) lrem(args [][]byte) error {
	count, err := parseIntIn(args[2], -math.MaxInt64, math.MaxInt64)
	if err != nil {
		return err
	}
	limit := int(max(count, -count))
	if limit == 0 {
		limit = math.MaxInt
	}
	var l listValue
	err = c.editList(&l, args[1])
	removed := l.remove(args[3], limit, count < 0)
	if removed > 0 {
		l.changed("lrem")
	}
	c.out.Int(removed)
	return err
}

func (c *session) ltrim(args [][]byte) error {
	start, stop, err := parseInts(args[2], args[3])
	if err != nil {
		return err
	}
	var l listValue
	if err = c.editList(&l, args[1]); l.len() > 0 {
		from, to := indexRange(start, stop, l.len())
		l.delete(to, l.len())
		l.delete(0, from)
		l.changed("ltrim")
	}
	c.out.OK()
	return err
}
