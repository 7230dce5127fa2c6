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
	command.SPop:        {Run: spop, Preview: spop, Rewrite: rewritePop},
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
		err = popOne(tx, &s)
	case s.IsEmpty() || count == 0:
		tx.Out.Set(0)
		return err
	case count >= s.Len():
		err = popAll(tx, &s)
	default:
		tx.Out.Set(count)
		err = popSome(tx, &s, count)
	}
	if err == nil {
		s.Changed("spop")
	}
	return err
}

func popOne(tx *keyspace.Tx, s *value.Set) error {
	var scratch [20]byte
	member, err := cmd.EchoBulk(tx, s.Random(scratch[:0]))
	if err == nil {
		s.Delete(member)
	}
	return err
}

func popAll(tx *keyspace.Tx, s *value.Set) error {
	replySet(tx, s)
	err := cmd.CheckReply(tx)
	if err == nil {
		s.Clear()
	}
	return err
}

// popSome writes count members, which are not all, and then removes them.
func popSome(tx *keyspace.Tx, s *value.Set, count int) error {
	from, w, start := s.Elements(), cmd.ElementWriter{Out: tx.Out}, tx.Out.Len()
	chosen := w.WriteDistinct(&from, count, make(cmd.Choice, 0, 8))
	if err := cmd.CheckReply(tx); err != nil {
		return err
	}
	if s.IsPacked() {
		s.DeleteChosen(&from, chosen.Has)
		return nil
	}
	for reply := tx.Out.Buf[start:]; len(reply) > 0; {
		member, size, _ := resp.NextToken(reply)
		s.Delete(member.Text)
		reply = reply[size:]
	}
	return nil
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
