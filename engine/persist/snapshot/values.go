package snapshot

import (
	"bytes"
	"io"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/quicklist"
	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
	"github.com/tiercel-cache/tiercel/engine/value"
)

// wrappedValue starts a string that stands for the DUMP payload after it. A Redis without RedisBloom
// refuses a whole file for one Bloom filter, so a snapshot holds filters this way, and with them any
// string that happens to start alike.
const wrappedValue = "\x00tiercel-dump\x00"

func writeWithKey(v *value.Saved, ks *keyspace.Keyspace, out *output) {
	switch entry := v.Entry; {
	case v.Form == rdb.TypeModule:
		filter, _ := v.Object.(value.BloomObject)
		body, size := output{spillBuffer: out.spillBuffer, buf: []byte{byte(v.Form)}}, 1
		for i, around := range rdb.BloomFrame(filter.Filter) {
			body.buf, size = append(body.buf, around...), size+len(around)
			if i < len(filter.Layers) {
				bits := filter.Bits(filter.Layers[i])
				body.pin(ks, filter.Layers[i].Block(), bits)
				size += len(bits)
			}
		}
		writeWrapped(v, ks, out, &body, size)
	case v.Form != rdb.TypeString:
		writeKey(v, ks, out, v.Form)
		out.buf = v.AppendWhole(out.buf)
	case bytes.HasPrefix(entry.Value(), []byte(wrappedValue)):
		body := output{spillBuffer: out.spillBuffer, buf: rdb.AppendCount([]byte{byte(v.Form)}, len(entry.Value()))}
		size := len(body.buf) + len(entry.Value())
		body.pin(ks, entry.Ref(), entry.Value())
		writeWrapped(v, ks, out, &body, size)
	default:
		beginString(v, ks, out, len(entry.Value()))
		out.pin(ks, entry.Ref(), entry.Value())
	}
}

func writeKey(v *value.Saved, ks *keyspace.Keyspace, out *output, form rdb.Type) {
	key := v.Entry.Key()
	out.buf = rdb.AppendKey(out.buf, form, key, v.Entry.ExpireAt(), out.sinkIfLong(ks, v.Entry, len(key)))
}

func beginString(v *value.Saved, ks *keyspace.Keyspace, out *output, size int) {
	writeKey(v, ks, out, rdb.TypeString)
	out.buf = rdb.AppendCount(out.buf, size)
}

// writeWrapped takes a payload's body, and its size.
func writeWrapped(v *value.Saved, ks *keyspace.Keyspace, out, body *output, size int) {
	version := v.Form.Version()
	beginString(v, ks, out, len(wrappedValue)+size+rdb.FooterSize)
	out.buf = append(out.buf, wrappedValue...)
	if len(body.full) == 0 {
		out.buf = append(out.buf, rdb.Seal(body.buf, version)...)
		return
	}
	body.endPiece()
	out.add(func(to io.Writer, err error) error {
		payload := rdb.Writer{To: to}
		if err := body.drain(&payload, err); err != nil {
			return err
		}
		return payload.Seal(version)
	})
}

// inSteps returns a function that writes a little more of a large value at each call. The result is
// the value as it is now, whatever happens to it or its key meanwhile.
func inSteps(v value.Saved, ks *keyspace.Keyspace, out *output) (step func() (done bool)) {
	switch o := v.Object.(type) {
	case value.ListObject:
		return listInSteps(o.Quicklist, ks, out)
	case value.StreamObject:
		return streamInSteps(o.Stream, ks, out)
	}
	out.buf = v.AppendStart(out.buf, v.Table.Len())
	return v.Table.BeginSnapshot(func(element hashtable.Entry) (enough bool) {
		sink := out.sinkIfLong(ks, element, len(element.Key())+len(element.Value()))
		out.buf = v.AppendElement(out.buf, element, sink)
		return out.cut() || sink != nil
	}).Step
}

// longBlocks are the long blocks of a list or stream. They are pinned at once, and wait here for their turn.
type longBlocks []*output

func (l *longBlocks) add(spill *spillBuffer) *output {
	out := &output{spillBuffer: spill}
	*l = append(*l, out)
	return out
}

func (l *longBlocks) moveFirstTo(out *output) {
	(*l)[0].moveTo(out)
	(*l)[0], *l = nil, (*l)[1:]
}

func listInSteps(list *quicklist.Quicklist, ks *keyspace.Keyspace, out *output) (step func() (done bool)) {
	var long longBlocks
	out.buf = rdb.AppendCount(out.buf, list.Len())
	next := list.Freeze(func(block arena.Ref, run quicklist.Run) {
		early := long.add(out.spillBuffer)
		early.buf = value.AppendRun(nil, run, early.sinkFor(ks, block))
	})
	return func() bool {
		run, last := next()
		if run == nil {
			long.moveFirstTo(out)
		}
		out.buf = value.AppendRun(out.buf, run, nil)
		return last
	}
}

func streamInSteps(s *stream.Stream, ks *keyspace.Keyspace, out *output) (step func() (done bool)) {
	out.buf = rdb.AppendCount(out.buf, s.Blocks())
	state := &output{spillBuffer: out.spillBuffer}
	state.buf = rdb.StreamWriter{Sink: state.appendName, Later: state.writeLater}.AppendState(nil, s)
	finish := func() bool {
		state.moveTo(out)
		return true
	}
	if s.Blocks() == 0 {
		return finish
	}
	var long longBlocks
	next := s.Freeze(func(block arena.Ref, node stream.Node) {
		early := long.add(out.spillBuffer)
		early.buf = rdb.AppendLongStreamNode(nil, node, early.sinkFor(ks, block))
	})
	return func() bool {
		node, last := next()
		if node.Len == 0 {
			long.moveFirstTo(out)
		} else {
			out.buf = rdb.AppendStreamNode(out.buf, node)
		}
		return last && finish()
	}
}
