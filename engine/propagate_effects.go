package engine

import (
	"bytes"
	"strconv"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// effects, which is nil without a log, turns changes to the keyspace into records from which a replay makes the same changes.
// All that happens under one hold of the lock is one batch, so a transaction or script is never split.
//
//   - A command that changed something is logged as it came, with the time at which it ran.
//     Those that depend on more than the data and the time are rewritten, in appendCommand.
//   - Expiry and eviction are logged as deletions.
//   - Copies of rows are not logged, so a command that met one could not be replayed. It is logged
//     as the state of each key that it changed, and so is any change made outside a command.
type effects struct {
	engine *Engine
	out    recordWriter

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

func (f *effects) touch(db *database, key []byte, wasKept bool) {
	if f != nil && db.number >= 0 {
		f.touches = append(f.touches, touch{db: db.number, start: len(f.names), end: len(f.names) + len(key), wasKept: wasKept})
		f.names = append(f.names, key...)
	}
}

func (f *effects) changed(db *database, key []byte, class eventClass, event string) {
	if f == nil || db.number < 0 || event == "hexpired" {
		return
	}
	i := len(f.touches) - 1
	for i >= 0 && (f.touches[i].db != db.number || !bytes.Equal(f.nameOf(i), key)) {
		i--
	}
	if i < 0 {
		i = len(f.touches)
		f.touch(db, key, true)
	}
	t := &f.touches[i]
	if class&(classExpired|classEvicted) == 0 {
		t.changed, f.dirty = true, true
		return
	}
	if t.wasKept {
		f.out.command(t.db, f.engine.now, unsafex.Bytes("DEL"), f.nameOf(i))
	}
	if i == len(f.touches)-1 && !t.changed {
		f.touches, f.names = f.touches[:i], f.names[:t.start]
	}
}

func (f *effects) nameOf(i int) []byte { return f.names[f.touches[i].start:f.touches[i].end] }

// willExpireFields logs an HDEL at time 0, when no field is dead and HDEL sees them all.
func (f *effects) willExpireFields(h *hash, fields [][]byte) {
	if f == nil || h.entry.Tag() != 0 {
		return
	}
	if !f.inCommand {
		f.logStates()
	}
	f.appendScratch(h.db, 0, append(f.scratch(unsafex.Bytes("HDEL"), h.entry.Key()), fields...))
}

// scratch starts a command for appendScratch.
func (f *effects) scratch(args ...[]byte) [][]byte { return append(f.args[:0], args...) }

func (f *effects) appendScratch(db *database, clock int64, args [][]byte) {
	const keptArgs = 1024
	f.out.command(db.number, clock, args...)
	if clear(args); cap(args) <= keptArgs {
		f.args = args
	}
}

// run runs the handler of a command that isLogged.
func (f *effects) run(c *session, run handler, args [][]byte) error {
	if len(f.touches) > 0 {
		f.logStates()
	}
	call := c.call
	f.inCommand, f.engine.readCachedRow = true, hasWrittenKeys(call)
	f.out.urgent = f.out.urgent || call.Spec != command.PFCount
	err := run(c, args)
	switch f.inCommand = false; {
	case len(call.Spec.Keys) == 0: // FLUSHALL, SWAPDB, FUNCTION LOAD and their kin
		if err == nil {
			f.out.command(c.db.number, f.engine.now, args...)
		}
	case !f.dirty:
	case f.engine.readCachedRow || err != nil:
		return err // its keys are logged later, once it is known which become copies
	default:
		f.appendCommand(c, args)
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
func (f *effects) appendCommand(c *session, args [][]byte) {
	switch spec := c.call.Spec; {
	case spec == command.SPop: // by chance
		f.appendWithReply(c, unsafex.Bytes("SREM"), args[1])
	case (spec == command.XAdd || spec == command.XTrim) && f.appendExactTrim(c, args):
	default:
		f.out.command(c.db.number, f.engine.now, args...)
	}
}

// appendWithReply logs a command whose last arguments are the strings in the reply.
func (f *effects) appendWithReply(c *session, name, key []byte) {
	args := f.scratch(name, key)
	for reply := c.out.Buf[c.call.Result.Start:]; len(reply) > 0; {
		token, size, _ := resp.NextToken(reply)
		if reply = reply[size:]; token.Kind == '$' {
			args = append(args, token.Text)
		}
	}
	if len(args) > 2 {
		f.appendScratch(c.db, f.engine.now, args)
	}
}

// appendExactTrim logs an approximate trim, which depends on where blocks end, as the length that it left.
func (f *effects) appendExactTrim(c *session, args [][]byte) (wasApproximate bool) {
	var o streamOptions
	key, adding := args[1], c.call.Spec == command.XAdd
	if o.parse(args[2:], adding, f.engine.streamLimits()) != nil || !o.trimming.Approximate {
		return false
	}
	s, _ := c.streamIn(c.db.keys.Find(key), nil)
	if s == nil {
		return false
	}
	exact := f.scratch(args[0], key, unsafex.Bytes("MAXLEN"), strconv.AppendInt(nil, int64(s.Len()), 10))
	if adding {
		exact = append(exact, args[len(args)-len(o.fields)-1:]...)
	}
	f.appendScratch(c.db, f.engine.now, exact)
	return true
}

// logStates logs what each changed key holds now.
func (f *effects) logStates() {
	for i, t := range f.touches {
		if !t.changed {
			continue
		}
		key := f.nameOf(i)
		if e := f.engine.dbs[t.db].keys.Find(key); e.Exists() && e.Tag() == 0 {
			var v savedValue
			v.open(f.engine, e)
			f.out.command(t.db, f.engine.now, unsafex.Bytes("RESTORE"), key, strconv.AppendInt(nil, e.ExpireAt(), 10),
				v.appendPayload(nil), unsafex.Bytes("ABSTTL"), unsafex.Bytes("REPLACE"))
		} else if t.wasKept {
			f.out.command(t.db, f.engine.now, unsafex.Bytes("DEL"), key)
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
