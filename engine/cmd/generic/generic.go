// Package generic serves the commands on keys of any type and on databases: DEL, EXPIRE, SCAN, SORT, DUMP and their kin.
package generic

import (
	"bytes"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Commands is the family.
var Commands = cmd.Family{
	command.Del:       {Run: del},
	command.Unlink:    {Run: del},
	command.Exists:    {Run: func(tx *keyspace.Tx, args [][]byte) error { return countKeys(tx, args[1:], tx.Inspect) }},
	command.Touch:     {Run: func(tx *keyspace.Tx, args [][]byte) error { return countKeys(tx, args[1:], tx.Read) }},
	command.Type:      {Run: keyType},
	command.Rename:    {Run: rename, Estimate: estimateRename},
	command.RenameNX:  {Run: renameNX, Estimate: estimateRename},
	command.Copy:      {Run: copyKey, Estimate: estimateCopy},
	command.Move:      {Run: moveKey},
	command.RandomKey: {Run: randomKey},

	command.DBSize:   {Run: dbSize},
	command.Select:   {Run: selectDB},
	command.SwapDB:   {Run: swapDB},
	command.FlushDB:  {Run: func(tx *keyspace.Tx, args [][]byte) error { return flush(tx, args, tx.DB) }},
	command.FlushAll: {Run: func(tx *keyspace.Tx, args [][]byte) error { return flush(tx, args, tx.Keyspace.DBs[:]...) }},

	command.Dump:    {Run: dump, Estimate: estimateDump},
	command.Restore: {Run: restore, Estimate: estimateRestore},

	command.Expire:      {Run: cmd.InSeconds.Bind(expire), OOM: cmd.AllowOOM},
	command.PExpire:     {Run: cmd.InMillis.Bind(expire), OOM: cmd.AllowOOM},
	command.ExpireAt:    {Run: cmd.AtSecond.Bind(expire), OOM: cmd.AllowOOM},
	command.PExpireAt:   {Run: cmd.AtMilli.Bind(expire), OOM: cmd.AllowOOM},
	command.TTL:         {Run: cmd.InSeconds.Bind(ttl)},
	command.PTTL:        {Run: cmd.InMillis.Bind(ttl)},
	command.ExpireTime:  {Run: cmd.AtSecond.Bind(ttl)},
	command.PExpireTime: {Run: cmd.AtMilli.Bind(ttl)},
	command.Persist:     {Run: persist},

	command.ObjectEncoding: {Run: aboutKey(func(tx *keyspace.Tx, e hashtable.Entry) error { tx.Out.Text(value.EncodingOf(e)); return nil })},
	command.ObjectIdleTime: {Run: aboutKey(objectIdleTime)},
	command.ObjectFreq:     {Run: aboutKey(objectFreq)},
	command.ObjectRefCount: {Run: aboutKey(func(tx *keyspace.Tx, _ hashtable.Entry) error { tx.Out.Int(1); return nil })},
	command.MemoryUsage:    {Run: memoryUsage},
	command.MemoryStats:    {Run: memoryStats},
	command.MemoryPurge:    {Run: memoryPurge},

	command.Scan: {Run: scanKeys},
	command.Keys: {Run: listKeys},

	command.Sort:   {Run: sort, Estimate: estimateSort, Preview: cmd.UnlessStoring(sort)},
	command.SortRO: {Run: sort, Estimate: estimateSort},
}

const errSameObject resp.Error = "ERR source and destination objects are the same"

func del(tx *keyspace.Tx, args [][]byte) error {
	tx.PrefetchKeys(args[1:], 1)
	deleted, deps := 0, tx.Call.Dependencies
	for _, key := range args[1:] {
		var existed bool
		if len(deps) > 0 && bytes.Equal(deps[0].Key, key) { // they come in the order of the keys
			existed, deps = tx.Keyspace.Hooks.DeleteRow(tx.DB, &deps[0]), deps[1:]
		} else {
			existed = tx.DB.Drop(key)
		}
		if existed {
			deleted++
		}
	}
	tx.Out.Int(deleted)
	return nil
}

func countKeys(tx *keyspace.Tx, keys [][]byte, lookUp func([]byte) hashtable.Entry) error {
	tx.PrefetchKeys(keys, 1)
	tx.Out.Int(cmd.Count(keys, func(key []byte) bool { return lookUp(key).Exists() }))
	return nil
}

func keyType(tx *keyspace.Tx, args [][]byte) error {
	if e := tx.Inspect(args[1]); e.Exists() {
		tx.Out.Status(keyspace.KindNames[e.Kind()])
	} else {
		tx.Out.Status("none")
	}
	return nil
}

func rename(tx *keyspace.Tx, args [][]byte) error {
	_, err := renameKey(tx, args[1], args[2], true)
	tx.Out.OK()
	return err
}

func renameNX(tx *keyspace.Tx, args [][]byte) error {
	renamed, err := renameKey(tx, args[1], args[2], false)
	tx.Out.Flag(renamed)
	return err
}

func renameKey(tx *keyspace.Tx, from, to []byte, replace bool) (renamed bool, err error) {
	source := tx.DB.Edit(from)
	if !source.Exists() {
		return false, keyspace.ErrNoSuchKey
	}
	if bytes.Equal(from, to) || !vacate(tx.DB, to, replace) {
		return false, nil
	}
	tx.DB.Move(source, tx.DB, to)
	tx.DB.Changed(from, keyspace.ClassGeneric, "rename_from")
	tx.DB.Changed(to, keyspace.ClassGeneric, "rename_to")
	return true, nil
}

// vacate reports whether a key is free to take, removing what it holds if replace is set.
func vacate(db *keyspace.DB, key []byte, replace bool) bool {
	e := db.Edit(key)
	if e.Exists() && replace {
		db.Remove(e)
	}
	return !e.Exists() || replace
}

func copyKey(tx *keyspace.Tx, args [][]byte) (err error) {
	from, to, target, replace := args[1], args[2], tx.DB, false
	for i := 3; i < len(args); i++ {
		switch {
		case resp.Is(args[i], "replace"):
			replace = true
		case resp.Is(args[i], "db") && i+1 < len(args):
			i++
			target, err = databaseNamed(tx.Keyspace, args[i])
			if err != nil {
				return err
			}
		default:
			return resp.ErrSyntax
		}
	}
	if target == tx.DB && bytes.Equal(from, to) {
		return errSameObject
	}
	source := tx.Read(from)
	copied := source.Exists() && vacate(target, to, replace)
	tx.Out.Flag(copied)
	if !copied {
		return nil
	}
	if source.Boxed() {
		// Freeing about as much as is copied adds little, and lets the copy reuse the memory of what it replaces.
		const bytesPerElement = 64
		original := tx.Keyspace.Objects.Of(source)
		tx.Keyspace.Objects.Collect(original.Bytes() / bytesPerElement)
		target.PutObject(to, hashtable.Entry{}, keyspace.Untagged(source), original.CloneObject())
	} else {
		target.PutValue(to, hashtable.Entry{}, keyspace.Untagged(source), source.Value())
	}
	target.Changed(to, keyspace.ClassGeneric, "copy_to")
	return nil
}

func moveKey(tx *keyspace.Tx, args [][]byte) error {
	key := args[1]
	target, err := databaseNamed(tx.Keyspace, args[2])
	if err != nil {
		return err
	}
	if target == tx.DB {
		return errSameObject
	}
	source := tx.DB.Edit(key)
	moved := source.Exists() && vacate(target, key, false)
	if moved {
		tx.DB.Move(source, target, key)
		tx.DB.Changed(key, keyspace.ClassGeneric, "move_from")
		target.Changed(key, keyspace.ClassGeneric, "move_to")
	}
	tx.Out.Flag(moved)
	return nil
}

func randomKey(tx *keyspace.Tx, _ [][]byte) error {
	e := tx.DB.Keys.Random()
	for tries := 100; tries > 0 && e.Exists() && tx.Keyspace.IsDead(e); {
		if tx.Spares(e) {
			tries-- // all may be dead, and then Redis too names one
		} else {
			tx.DB.DeleteExpired(e)
		}
		e = tx.DB.Keys.Random()
	}
	if e.Exists() {
		tx.Out.Bulk(e.Key())
	} else {
		tx.Out.Null()
	}
	return nil
}

func estimateCopy(tx *keyspace.Tx, args [][]byte) cmd.Estimate {
	return cmd.Estimate{Data: cmd.Measure(tx, args[1]).Bytes}
}

// estimateRename counts only a string that must be copied: of any other large value, just the reference moves.
func estimateRename(tx *keyspace.Tx, args [][]byte) cmd.Estimate {
	if e := tx.DB.Keys.Find(args[1]); !e.Exists() || e.HasRoomFor(args[2]) {
		return cmd.Estimate{}
	}
	return cmd.Estimate{Data: int64(len(cmd.StringAt(tx, args[1])))}
}
