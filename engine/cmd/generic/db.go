package generic

import (
	"math"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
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
