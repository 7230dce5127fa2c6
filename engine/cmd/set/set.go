// Package set serves the commands on sets, and their unions, intersections and differences.
package set

import (
	"bytes"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// Commands is the family.
var Commands = cmd.Family{
	command.SAdd:        {Run: changeSet},
	command.SRem:        {Run: changeSet},
	command.SCard:       {Run: scard},
	command.SIsMember:   {Run: sisMember},
	command.SMIsMember:  {Run: sisMember},
	command.SMembers:    {Run: smembers},
	command.SMove:       {Run: smove, OOM: cmd.AllowOOM},
	command.SPop:        {Run: spop, Abortable: true, Rewrite: rewritePop},
	command.SRandMember: {Run: srandMember},
	command.SScan:       {Run: sscan},

	command.SInter:      {Run: filteringSets(value.SetOperands.Intersection, true)},
	command.SInterCard:  {Run: sinterCard},
	command.SUnion:      {Run: sunion, Estimate: algebraEstimator(cmd.MeasureUnion, 1)},
	command.SDiff:       {Run: filteringSets(value.SetOperands.Difference, false), Estimate: algebraEstimator(cmd.MeasureFirst, 1)},
	command.SInterStore: {Run: storingSet(value.SetOperands.Intersection), Estimate: algebraEstimator(cmd.MeasureSmallest, 2)},
	command.SUnionStore: {Run: storingSet(value.SetOperands.Union), Estimate: algebraEstimator(cmd.MeasureUnion, 2)},
	command.SDiffStore:  {Run: storingSet(value.SetOperands.Difference), Estimate: algebraEstimator(cmd.MeasureFirst, 2)},
}

func changeSet(tx *keyspace.Tx, args [][]byte) error {
	s, err := value.EditSet(tx, args[1])
	if err != nil {
		return err
	}
	change := s.Delete
	if tx.Call.Spec == command.SAdd {
		change = s.Add
	}
	changes := cmd.Count(args[2:], change)
	if changes > 0 {
		s.Changed(tx.Call.Spec.Name)
	}
	tx.Out.Int(changes)
	return nil
}

func scard(tx *keyspace.Tx, args [][]byte) error {
	s, err := value.ReadSet(tx, args[1])
	tx.Out.Int(s.Len())
	return err
}

func sisMember(tx *keyspace.Tx, args [][]byte) error {
	s, err := value.ReadSet(tx, args[1])
	if tx.Call.Spec == command.SMIsMember {
		tx.Out.Array(len(args) - 2)
	}
	for _, member := range args[2:] {
		tx.Out.Flag(s.Has(member))
	}
	return err
}

func smembers(tx *keyspace.Tx, args [][]byte) error {
	s, err := value.ReadSet(tx, args[1])
	replySet(tx, &s)
	return err
}

func replySet(tx *keyspace.Tx, s *value.Set) {
	from := s.Elements()
	tx.Out.Set(from.Count)
	switch {
	case from.Table != nil:
		for e := range from.Table.All() {
			tx.Out.Bulk(e.Key())
		}
	case from.Integers.Width > 0:
		for i := range from.Count {
			tx.Out.BulkInt(from.Integers.At(i))
		}
	default:
		cmd.WriteAll(tx, from.List)
	}
}

func smove(tx *keyspace.Tx, args [][]byte) error {
	source, err := value.EditSet(tx, args[1])
	if source.IsEmpty() {
		tx.Out.Int(0)
		return err
	}
	target, err := value.EditSet(tx, args[2])
	if err != nil {
		return err
	}
	member := args[3]
	found := source.Has(member)
	if found && !bytes.Equal(args[1], args[2]) {
		source.Delete(member)
		source.Changed("srem")
		if target.Add(member) {
			target.Changed("sadd")
		}
	}
	tx.Out.Flag(found)
	return nil
}

func spop(tx *keyspace.Tx, args [][]byte) error {
	count, err := cmd.ParsePopCount(args)
	if err != nil {
		return err
	}
	s, err := value.EditSet(tx, args[1])
	switch counted := len(args) == 3; {
	case !counted && s.IsEmpty():
		tx.Out.Null()
		return err
	case !counted:
		popMembers(tx, &s, 1)
	case s.IsEmpty() || count == 0:
		tx.Out.Set(0)
		return err
	case count >= s.Len():
		replySet(tx, &s)
		s.Clear()
	default:
		tx.Out.Set(count)
		popMembers(tx, &s, count)
	}
	s.Changed("spop")
	return nil
}

// popMembers removes count members, which the set has, and writes each.
// It is the only change to a set that depends on chance.
func popMembers(tx *keyspace.Tx, s *value.Set, count int) {
	if count > 1 && s.IsPacked() {
		from, w := s.Elements(), cmd.ElementWriter{Out: tx.Out}
		chosen := cmd.Choose(make(cmd.Choice, 0, 8), count, from.Count)
		w.WriteChosen(&from, chosen)
		s.DeleteChosen(&from, chosen.Has)
		return
	}
	var scratch [20]byte
	defer putBackIfAborted(tx, s, tx.Out.Len())
	for range count {
		s.Delete(cmd.EchoBulk(tx, s.Random(scratch[:0])))
	}
}

func srandMember(tx *keyspace.Tx, args [][]byte) error {
	if len(args) > 3 {
		return resp.ErrSyntax
	}
	p, err := cmd.ParseRandMember(args[2:], "")
	if err != nil {
		return err
	}
	s, err := value.ReadSet(tx, args[1])
	if err != nil {
		return err
	}
	return cmd.ReplyRandMembers(tx, p, s.Elements(), nil)
}

func sscan(tx *keyspace.Tx, args [][]byte) error {
	options, e, err := cmd.OpenScan(tx, args, keyspace.KindSet)
	if err == nil && e.Exists() {
		cmd.ReplyScan(tx, options, value.SetIn(tx.DB, args[1], e).Elements(), nil)
	}
	return err
}

// putBackIfAborted returns to a set the members in the reply, from a position on.
func putBackIfAborted(tx *keyspace.Tx, s *value.Set, start int) {
	if !tx.Aborting {
		return
	}
	for reply := tx.Out.Buf[start:]; len(reply) > 0; {
		member, size, _ := resp.NextToken(reply)
		s.Add(member.Text)
		reply = reply[size:]
	}
}

// rewritePop logs the members that chance picked.
func rewritePop(tx *keyspace.Tx, dst [][]byte) [][]byte {
	dst = append(dst, unsafex.Bytes("SREM"), tx.Call.Args[1])
	for reply := tx.Out.Buf[tx.Call.Result.Start:]; len(reply) > 0; {
		token, size, _ := resp.NextToken(reply)
		reply = reply[size:]
		if token.Kind == '$' {
			dst = append(dst, token.Text)
		}
	}
	return dst
}
