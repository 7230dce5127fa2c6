// Package stream serves the commands on streams and their consumer groups.
package stream

import (
	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Commands is the family.
var Commands = cmd.Family{
	command.XAdd:   {Run: xadd, Rewrite: rewriteTrim},
	command.XTrim:  {Run: xtrim, Rewrite: rewriteTrim},
	command.XDel:   {Run: xdel},
	command.XLen:   {Run: xlen},
	command.XSetID: {Run: xsetID},

	command.XClaim:     {Run: xclaim, Preview: xclaim, OOM: cmd.AllowOOM},
	command.XAutoClaim: {Run: xautoClaim, Preview: xautoClaim, OOM: cmd.AllowOOM},

	command.XGroupCreate:         {Run: xgroupCreate},
	command.XGroupSetID:          {Run: xgroupSetID},
	command.XGroupDestroy:        {Run: xgroupDestroy},
	command.XGroupCreateConsumer: {Run: xgroupCreateConsumer},
	command.XGroupDelConsumer:    {Run: xgroupDelConsumer},
	command.XAck:                 {Run: xack},

	command.XInfoStream:    {Run: xinfo(xinfoStream)},
	command.XInfoGroups:    {Run: xinfo(xinfoGroups)},
	command.XInfoConsumers: {Run: xinfo(xinfoConsumers)},

	command.XPending: {Run: xpending},

	command.XRange:    {Run: func(tx *keyspace.Tx, args [][]byte) error { return xrange(tx, args, args[2], args[3], false) }},
	command.XRevRange: {Run: func(tx *keyspace.Tx, args [][]byte) error { return xrange(tx, args, args[3], args[2], true) }},

	command.XRead:      {Run: func(tx *keyspace.Tx, args [][]byte) error { return xread(tx, args, false) }},
	command.XReadGroup: {Run: xreadGroup, Preview: xreadGroup, OOM: cmd.AllowOOM},
}

func streamLimits(ks *keyspace.Keyspace) stream.Limits {
	return stream.Limits{Entries: int64(ks.Limits.StreamNodeEntries), Bytes: int64(ks.Limits.StreamNodeBytes)}
}

// readStream returns nil for a missing key, as editStream does.
func readStream(tx *keyspace.Tx, key []byte) (*stream.Stream, error) {
	e, err := tx.ReadAs(key, keyspace.KindStream)
	return streamIn(tx, e), err
}

func editStream(tx *keyspace.Tx, key []byte) (*stream.Stream, error) {
	e, err := tx.EditAs(key, keyspace.KindStream)
	return streamIn(tx, e), err
}

func streamIn(tx *keyspace.Tx, e hashtable.Entry) *stream.Stream {
	if !e.Exists() {
		return nil
	}
	boxed, _ := tx.Keyspace.Objects.Of(e).(value.StreamObject)
	return boxed.Stream
}

func xadd(tx *keyspace.Tx, args [][]byte) error {
	var o streamOptions
	key, limits := args[1], streamLimits(tx.Keyspace)
	switch err := o.parse(args[2:], true, limits); {
	case err != nil:
		return err
	case len(o.fields) == 0 || len(o.fields)%2 != 0:
		return resp.WrongArity("xadd")
	case o.id == idRequest{}:
		return resp.Error("ERR The ID specified in XADD must be greater than 0-0")
	case !fitsInStream(o.fields):
		return resp.Error("ERR Elements are too large to be stored")
	}
	s, err := editStream(tx, key)
	if err != nil || s == nil && o.mustExist {
		tx.Out.Null()
		return err
	}
	if s == nil {
		s = value.CreateStream(tx.DB, key) // it takes any ID that has come this far
	}
	id, err := o.id.after(s.LastID, tx.Keyspace.Now)
	if err != nil {
		return err
	}
	s.Add(id, o.fields, limits)
	writeID(tx, id)
	tx.DB.Changed(key, keyspace.ClassStream, "xadd")
	if o.trims {
		trimStream(tx, key, s, o.trimming)
	}
	return nil
}

func fitsInStream(fields [][]byte) bool {
	const largestEntry = 1 << 30
	size := 0
	for _, field := range fields {
		size += len(field)
	}
	return size <= largestEntry
}

func trimStream(tx *keyspace.Tx, key []byte, s *stream.Stream, t stream.Trimming) (removed int) {
	removed = s.Trim(t)
	if removed > 0 {
		tx.DB.Changed(key, keyspace.ClassStream, "xtrim")
	}
	return removed
}

func xtrim(tx *keyspace.Tx, args [][]byte) error {
	var o streamOptions
	if err := o.parse(args[2:], false, streamLimits(tx.Keyspace)); err != nil {
		return err
	}
	s, err := editStream(tx, args[1])
	if s == nil {
		tx.Out.Int(0)
	} else {
		tx.Out.Int(trimStream(tx, args[1], s, o.trimming))
	}
	return err
}

func xdel(tx *keyspace.Tx, args [][]byte) error {
	s, err := editStream(tx, args[1])
	deleted := 0
	if s != nil {
		deleted, err = countIDs(args[2:], s.Delete)
	}
	tx.Out.Int(deleted)
	if deleted > 0 {
		tx.DB.Changed(args[1], keyspace.ClassStream, "xdel")
	}
	return err
}

// countIDs applies an action to each ID, once all have proved valid, and counts its successes.
func countIDs(args [][]byte, action func(stream.ID) bool) (count int, err error) {
	ids, err := appendIDs(make([]stream.ID, 0, 16), args)
	if err != nil {
		return 0, err
	}
	return cmd.Count(ids, action), nil
}

func xlen(tx *keyspace.Tx, args [][]byte) error {
	s, err := readStream(tx, args[1])
	if s == nil {
		tx.Out.Int(0)
	} else {
		tx.Out.Int(s.Len())
	}
	return err
}

func xsetID(tx *keyspace.Tx, args [][]byte) error {
	id, err := parseID(args[2])
	added, maxDeleted := -1, stream.ID{}
	for words := args[3:]; len(words) > 0 && err == nil; words = words[2:] {
		switch more := len(words) > 1; {
		case more && resp.Is(words[0], "entriesadded"):
			added, err = parseSize(words[1], "ERR entries_added must be positive")
		case more && resp.Is(words[0], "maxdeletedid"):
			maxDeleted, err = parseID(words[1])
			if err == nil && id.Before(maxDeleted) {
				err = resp.Error("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id")
			}
		default:
			return resp.ErrSyntax
		}
	}
	if err != nil {
		return err
	}
	s, err := editStream(tx, args[1])
	switch {
	case err != nil:
		return err
	case s == nil:
		return keyspace.ErrNoSuchKey
	case id.Before(s.MaxDeletedID):
		return resp.Error("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id")
	case id.Before(s.TopID()):
		return resp.Error("ERR The ID specified in XSETID is smaller than the target stream top item")
	case added >= 0 && added < s.Len():
		return resp.Error("ERR The entries_added specified in XSETID is smaller than the target stream length")
	}
	s.LastID = id
	if added >= 0 {
		s.Added = int64(added)
	}
	if maxDeleted != (stream.ID{}) {
		s.MaxDeletedID = maxDeleted
	}
	tx.DB.Annotated(args[1], "xsetid")
	tx.Out.OK()
	return nil
}
