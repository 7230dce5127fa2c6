package rdb

import (
	"encoding/binary"

	"github.com/tiercel-cache/tiercel/engine/ds/listpack"
	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// A stream is its nodes, each a listpack of entries under the ID of its first, then its counters,
// then its groups. An entry's flags:
const (
	entryDeleted   = 1
	entrySameNames = 2
)

func appendRawID(dst []byte, id stream.ID) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, id.Millis), id.Seq)
}

func appendID(dst []byte, id stream.ID) []byte {
	return AppendLength(AppendLength(dst, id.Millis), id.Seq)
}

// AppendStreamNode appends a node, which has at least one entry.
func AppendStreamNode(dst []byte, node stream.Node) []byte {
	var l listpackWriter
	var first stream.ID
	var shared listpack.List
	for e := range node.All {
		if l.buf == nil {
			first = e.ID
			shared, _ = e.Apart()
			names := make([][]byte, 0, 16)
			for name := range e.All() {
				names = append(names, name)
			}
			// The size is not known yet, so it takes the 32-bit form.
			l = beginListpack(append(appendRawID(append(dst, 16), first), 0x80, 0, 0, 0, 0))
			l.nodeHeader(node.Len, names)
		}
		l.entry(&e, first, shared != nil)
	}
	dst = l.finish()
	binary.BigEndian.PutUint32(dst[l.start-4:], uint32(len(dst)-l.start))
	return dst
}

func (l *listpackWriter) nodeHeader(count int, names [][]byte) {
	l.number(int64(count))
	l.number(0) // deleted entries
	l.number(int64(len(names)))
	for _, name := range names {
		l.text(name)
	}
	l.number(0)
}

// entry leaves out names that are the block's, if the node's header has those.
func (l *listpackWriter) entry(e *stream.Entry, first stream.ID, headerHasShared bool) {
	names, values := e.Apart()
	before, flags := l.count, int64(0)
	if names != nil && headerHasShared {
		flags = entrySameNames
	}
	l.number(flags)
	l.number(int64(e.ID.Millis - first.Millis))
	l.number(int64(e.ID.Seq - first.Seq))
	if flags == entrySameNames {
		for value := range values.All() {
			l.text(value)
		}
	} else {
		l.number(int64(e.Len() / 2))
		for name, value := range e.All() {
			l.text(name)
			l.text(value)
		}
	}
	l.number(int64(l.count - before))
}

// AppendStreamState appends what follows a stream's nodes.
func AppendStreamState(dst []byte, s *stream.Stream) []byte {
	return AppendStreamGroups(AppendStreamCounters(dst, s), s.Groups(), func(dst []byte) []byte { return dst })
}

// AppendStreamCounters appends the first part of a stream's state.
func AppendStreamCounters(dst []byte, s *stream.Stream) []byte {
	return AppendLength(appendID(appendID(appendID(AppendCount(dst, s.Len()), s.LastID), s.FirstID()), s.MaxDeletedID), uint64(s.Added))
}

// AppendStreamGroups appends the rest. It keeps passing dst through drain, which may empty it.
func AppendStreamGroups(dst []byte, groups []*stream.Group, drain func([]byte) []byte) []byte {
	dst = AppendCount(dst, len(groups))
	for _, g := range groups {
		dst = AppendLength(appendID(AppendString(dst, unsafex.Bytes(g.Name)), g.LastID), uint64(g.Read))
		dst = drain(AppendCount(dst, g.PendingCount()))
		for p := range g.PendingFrom(stream.ID{}, nil) {
			dst = drain(AppendLength(AppendMillis(appendRawID(dst, p.ID), p.Time), uint64(p.Count)))
		}
		dst = AppendCount(dst, g.ConsumerCount())
		for _, c := range g.Consumers() {
			dst = AppendMillis(AppendMillis(AppendString(dst, unsafex.Bytes(c.Name)), c.Seen), c.Active)
			dst = drain(AppendCount(dst, c.PendingCount()))
			for p := range g.PendingFrom(stream.ID{}, c) {
				dst = drain(appendRawID(dst, p.ID))
			}
		}
	}
	return dst
}
