package value

import (
	"github.com/tiercel-cache/tiercel/engine/ds/btree"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/quicklist"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
)

var savedTypes = [...]rdb.Type{
	keyspace.KindString: rdb.TypeString, keyspace.KindList: rdb.TypeList, keyspace.KindSet: rdb.TypeSet, keyspace.KindSortedSet: rdb.TypeSortedSet,
	keyspace.KindHash: rdb.TypeHash, keyspace.KindStream: rdb.TypeStream, keyspace.KindBloom: rdb.TypeModule,
}

// A Saved is a key's value on its way into RDB.
type Saved struct {
	Entry  hashtable.Entry
	Form   rdb.Type
	Object keyspace.Object // nil unless it is boxed
	// Table holds the elements of a large hash, set or sorted set.
	Table   *hashtable.Table
	soonest int64
}

func (v *Saved) Open(ks *keyspace.Keyspace, entry hashtable.Entry) {
	*v = Saved{Entry: entry, Form: savedTypes[entry.Kind()]}
	if entry.Boxed() {
		v.Object = ks.Objects.Of(entry)
	}
	switch o := v.Object.(type) {
	case nil:
		if entry.Kind() == keyspace.KindHash {
			v.soonest = packedHash(entry.Value()).expireAt(soonestIndex)
		}
	case ZSetObject:
		v.Table = o.Members()
	case tableObject:
		v.Table, v.soonest = o.Table, o.Soonest()
	}
	if v.soonest != 0 {
		v.Form = rdb.TypeHashTTLs
	}
}

// AppendPayload appends what DUMP answers. dst must be empty.
func (v *Saved) AppendPayload(dst []byte) []byte {
	return rdb.Seal(v.AppendWhole(append(dst, byte(v.Form))), v.Form.Version())
}

func (v *Saved) AppendWhole(dst []byte) []byte {
	switch o := v.Object.(type) {
	case nil:
		return v.appendPacked(dst)
	case BloomObject:
		return rdb.AppendBloom(dst, o.Filter)
	case ListObject:
		dst = rdb.AppendCount(dst, o.Len())
		o.Walk(0, o.Len(), false, func(item quicklist.Item) bool {
			dst = appendItem(dst, item, nil)
			return true
		})
		return dst
	case StreamObject:
		dst = rdb.AppendCount(dst, o.Blocks())
		for node := range o.Nodes {
			dst = rdb.AppendStreamNode(dst, node)
		}
		return rdb.StreamWriter{}.AppendState(dst, o.Stream)
	}
	dst = v.AppendStart(dst, v.Table.Len())
	for element := range v.Table.All() {
		dst = v.AppendElement(dst, element, nil)
	}
	return dst
}

func (v *Saved) appendPacked(dst []byte) []byte {
	value := v.Entry.Value()
	switch v.Entry.Kind() {
	case keyspace.KindString:
		return rdb.AppendString(dst, value)
	case keyspace.KindList:
		var l List
		l.Open(nil, nil, v.Entry)
		return AppendRun(rdb.AppendCount(dst, l.Len()), l.run, nil)
	case keyspace.KindSet:
		s := Set{value: value}
		dst = rdb.AppendCount(dst, s.Len())
		if s.isIntegers() {
			integers := s.integers()
			for i := range integers.Len() {
				dst = rdb.AppendInteger(dst, integers.At(i))
			}
			return dst
		}
		for member := range s.texts().All() {
			dst = rdb.AppendString(dst, member)
		}
	case keyspace.KindSortedSet:
		z := ZSet{value: value}
		dst = rdb.AppendCount(dst, z.Len())
		for member, score := range z.All {
			dst = rdb.AppendDouble(rdb.AppendString(dst, member), score)
		}
	case keyspace.KindHash:
		p := packedHash(value)
		dst = v.AppendStart(dst, p.len())
		p.each(func(field, text []byte, expireAt int64) bool {
			dst = rdb.AppendString(v.appendName(dst, field, expireAt, nil), text)
			return true
		})
	}
	return dst
}

func AppendRun(dst []byte, run quicklist.Run, sink rdb.Sink) []byte {
	for offset := 0; offset < len(run); {
		var item quicklist.Item
		item, offset = run.After(offset)
		dst = appendItem(dst, item, sink)
	}
	return dst
}

func appendItem(dst []byte, item quicklist.Item, sink rdb.Sink) []byte {
	if item.IsNumber() {
		return rdb.AppendInteger(dst, item.Number)
	}
	return sink.AppendString(dst, item.Text)
}

func (v *Saved) AppendStart(dst []byte, elements int) []byte {
	if v.Form == rdb.TypeHashTTLs {
		dst = rdb.AppendMillis(dst, v.soonest)
	}
	return rdb.AppendCount(dst, elements)
}

func (v *Saved) appendName(dst, name []byte, expireAt int64, sink rdb.Sink) []byte {
	if v.Form == rdb.TypeHashTTLs {
		dst = rdb.AppendFieldExpireAt(dst, expireAt, v.soonest)
	}
	return sink.AppendString(dst, name)
}

func (v *Saved) AppendElement(dst []byte, element hashtable.Entry, sink rdb.Sink) []byte {
	dst = v.appendName(dst, element.Key(), element.ExpireAt(), sink)
	switch v.Form {
	case rdb.TypeSet:
		return dst
	case rdb.TypeSortedSet:
		return rdb.AppendDouble(dst, btree.Score(element.Value()))
	}
	return sink.AppendString(dst, element.Value())
}

// IsLarge reports whether the value is a collection that takes too long to save at once.
func (v *Saved) IsLarge() bool {
	const bytesAtOnce = 32 << 10
	switch o := v.Object.(type) {
	case nil, BloomObject:
		return false
	case StreamObject:
		return o.Bytes() > bytesAtOnce
	case ListObject:
		return o.Bytes() > bytesAtOnce || o.Len() > bytesAtOnce/8 // it may be compressed
	}
	return v.Object.Bytes() > bytesAtOnce
}
