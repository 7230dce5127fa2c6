package keyspace

import (
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// A BlockSpec says what a blocking command that found nothing waits for.
type BlockSpec struct {
	Keys [][]byte
	Kind hashtable.Kind
	// EvenIfGone also retries the command when a key is deleted or changes its type.
	EvenIfGone bool
	Timeout    time.Duration // 0 is none
	// AtTimeout is the encoded reply then, if that is not a null array.
	AtTimeout string
}

type ReadyKey struct {
	DB  *DB
	Key string
}

// Block ends a handler that has written nothing and has nothing to give yet. Where it may not wait,
// or once the time is up, the reply is a null array.
func (tx *Tx) Block(b BlockSpec) error {
	if tx.Nested {
		b.GiveUp(tx.Out)
	} else {
		tx.Session.Block(b)
	}
	return nil
}

func (b *BlockSpec) GiveUp(out *resp.Writer) {
	if b.AtTimeout != "" {
		out.Raw(unsafex.Bytes(b.AtTimeout))
	} else {
		out.NullArray()
	}
}

func (db *DB) SignalWaiters(key []byte) {
	ks := db.Keyspace
	if last := len(ks.Ready) - 1; last >= 0 && ks.Ready[last].DB == db && ks.Ready[last].Key == string(key) {
		return
	}
	if db.Waiters[string(key)] != nil {
		ks.Ready = append(ks.Ready, ReadyKey{db, string(key)})
	}
}
