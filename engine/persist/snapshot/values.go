package snapshot

import (
	"bytes"
	"io"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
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
		writeWrapped(v, out, &body, size)
	case v.Form != rdb.TypeString:
		out.buf = v.AppendWhole(rdb.AppendKey(out.buf, v.Form, entry.Key(), entry.ExpireAt()))
	case bytes.HasPrefix(entry.Value(), []byte(wrappedValue)):
		body := output{spillBuffer: out.spillBuffer, buf: rdb.AppendCount([]byte{byte(v.Form)}, len(entry.Value()))}
		size := len(body.buf) + len(entry.Value())
		body.pin(ks, entry.Ref(), entry.Value())
		writeWrapped(v, out, &body, size)
	default:
		beginString(v, out, len(entry.Value()))
		out.pin(ks, entry.Ref(), entry.Value())
	}
}

func beginString(v *value.Saved, out *output, size int) {
	out.buf = rdb.AppendCount(rdb.AppendKey(out.buf, rdb.TypeString, v.Entry.Key(), v.Entry.ExpireAt()), size)
}

// writeWrapped takes a payload's body, and its size.
func writeWrapped(v *value.Saved, out, body *output, size int) {
	version := v.Form.Version()
	beginString(v, out, len(wrappedValue)+size+rdb.FooterSize)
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
func inSteps(v value.Saved, out *output) (step func() (done bool)) {
	switch o := v.Object.(type) {
	case value.ListObject:
		out.buf = rdb.AppendCount(out.buf, o.Len())
		next := o.Freeze()
		return func() bool {
			run, last := next()
			out.buf = value.AppendRun(out.buf, run)
			return last
		}
	case value.StreamObject:
		return streamInSteps(o.Stream, out)
	}
	out.buf = v.AppendStart(out.buf, v.Table.Len())
	return v.Table.BeginSnapshot(func(element hashtable.Entry) (enough bool) {
		out.buf = v.AppendElement(out.buf, element)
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
