package engine

import (
	"bytes"
	"strconv"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// effects, which is nil without a log, turns changes to the keyspace into records from which a replay makes the same changes.
// All that happens under one hold of the lock is one batch, so a transaction or script is never split.
//
//   - A command that changed something is logged as it came, with the time at which it ran.
//     Those that depend on more than the data and the time have a Rewrite.
//   - Expiry and eviction are logged as deletions.
//   - Copies of rows are not logged, so a command that met one could not be replayed. It is logged
//     as the state of each key that it changed, and so is any change made outside a command.
type effects struct {
	ks  *keyspace.Keyspace
	out recordWriter

	inCommand bool
	// touches are the keys that may have changed and are not logged yet, with their names end to end.
	touches []touch
	names   []byte
	dirty   bool // one of them has changed

	args [][]byte // scratch
}

type touch struct {
	db, start, end int
	// wasKept says that the key existed and was no copy, so that a restart would bring it back.
	wasKept, changed bool
}

func (f *effects) Touch(db *keyspace.DB, key []byte, wasKept bool) {
	if db.Number >= 0 {
		f.touches = append(f.touches, touch{db: db.Number, start: len(f.names), end: len(f.names) + len(key), wasKept: wasKept})
		f.names = append(f.names, key...)
	}
}

func (f *effects) Changed(db *keyspace.DB, key []byte, class keyspace.EventClass, event string) {
	if db.Number < 0 || event == "hexpired" {
		return
	}
	i := len(f.touches) - 1
	for i >= 0 && (f.touches[i].db != db.Number || !bytes.Equal(f.nameOf(i), key)) {
		i--
	}
	if i < 0 {
		i = len(f.touches)
		f.Touch(db, key, true)
	}
	t := &f.touches[i]
	if class&(keyspace.ClassExpired|keyspace.ClassEvicted) == 0 {
		t.changed, f.dirty = true, true
		return
	}
	if t.wasKept {
		f.out.command(t.db, f.ks.Now, unsafex.Bytes("DEL"), f.nameOf(i))
	}
	if i == len(f.touches)-1 && !t.changed {
		f.touches, f.names = f.touches[:i], f.names[:t.start]
	}
}

func (f *effects) nameOf(i int) []byte { return f.names[f.touches[i].start:f.touches[i].end] }

// WillExpireFields logs an HDEL at time 0, when no field is dead and HDEL sees them all.
func (f *effects) WillExpireFields(db *keyspace.DB, hash hashtable.Entry, fields [][]byte) {
	if hash.Tag() != 0 {
		return
	}
	if !f.inCommand {
		f.logStates()
	}
	f.appendScratch(db, 0, append(f.scratch(unsafex.Bytes("HDEL"), hash.Key()), fields...))
}

// scratch starts a command for appendScratch.
func (f *effects) scratch(args ...[]byte) [][]byte { return append(f.args[:0], args...) }

func (f *effects) appendScratch(db *keyspace.DB, clock int64, args [][]byte) {
	const keptArgs = 1024
	f.out.command(db.Number, clock, args...)
	if clear(args); cap(args) <= keptArgs {
		f.args = args
	}
}

// run runs the handler of a command that isLogged.
func (f *effects) run(tx *keyspace.Tx, c *cmd.Command, args [][]byte) error {
	if len(f.touches) > 0 {
		f.logStates()
	}
	call := tx.Call
	f.inCommand, f.ks.ReadCachedRow = true, cache.HasCacheAside(call.Dependencies)
	f.out.urgent = f.out.urgent || call.Spec != command.PFCount
	err := c.Run(tx, args)
	switch f.inCommand = false; {
	case len(call.Spec.Keys) == 0: // FLUSHALL, SWAPDB, FUNCTION LOAD and their kin
		if err == nil {
			f.out.command(tx.DB.Number, f.ks.Now, args...)
		}
	case !f.dirty:
	case f.ks.ReadCachedRow || err != nil:
		return err // its keys are logged later, once it is known which become copies
	default:
		f.appendCommand(tx, c)
	}
	f.forgetTouches()
	return err
}

func (f *effects) forgetTouches() {
	const keptBytes = 64 << 10
	if f.touches, f.names, f.dirty = f.touches[:0], f.names[:0], false; cap(f.names) > keptBytes {
		f.touches, f.names = nil, nil
	}
}

// appendCommand logs a command that has just run.
func (f *effects) appendCommand(tx *keyspace.Tx, c *cmd.Command) {
	if c.Rewrite != nil {
		if args := c.Rewrite(tx, f.scratch()); args != nil {
			f.appendScratch(tx.DB, f.ks.Now, args)
			return
		}
	}
	f.out.command(tx.DB.Number, f.ks.Now, tx.Call.Args...)
}

// logStates logs what each changed key holds now.
func (f *effects) logStates() {
	for i, t := range f.touches {
		if !t.changed {
			continue
		}
		key := f.nameOf(i)
		if e := f.ks.DBs[t.db].Keys.Find(key); e.Exists() && e.Tag() == 0 {
			var v value.Saved
			v.Open(f.ks, e)
			f.out.command(t.db, f.ks.Now, unsafex.Bytes("RESTORE"), key, strconv.AppendInt(nil, e.ExpireAt(), 10),
				v.AppendPayload(nil), unsafex.Bytes("ABSTTL"), unsafex.Bytes("REPLACE"))
		} else if t.wasKept {
			f.out.command(t.db, f.ks.Now, unsafex.Bytes("DEL"), key)
		}
	}
	f.forgetTouches()
}

// endBatch runs as the lock is released.
func (f *effects) endBatch() {
	if f.inCommand = false; len(f.touches) > 0 {
		f.logStates()
	}
	f.out.endBatch()
}
