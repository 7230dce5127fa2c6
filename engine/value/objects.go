package value

import (
	"github.com/tiercel-cache/tiercel/engine/ds/bloom"
	"github.com/tiercel-cache/tiercel/engine/ds/btree"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/quicklist"
	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
)

// The keyspace.Objects: each is a data structure, with what that lacks of the interface.

type BloomObject struct{ *bloom.Filter }

func (b BloomObject) CloneObject() keyspace.Object { return BloomObject{b.Clone()} }

type StreamObject struct{ *stream.Stream }

func (s StreamObject) CloneObject() keyspace.Object { return StreamObject{s.Clone()} }

// tableObject is a large hash or set: a table of its own, with an entry for each element.
type tableObject struct{ *hashtable.Table }

func (t tableObject) Release(limit int) bool       { return t.Table.Release(limit, nil) }
func (t tableObject) CloneObject() keyspace.Object { return tableObject{t.Clone()} }

type ListObject struct{ *quicklist.Quicklist }

func (l ListObject) CloneObject() keyspace.Object { return ListObject{l.Clone()} }

type ZSetObject struct{ *btree.Set }

func (z ZSetObject) CloneObject() keyspace.Object { return ZSetObject{z.Clone()} }

func CreateStream(db *keyspace.DB, key []byte) *stream.Stream {
	s := stream.New(db.Keyspace.Arena)
	db.PutObject(key, hashtable.Entry{}, hashtable.Shape{Kind: keyspace.KindStream}, StreamObject{s})
	return s
}
