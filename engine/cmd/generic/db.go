package generic

import (
	"bytes"
	"math"
	"slices"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/glob"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

const errNoSuchDB resp.Error = "ERR DB index is out of range"

func dbSize(tx *keyspace.Tx, _ [][]byte) error {
	tx.Out.Int(tx.DB.Keys.Len())
	return nil
}

func databaseNamed(ks *keyspace.Keyspace, arg []byte) (*keyspace.DB, error) {
	number, err := cmd.ParseIntIn(arg, math.MinInt32, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	if number < 0 || number >= store.Databases {
		return nil, errNoSuchDB
	}
	return ks.DBs[number], nil
}

func selectDB(tx *keyspace.Tx, args [][]byte) error {
	db, err := databaseNamed(tx.Keyspace, args[1])
	if err != nil {
		return err
	}
	tx.Use(db)
	tx.Out.OK()
	return nil
}

func swapDB(tx *keyspace.Tx, args [][]byte) error {
	for i, ordinal := range [...]string{"first", "second"} {
		if _, err := cmd.ParseIntIn(args[1+i], math.MinInt32, math.MaxInt32); err != nil {
			return resp.Errorf("ERR invalid %s DB index", ordinal)
		}
	}
	a, errA := databaseNamed(tx.Keyspace, args[1])
	b, errB := databaseNamed(tx.Keyspace, args[2])
	if errA != nil || errB != nil {
		return errNoSuchDB
	}
	if a != b {
		a.Swap(b)
	}
	tx.Out.OK()
	return nil
}

func flush(tx *keyspace.Tx, args [][]byte, dbs ...*keyspace.DB) error {
	if len(args) > 2 || len(args) == 2 && !resp.Is(args[1], "sync") && !resp.Is(args[1], "async") {
		return resp.ErrSyntax
	}
	for _, db := range dbs {
		db.Flush()
	}
	tx.Keyspace.InvalidateTracked()
	tx.Out.OK()
	return nil
}

func scanKeys(tx *keyspace.Tx, args [][]byte) error {
	cursor, err := cmd.ParseCursor(args[1])
	if err != nil {
		return err
	}
	s, err := cmd.ParseScan(tx, cursor, args[2:])
	if err != nil {
		return err
	}
	entries, next := s.Step(tx.DB.Keys, make([]hashtable.Entry, 0, cmd.UsualScan))
	entries = slices.DeleteFunc(entries, func(e hashtable.Entry) bool {
		if s.Pattern != nil && !glob.Match(s.Pattern, e.Key()) {
			return true
		}
		if tx.Keyspace.IsDead(e) {
			if !tx.Spares(e) {
				tx.DB.DeleteExpired(e)
			}
			return true
		}
		return s.Kind != nil && !bytes.EqualFold(s.Kind, unsafex.Bytes(keyspace.KindNames[e.Kind()]))
	})
	cmd.BeginScanReply(tx, next)
	tx.Out.Array(len(entries))
	for _, e := range entries {
		tx.Out.Bulk(e.Key())
	}
	return nil
}

func listKeys(tx *keyspace.Tx, args [][]byte) error {
	start, n := tx.Out.Len(), 0
	for e := range tx.DB.Keys.All() {
		if glob.Match(args[1], e.Key()) && !tx.Keyspace.IsDead(e) {
			tx.Out.Bulk(e.Key())
			n++
		}
	}
	tx.Out.Wrap(start, resp.Array, n)
	return nil
}
