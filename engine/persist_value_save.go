package engine

import (
	"io"

	"github.com/tiercel-cache/tiercel/engine/ds/btree"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/quicklist"
	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
)

var savedTypes = [...]rdb.Type{
	kindString: rdb.TypeString, kindList: rdb.TypeList, kindSet: rdb.TypeSet, kindSortedSet: rdb.TypeSortedSet,
	kindHash: rdb.TypeHash, kindStream: rdb.TypeStream, kindBloom: rdb.TypeModule,
}

// A savedValue is a key's value on its way into RDB.
type savedValue struct {
	entry  hashtable.Entry
	form   rdb.Type
	object object // nil unless it is boxed
	// table holds the elements of a large hash, set or sorted set.
	table   *hashtable.Table
	soonest int64
}

func (v *savedValue) open(e *Engine, entry hashtable.Entry) {
	*v = savedValue{entry: entry, form: savedTypes[entry.Kind()]}
	if entry.Boxed() {
		v.object = e.objects.of(entry)
	}
	switch o := v.object.(type) {
	case nil:
		if entry.Kind() == kindHash {
			v.soonest = packedHash(entry.Value()).expireAt(soonestIndex)
		}
	case zsetObject:
		v.table = o.Members()
	case tableObject:
		v.table, v.soonest = o.Table, o.Soonest()
	}
	if v.soonest != 0 {
		v.form = rdb.TypeHashTTLs
	}
}

// appendPayload appends what DUMP answers. dst must be empty.
func (v *savedValue) appendPayload(dst []byte) []byte {
	return rdb.Seal(v.appendWhole(append(dst, byte(v.form))), v.form.Version())
}

func (v *savedValue) appendWhole(dst []byte) []byte {
	switch o := v.object.(type) {
	case nil:
		return v.appendPacked(dst)
	case bloomObject:
		return rdb.AppendBloom(dst, o.Filter)
	case listObject:
		dst = rdb.AppendCount(dst, o.Len())
		o.Walk(0, o.Len(), false, func(item quicklist.Item) bool {
			dst = appendItem(dst, item)
			return true
		})
		return dst
	case streamObject:
		dst = rdb.AppendCount(dst, o.Blocks())
		for node := range o.Nodes {
			dst = rdb.AppendStreamNode(dst, node)
		}
		return rdb.AppendStreamState(dst, o.Stream)
	}
	dst = v.appendStart(dst, v.table.Len())
	for element := range v.table.All() {
		dst = v.appendElement(dst, element)
	}
	return dst
}

func (v *savedValue) appendPacked(dst []byte) []byte {
	value := v.entry.Value()
	switch v.entry.Kind() {
	case kindString:
		return rdb.AppendString(dst, value)
	case kindList:
		var l listValue
		l.open(nil, nil, v.entry)
		return appendRun(rdb.AppendCount(dst, l.len()), l.run)
	case kindSet:
		s := setValue{value: value}
		if dst = rdb.AppendCount(dst, s.len()); s.isIntegers() {
			integers := s.integers()
			for i := range integers.len() {
				dst = rdb.AppendInteger(dst, integers.at(i))
			}
			return dst
		}
		for member := range s.texts().All() {
			dst = rdb.AppendString(dst, member)
		}
	case kindSortedSet:
		z := zsetValue{value: value}
		dst = rdb.AppendCount(dst, z.len())
		for member, score := range z.all {
			dst = rdb.AppendDouble(rdb.AppendString(dst, member), score)
		}
	case kindHash:
		p := packedHash(value)
		dst = v.appendStart(dst, p.len())
		p.each(func(field, text []byte, expireAt int64) bool {
			dst = rdb.AppendString(v.appendName(dst, field, expireAt), text)
			return true
		})
	}
	return dst
}

func appendRun(dst []byte, run quicklist.Run) []byte {
	for offset := 0; offset < len(run); {
		var item quicklist.Item
		item, offset = run.After(offset)
		dst = appendItem(dst, item)
	}
	return dst
}

func appendItem(dst []byte, item quicklist.Item) []byte {
	if item.IsNumber() {
		return rdb.AppendInteger(dst, item.Number)
	}
	return rdb.AppendString(dst, item.Text)
}

func (v *savedValue) appendStart(dst []byte, elements int) []byte {
	if v.form == rdb.TypeHashTTLs {
		dst = rdb.AppendMillis(dst, v.soonest)
	}
	return rdb.AppendCount(dst, elements)
}

func (v *savedValue) appendName(dst, name []byte, expireAt int64) []byte {
	if v.form == rdb.TypeHashTTLs {
		dst = rdb.AppendFieldExpireAt(dst, expireAt, v.soonest)
	}
	return rdb.AppendString(dst, name)
}

func (v *savedValue) appendElement(dst []byte, element hashtable.Entry) []byte {
	switch dst = v.appendName(dst, element.Key(), element.ExpireAt()); v.form {
	case rdb.TypeSet:
		return dst
	case rdb.TypeSortedSet:
		return rdb.AppendDouble(dst, btree.Score(element.Value()))
	}
	return rdb.AppendString(dst, element.Value())
}

// isLarge reports whether the value is a collection that takes too long to save at once.
func (v *savedValue) isLarge() bool {
	const bytesAtOnce = 32 << 10
	switch o := v.object.(type) {
	case nil, bloomObject:
		return false
	case streamObject:
		return o.Bytes() > bytesAtOnce
	case listObject:
		return o.Bytes() > bytesAtOnce || o.Len() > bytesAtOnce/8 // it may be compressed
	}
	return v.object.bytes() > bytesAtOnce
}

// inSteps returns a function that writes a little more of a large value at each call. The result is
// the value as it is now, whatever happens to it or its key meanwhile.
func (v savedValue) inSteps(out *output) (step func() (done bool)) {
	switch o := v.object.(type) {
	case listObject:
		out.buf = rdb.AppendCount(out.buf, o.Len())
		next := o.Freeze()
		return func() bool {
			run, last := next()
			out.buf = appendRun(out.buf, run)
			return last
		}
	case streamObject:
		return streamInSteps(o.Stream, out)
	}
	out.buf = v.appendStart(out.buf, v.table.Len())
	return v.table.BeginSnapshot(func(element hashtable.Entry) (enough bool) {
		out.buf = v.appendElement(out.buf, element)
		return out.cut()
	}).Step
}

func streamInSteps(s *stream.Stream, out *output) (step func() (done bool)) {
	out.buf = rdb.AppendCount(out.buf, s.Blocks())
	counters, groups := rdb.AppendStreamCounters(nil, s), s.FreezeGroups()
	finish := func() bool {
		out.add(func(to io.Writer, err error) error {
			if err != nil {
				return err
			}
			rest := rdb.AppendStreamGroups(counters, groups, func(buf []byte) []byte {
				if len(buf) >= outputPiece {
					err, buf = writeUnless(err, to, buf), buf[:0]
				}
				return buf
			})
			return writeUnless(err, to, rest)
		})
		return true
	}
	if s.Blocks() == 0 {
		return finish
	}
	next := s.Freeze()
	return func() bool {
		node, last := next()
		out.buf = rdb.AppendStreamNode(out.buf, node)
		return last && finish()
	}
}
