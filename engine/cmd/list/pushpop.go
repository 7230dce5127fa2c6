package list

import (
	"bytes"
	"cmp"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/quicklist"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

func listPushEvent(last bool) string {
	if last {
		return "rpush"
	}
	return "lpush"
}

func listPopEvent(last bool) string {
	if last {
		return "rpop"
	}
	return "lpop"
}

func pushList(tx *keyspace.Tx, args [][]byte) error {
	var l value.List
	if err := value.EditList(tx, &l, args[1]); err != nil {
		return err
	}
	if spec := tx.Call.Spec; l.Len() > 0 || spec == command.LPush || spec == command.RPush {
		last := spec == command.RPush || spec == command.RPushX
		for _, element := range args[2:] {
			l.Push(last, element)
		}
		l.Changed(listPushEvent(last))
	}
	tx.Out.Int(l.Len())
	return nil
}

// endRange is the indexes of count elements at one end.
func endRange(l *value.List, last bool, count int) (from, to int) {
	if last {
		return l.Len() - count, l.Len()
	}
	return 0, count
}

// writePopped pops count elements, which the list has, and writes each.
func writePopped(tx *keyspace.Tx, l *value.List, last bool, count int) error {
	from, to := endRange(l, last, count)
	writeListRange(tx, l, from, to, last)
	if err := cmd.CheckReply(tx); err != nil {
		return err
	}
	l.Delete(from, to)
	l.Changed(listPopEvent(last))
	return nil
}

// replyPopped pops up to count elements, and writes them as an array.
func replyPopped(tx *keyspace.Tx, l *value.List, last bool, count int) error {
	count = min(count, l.Len())
	tx.Out.Array(count)
	if count == 0 {
		return nil
	}
	return writePopped(tx, l, last, count)
}

func popList(tx *keyspace.Tx, args [][]byte) error {
	counted, last := len(args) == 3, tx.Call.Spec == command.RPop
	if len(args) > 3 {
		return resp.WrongArity(tx.Call.Spec.Name)
	}
	count, err := cmd.ParsePopCount(args)
	if err != nil {
		return err
	}
	var l value.List
	err = value.EditList(tx, &l, args[1])
	switch {
	case l.Len() == 0 && counted:
		tx.Out.NullArray()
	case l.Len() == 0:
		tx.Out.Null()
	case counted:
		return replyPopped(tx, &l, last, count)
	default:
		return writePopped(tx, &l, last, 1)
	}
	return err
}

func popListBlocking(tx *keyspace.Tx, args [][]byte) error {
	p, err := cmd.OpenBlockingPop(tx, args, keyspace.KindList)
	if p.Entry.Exists() {
		var l value.List
		l.Open(tx.DB, p.Key, p.Entry)
		tx.Out.Array(2)
		tx.Out.Bulk(p.Key)
		return writePopped(tx, &l, tx.Call.Spec == command.BRPop, 1)
	}
	return err
}

func lmpop(tx *keyspace.Tx, args [][]byte) error {
	p, err := cmd.OpenMultiPop(tx, args, keyspace.KindList, "left", "right")
	if p.Entry.Exists() {
		var l value.List
		l.Open(tx.DB, p.Key, p.Entry)
		tx.Out.Array(2)
		tx.Out.Bulk(p.Key)
		return replyPopped(tx, &l, p.Last, p.Count)
	}
	return err
}

func lmove(tx *keyspace.Tx, args [][]byte) error {
	fromLast, err := cmd.ParseEither(args[3], "left", "right")
	toLast, toErr := cmd.ParseEither(args[4], "left", "right")
	if err := cmp.Or(err, toErr); err != nil {
		return err
	}
	return moveBetweenLists(tx, args, fromLast, toLast)
}

func rpopLPush(tx *keyspace.Tx, args [][]byte) error { return moveBetweenLists(tx, args, true, false) }

func moveBetweenLists(tx *keyspace.Tx, args [][]byte, fromLast, toLast bool) (err error) {
	b, blocking := keyspace.BlockSpec{Keys: args[1:2], Kind: keyspace.KindList}, tx.Call.Spec.Is(command.Blocking)
	if blocking {
		b.Timeout, err = cmd.TimeoutInSeconds(tx, args[len(args)-1])
		if err != nil {
			return err
		}
	}
	var source, other value.List
	switch err := value.EditList(tx, &source, args[1]); {
	case err != nil:
		return err
	case source.Len() > 0:
	case blocking && !tx.Nested:
		return tx.Block(b)
	default:
		tx.Out.Null()
		return nil
	}
	target := &source
	if !bytes.Equal(args[1], args[2]) {
		target = &other
		if err := value.EditList(tx, target, args[2]); err != nil {
			return err
		}
	}
	var element []byte
	from, to := endRange(&source, fromLast, 1)
	source.Walk(from, to, false, func(found quicklist.Item) bool {
		var scratch [20]byte
		element, err = cmd.EchoBulk(tx, found.Spell(scratch[:0]))
		return false
	})
	if err != nil {
		return err
	}
	if target != &source || source.Len() > 1 {
		source.Delete(from, to)
		target.Push(toLast, element)
	}
	target.Changed(listPushEvent(toLast))
	source.Changed(listPopEvent(fromLast))
	return nil
}
