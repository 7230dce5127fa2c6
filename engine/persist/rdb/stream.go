package rdb

import (
	"encoding/binary"
	"iter"
	"slices"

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
	l := encodeNode(dst, node, 0, 0, nil)
	l.putHeader(l.size(), l.count)
	binary.BigEndian.PutUint32(l.buf[l.start-4:], uint32(l.size()))
	return l.buf
}

// AppendLongStreamNode is AppendStreamNode through a sink. The node's size comes first, so it is encoded twice.
func AppendLongStreamNode(dst []byte, node stream.Node, sink Sink) []byte {
	measured := encodeNode(nil, node, 0, 0, func(dst, _ []byte) []byte { return dst[:0] })
	return encodeNode(dst, node, measured.size(), measured.count, sink).buf
}

func encodeNode(dst []byte, node stream.Node, size, count int, sink Sink) (l listpackWriter) {
	var first stream.ID
	var shared listpack.List
	for e := range node.All {
		if l.count == 0 {
			first = e.ID
			shared, _ = e.Apart()
			// The size may not be known yet, so it takes the 32-bit form.
			dst = binary.BigEndian.AppendUint32(append(appendRawID(append(dst, 16), first), 0x80), uint32(size))
			l = beginListpack(dst, size, count, sink)
			l.nodeHeader(node.Len, &e)
		}
		l.entry(&e, first, shared != nil)
	}
	l.buf = append(l.buf, packEnd)
	return l
}

func (l *listpackWriter) nodeHeader(count int, first *stream.Entry) {
	l.number(int64(count))
	l.number(0) // deleted entries
	l.number(int64(first.Len() / 2))
	for name := range first.All() {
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

// A StreamWriter encodes what follows a stream's nodes. The zero value puts all of it in one buffer, in order of name.
type StreamWriter struct {
	// Sink, if set, takes it in parts and in no order, so that no memory is needed for each group or consumer.
	Sink Sink
	// Later, if set, takes over a long list of pending entries. It may call write at any time, on any goroutine.
	Later func(dst []byte, write func(dst []byte, sink Sink) []byte) []byte
}

// AppendState appends a stream's counters and groups.
func (w StreamWriter) AppendState(dst []byte, s *stream.Stream) []byte {
	dst = AppendLength(appendID(appendID(appendID(AppendCount(dst, s.Len()), s.LastID), s.FirstID()), s.MaxDeletedID), uint64(s.Added))
	dst = AppendCount(dst, s.GroupCount())
	groups := s.AllGroups()
	if w.Sink == nil {
		groups = slices.Values(s.Groups())
	}
	for g := range groups {
		dst = w.appendGroup(dst, g)
	}
	return dst
}

func (w StreamWriter) appendGroup(dst []byte, g *stream.Group) []byte {
	dst = AppendLength(appendID(w.Sink.AppendString(dst, unsafex.Bytes(g.Name)), g.LastID), uint64(g.Read))
	dst = appendPending(w, dst, g.PendingCount(), g.Deliveries, func(dst []byte, p stream.Pending) []byte {
		return AppendLength(AppendMillis(appendRawID(dst, p.ID), p.Time), uint64(p.Count))
	})
	dst = AppendCount(dst, g.ConsumerCount())
	consumers := g.AllConsumers()
	if w.Sink == nil {
		consumers = slices.Values(g.Consumers())
	}
	for c := range consumers {
		dst = AppendMillis(AppendMillis(w.Sink.AppendString(dst, unsafex.Bytes(c.Name)), c.Seen), c.Active)
		dst = appendPending(w, dst, c.PendingCount(), c.PendingIDs, appendRawID)
	}
	return dst
}

func appendPending[T any](w StreamWriter, dst []byte, count int, list func(frozen bool) iter.Seq[T], appendOne func([]byte, T) []byte) []byte {
	const worthFreezing = 64
	dst = AppendCount(dst, count)
	if count == 0 {
		return dst
	}
	later := w.Later != nil && count >= worthFreezing
	all := list(later)
	write := func(dst []byte, sink Sink) []byte {
		for one := range all {
			dst = sink.Append(appendOne(dst, one), nil)
		}
		return dst
	}
	if later {
		return w.Later(dst, write)
	}
	return write(dst, w.Sink)
}
