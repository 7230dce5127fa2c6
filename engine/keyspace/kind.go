package keyspace

import (
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// The types of value.
const (
	KindString hashtable.Kind = iota
	KindList
	KindSet
	KindSortedSet
	KindHash
	KindStream
	KindBloom
)

var KindNames = [...]string{
	KindString: "string", KindList: "list", KindSet: "set", KindSortedSet: "zset",
	KindHash: "hash", KindStream: "stream", KindBloom: "MBbloom--",
}

const (
	ErrWrongType resp.Error = "WRONGTYPE Operation against a key holding the wrong kind of value"
	ErrNoSuchKey resp.Error = "ERR no such key"
)

// anyKind accepts a key of every type.
const anyKind hashtable.Kind = 0xff

func OfKind(e hashtable.Entry, kind hashtable.Kind) (hashtable.Entry, error) {
	if e.Exists() && e.Kind() != kind {
		return hashtable.Entry{}, ErrWrongType
	}
	return e, nil
}
