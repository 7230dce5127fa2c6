package hll

import (
	"bytes"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A copyingHolder copies a pinned value before its first change.
type copyingHolder struct{ pinned, kept []byte }

func (k *copyingHolder) OnFree() {}

func (k *copyingHolder) WillWrite([]byte) {
	if k.kept == nil {
		k.kept = bytes.Clone(k.pinned)
	}
}

func TestCountingSparesAPinnedHyperLogLog(t *testing.T) {
	// With a run for each register, a sparse one is long enough to be sent from where it lies.
	value := "HYLL\x01" + strings.Repeat("\x00", 10) + "\x80" + strings.Repeat("\x80\x84", 8192)
	ks, key := keyspace.New(keyspace.Options{}), []byte("k")
	defer ks.Arena.Close()
	tx := &keyspace.Tx{Keyspace: ks, DB: ks.DBs[0], Client: new(store.Client), Out: new(resp.Writer)}
	e := tx.DB.PutValue(key, hashtable.Entry{}, hashtable.Shape{Kind: keyspace.KindString}, []byte(value))
	holder := &copyingHolder{pinned: e.Value()}
	ks.Arena.Pin(e.Ref(), holder)
	if err := pfcount(tx, [][]byte{[]byte("PFCOUNT"), key}); err != nil || tx.Out.Buf[0] != ':' || string(holder.kept) != value {
		t.Errorf("PFCOUNT answers %q and %v, and the holder has kept %d bytes", tx.Out.Buf, err, len(holder.kept))
	}
}
