package generic

import (
	"runtime/debug"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// aboutKey makes a subcommand that answers null for a missing key.
func aboutKey(describe func(*keyspace.Tx, hashtable.Entry) error) cmd.Handler {
	return func(tx *keyspace.Tx, args [][]byte) error {
		e := tx.Inspect(args[2])
		if !e.Exists() {
			tx.Out.Null()
			return nil
		}
		return describe(tx, e)
	}
}

// memoryUsage is exact whatever SAMPLES says, since every value knows its size.
func memoryUsage(tx *keyspace.Tx, args [][]byte) error {
	for words := args[3:]; len(words) > 0; words = words[2:] {
		if len(words) < 2 || !resp.Is(words[0], "samples") {
			return resp.ErrSyntax
		}
		if samples, err := cmd.ParseInt(words[1]); err != nil {
			return err
		} else if samples < 0 {
			return resp.ErrSyntax
		}
	}
	return aboutKey(func(tx *keyspace.Tx, e hashtable.Entry) error {
		tx.Out.Int(tx.Keyspace.BytesOf(e))
		return nil
	})(tx, args)
}

func memoryStats(tx *keyspace.Tx, _ [][]byte) error {
	used, reserved, keys := tx.Keyspace.Arena.Used(), tx.Keyspace.Arena.Reserved(), int64(0)
	for _, db := range tx.Keyspace.DBs {
		keys += int64(db.Keys.Len())
	}
	figures := [...]struct {
		name  string
		value int64
	}{
		{"total.allocated", reserved}, {"keys.count", keys}, {"keys.bytes-per-key", used / max(keys, 1)},
		{"dataset.bytes", used}, {"fragmentation.bytes", reserved - used},
	}
	tx.Out.Map(len(figures))
	for _, figure := range figures {
		tx.Out.Text(figure.name)
		tx.Out.Int64(figure.value)
	}
	return nil
}

// purging is set while the process returns its free memory.
var purging atomic.Bool

// memoryPurge returns the Go heap's free memory too. The arena's goes back in the background anyway.
func memoryPurge(tx *keyspace.Tx, _ [][]byte) error {
	tx.Keyspace.Arena.Trim(keyspace.EntriesPerStep)
	if purging.CompareAndSwap(false, true) {
		go func() {
			debug.FreeOSMemory()
			purging.Store(false)
		}()
	}
	tx.Out.OK()
	return nil
}

const policySwitchNote = " Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust."

func objectIdleTime(tx *keyspace.Tx, e hashtable.Entry) error {
	if tx.Keyspace.AccessClock.Counted {
		return resp.Error("ERR An LFU maxmemory policy is selected, idle time not tracked." + policySwitchNote)
	}
	tx.Out.Int(tx.Keyspace.IdleSeconds(e))
	return nil
}

func objectFreq(tx *keyspace.Tx, e hashtable.Entry) error {
	if !tx.Keyspace.AccessClock.Counted {
		return resp.Error("ERR An LFU maxmemory policy is not selected, access frequency not tracked." + policySwitchNote)
	}
	tx.Out.Int(tx.Keyspace.FrequencyOf(e))
	return nil
}
