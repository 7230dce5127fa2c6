package generic

import (
	"bytes"
	"slices"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/glob"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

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
