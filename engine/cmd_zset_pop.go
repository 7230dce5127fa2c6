package engine

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

var zsetPopCommands = family{
	command.ZPopMin:  (*session).zpop,
	command.ZPopMax:  (*session).zpop,
	command.BZPopMin: (*session).bzpop,
	command.BZPopMax: (*session).bzpop,
	command.ZMPop:    (*session).zmpop,
	command.BZMPop:   (*session).zmpop,
}

// popScored pops count members, which the set has, and writes each.
func (c *session) popScored(z *zsetValue, highest bool, count int, layout scoreLayout) {
	from, to, event := 0, count, "zpopmin"
	if highest {
		from, to, event = z.len()-count, z.len(), "zpopmax"
	}
	c.writeRanks(z, from, to, highest, layout)
	z.deleteRange(from, to)
	z.changed(event)
}

func (c *session) zpop(args [][]byte) (err error) {
	count, layout := 1, flatScores
	if len(args) > 3 {
		return resp.ErrSyntax
	}
	if len(args) == 3 {
		if count, err = parseAtLeast(args[2], 0, errNotPositive); err != nil {
			return err
		}
		layout = c.layoutOf(true)
	}
	z, err := c.editZSet(args[1])
	count = min(count, z.len())
	if c.beginScored(count, layout); count > 0 {
		c.popScored(&z, c.call.Spec == command.ZPopMax, count, layout)
	}
	return err
}

func (c *session) bzpop(args [][]byte) error {
	p, err := c.parseBlockingPop(args, kindSortedSet, c.call.Spec == command.BZPopMax)
	if err != nil {
		return err
	}
	key, e, err := c.editFirst(p)
	if e.Exists() {
		z := c.db.zsetIn(key, e)
		c.out.Array(3)
		c.out.Bulk(key)
		c.popScored(&z, p.last, 1, flatScores)
	}
	return err
}

func (c *session) zmpop(args [][]byte) error {
	p, err := c.parseMultiPop(args, kindSortedSet, "min", "max")
	if err != nil {
		return err
	}
	key, e, err := c.editFirst(p)
	if e.Exists() {
		z := c.db.zsetIn(key, e)
		count := min(p.count, z.len())
		c.out.Array(2)
		c.out.Bulk(key)
		c.out.Array(count)
		c.popScored(&z, p.last, count, pairedScores)
	}
	return err
}
