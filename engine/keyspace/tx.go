package keyspace

import (
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A Tx is the keyspace as one client's command sees it. It is valid while the lock is held, and is reused for
// all of that client's commands.
type Tx struct {
	Keyspace *Keyspace
	DB       *DB // the selected one
	Client   *store.Client
	Session  Session // nil in a replay

	Out  *resp.Writer
	Call *store.Call // the innermost one running
	// Nested is set inside a transaction or script, where nothing may block.
	Nested bool
	// InScript is set while one of a script's commands runs.
	InScript bool
	// ReplyReserved is set once the running command has made sure of its reply, and so can no longer be refused.
	ReplyReserved bool
	// Overlay has the rows that were loaded for the outermost call and are not stored under their keys.
	Overlay []Overlaid
}

// A Session is the engine's state of a client, for what a handler cannot do within the keyspace.
type Session interface {
	// Block parks the running call, which runs again when one of the keys changes.
	Block(BlockSpec)
	// RunNested runs a command of a transaction or script, and has the host account for it.
	RunNested(call *store.Call, fromScript bool)
	// AdmitHeap answers Tx.AdmitHeap.
	AdmitHeap(bytes int64) bool
	// PostponeForGarbage postpones an outermost call that has done nothing yet and may need so much of the heap,
	// if that would take a collection. The call must then return.
	PostponeForGarbage(bytes int64) (postponed bool)
	// AdmitScriptReply reports whether a script can take, and return, its command's reply with so many more bytes.
	AdmitScriptReply(more int) bool
}

// AdmitHeap reports whether so many bytes fit on the heap. A command that is told no must fail and change nothing,
// since it may be run again after a collection.
func (tx *Tx) AdmitHeap(bytes int64) bool {
	return tx == nil || tx.Session == nil || tx.Session.AdmitHeap(bytes)
}

// Inspect looks a key up for a command that only asks about it, which does not count as using it.
func (tx *Tx) Inspect(key []byte) hashtable.Entry {
	e, _ := tx.lookUp(key, anyKind, false)
	return e
}

// Read looks a key up for a command that uses its value and does not change it.
func (tx *Tx) Read(key []byte) hashtable.Entry {
	e, _ := tx.lookUp(key, anyKind, true)
	return e
}

// ReadAs is Read for one type. A missing key is no error.
func (tx *Tx) ReadAs(key []byte, kind hashtable.Kind) (hashtable.Entry, error) {
	return tx.lookUp(key, kind, true)
}

func (tx *Tx) lookUp(key []byte, kind hashtable.Kind, uses bool) (hashtable.Entry, error) {
	e, overlaid := hashtable.Entry{}, false
	if len(tx.Overlay) > 0 {
		e, overlaid = tx.FindOverlaid(key)
	}
	switch {
	case overlaid:
	case tx.Keyspace.ExpiryPaused.Load():
		e = tx.findSparing(key)
	default:
		e = tx.DB.Find(key)
	}
	if !e.Exists() {
		if !tx.Client.Observer {
			tx.Keyspace.Stats.Misses++
			tx.DB.notify(key, classMiss, "keymiss")
		}
		return e, nil
	}
	if !tx.Client.Observer {
		tx.Keyspace.Stats.Hits++
	}
	if uses && (!tx.Client.NoTouch.Load() || tx.Call.Spec == command.Touch) {
		tx.Keyspace.Touch(e)
	}
	if kind == anyKind {
		return e, nil
	}
	return OfKind(e, kind)
}

// EditAs is DB.Edit for one type. A missing key is no error.
func (tx *Tx) EditAs(key []byte, kind hashtable.Kind) (hashtable.Entry, error) {
	return OfKind(tx.DB.Edit(key), kind)
}

// PrefetchKeys overlaps the cache misses of a command that looks up every step-th argument.
func (tx *Tx) PrefetchKeys(args [][]byte, step int) {
	if len(args) <= step || !tx.DB.Keys.WorthPrefetching() {
		return
	}
	for i := 0; i < len(args) && tx.DB.Keys.AddPrefetch(args[i]); {
		i += step
	}
	tx.DB.Keys.Prefetch()
}

const (
	// BatchOutput is the size of replies at which a batch ends, so that they are sent.
	BatchOutput = 256 << 10
	// BulkyBytes is the size from which a request, a reply or a buffer is worth accounting for by itself.
	BulkyBytes = 32 << 10
)

// Spares reports whether a command must leave a dead entry in place. A write cannot, as it may make the key anew.
func (tx *Tx) Spares(e hashtable.Entry) bool {
	return tx.Keyspace.ExpiryPaused.Load() && e.Tag() == 0 && tx.Call.Spec.Is(command.ReadOnly)
}

// findSparing is DB.Find for a read.
func (tx *Tx) findSparing(key []byte) hashtable.Entry {
	if e := tx.DB.Keys.Find(key); e.Exists() && tx.Keyspace.IsDead(e) && tx.Spares(e) {
		return hashtable.Entry{}
	}
	return tx.DB.Find(key)
}

// Use selects a database.
func (tx *Tx) Use(db *DB) {
	tx.DB = db
	tx.Client.DB.Store(int32(db.Number))
}
