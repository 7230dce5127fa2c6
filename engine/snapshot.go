package engine

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/ds/stream"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
	"github.com/tiercel-cache/tiercel/engine/value"
	"github.com/tiercel-cache/tiercel/internal/memory"
)

// wrappedValue starts a string that stands for the DUMP payload after it. A Redis without RedisBloom
// refuses a whole file for one Bloom filter, so a snapshot holds filters this way, and with them any
// string that happens to start alike.
const wrappedValue = "\x00tiercel-dump\x00"

// A snapshot writes the keyspace as it was at one instant, while commands go on. It passes over the
// keys a few at a time, and a key that is about to change is saved first. A large collection is in
// turn saved a piece at a time, in the same way, and a long string is read where it lies.
// So no step takes long, and little is held twice.
type snapshot struct {
	engine    *Engine
	iterators []*hashtable.SnapshotIterator // one for each database that is not finished

	keys     output
	selected int // the database of the last of keys, or -1
	// large values each need a stretch of the file to themselves. Only the first may be under way.
	large    []largeValue
	underWay bool

	ready       output // in the file's order
	spillBuffer *spillBuffer
}

type largeValue struct {
	out  *output
	step func() (done bool)
}

// WriteSnapshot writes an RDB file of the keyspace. It first waits for any other snapshot to end.
func (e *Engine) WriteSnapshot(ctx context.Context, to io.Writer) error {
	return e.writeSnapshot(ctx, to, func(header []byte) []byte { return header })
}

// Export returns a snapshot in a file without a name, so that a slow reader holds nothing up.
func (e *Engine) Export(ctx context.Context) (*os.File, error) {
	file, err := createNameless(e.scratchDir())
	if err != nil {
		return nil, err
	}
	if err := e.WriteSnapshot(ctx, file); err != nil {
		return nil, cmp.Or(err, file.Close())
	}
	return file, nil
}

// writeSnapshot calls begin under the lock, at the instant that the file shows, to add to its header.
func (e *Engine) writeSnapshot(ctx context.Context, to io.Writer, begin func(header []byte) []byte) (err error) {
	select {
	case e.snapshotting <- struct{}{}:
		defer func() { <-e.snapshotting }()
	case <-ctx.Done():
		return ctx.Err()
	}
	s, paced := e.beginSnapshot(begin), &pacedWriter{ctx, to, time.Now()}
	defer s.spillBuffer.close(func() bool { return ctx.Err() != nil })
	file := rdb.Writer{To: paced}
	// Even a snapshot that has failed goes on to its end, to leave the entries' marks alike.
	for done := false; !done; paced.pause() {
		select {
		case <-e.stop:
			return context.Canceled
		default:
		}
		done = s.workBriefly()
		err = s.ready.drain(&file, err)
	}
	if err != nil {
		return err
	}
	return file.Finish()
}

func (e *Engine) beginSnapshot(begin func(header []byte) []byte) *snapshot {
	e.lock()
	defer e.unlock()
	e.ks.ObserveChanges()
	s, version := &snapshot{engine: e, selected: -1}, rdb.Common
	s.spillBuffer = newSpillBuffer(e.scratchDir(), memory.Usable(e.ks.Memory.Budget.Limit())/spillShare)
	s.keys.spillBuffer, s.ready.spillBuffer = s.spillBuffer, s.spillBuffer
	for _, db := range e.ks.DBs {
		if db.ExpiringHashes.Len() > 0 {
			version = rdb.FieldTTLs
		}
		s.iterators = append(s.iterators, db.Keys.BeginSnapshot(s.saverOf(db)))
	}
	header := begin(rdb.AppendAux(rdb.AppendHeader(nil, version), "ctime", strconv.FormatInt(e.ks.Now/1000, 10)))
	for _, source := range e.scripts.LibrarySources() {
		header = rdb.AppendLibrary(header, []byte(source))
	}
	s.ready.buf = header
	return s
}

// saverOf returns what saves the keys that a database has now, wherever SWAPDB may take them.
func (s *snapshot) saverOf(db *keyspace.DB) func(hashtable.Entry) (enough bool) {
	number, sizes := db.Number, rdb.AppendSizes(nil, db.Keys.Len(), db.Keys.Expiring())
	var v value.Saved
	return func(entry hashtable.Entry) bool {
		if entry.Tag() != 0 {
			return false
		}
		if v.Open(s.engine.ks, entry); v.IsLarge() {
			out := &output{spillBuffer: s.spillBuffer, buf: rdb.AppendKey(rdb.AppendSelect(nil, number), v.Form, entry.Key(), entry.ExpireAt())}
			s.large = append(s.large, largeValue{out, inSteps(v, out)})
			return true
		}
		if s.selected != number {
			s.keys.buf, s.selected, sizes = append(rdb.AppendSelect(s.keys.buf, number), sizes...), number, nil
		}
		pieces := len(s.keys.full)
		writeWithKey(&v, s.engine, &s.keys)
		return s.keys.cut() || len(s.keys.full) > pieces
	}
}

func writeWithKey(v *value.Saved, e *Engine, out *output) {
	switch entry := v.Entry; {
	case v.Form == rdb.TypeModule:
		filter, _ := v.Object.(value.BloomObject)
		body, size := output{spillBuffer: out.spillBuffer, buf: []byte{byte(v.Form)}}, 1
		for i, around := range rdb.BloomFrame(filter.Filter) {
			if body.buf, size = append(body.buf, around...), size+len(around); i < len(filter.Layers) {
				bits := filter.Bits(filter.Layers[i])
				body.pin(e, filter.Layers[i].Block(), bits)
				size += len(bits)
			}
		}
		writeWrapped(v, out, &body, size)
	case v.Form != rdb.TypeString:
		out.buf = v.AppendWhole(rdb.AppendKey(out.buf, v.Form, entry.Key(), entry.ExpireAt()))
	case bytes.HasPrefix(entry.Value(), []byte(wrappedValue)):
		body := output{spillBuffer: out.spillBuffer, buf: rdb.AppendCount([]byte{byte(v.Form)}, len(entry.Value()))}
		size := len(body.buf) + len(entry.Value())
		body.pin(e, entry.Ref(), entry.Value())
		writeWrapped(v, out, &body, size)
	default:
		value := entry.Value()
		beginString(v, out, len(value))
		out.pin(e, entry.Ref(), value)
	}
}

func beginString(v *value.Saved, out *output, size int) {
	out.buf = rdb.AppendCount(rdb.AppendKey(out.buf, rdb.TypeString, v.Entry.Key(), v.Entry.ExpireAt()), size)
}

// writeWrapped takes a payload's body, and its size.
func writeWrapped(v *value.Saved, out, body *output, size int) {
	version := v.Form.Version()
	beginString(v, out, len(wrappedValue)+size+rdb.FooterSize)
	if out.buf = append(out.buf, wrappedValue...); len(body.full) == 0 {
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

func (s *snapshot) workBriefly() (done bool) {
	s.engine.lock()
	defer s.engine.unlock()
	for began := time.Now(); !done && time.Since(began) < keyspace.MaintenanceSlice; {
		done = s.step()
	}
	return done
}

func (s *snapshot) step() (done bool) {
	if !s.underWay && !s.keys.isEmpty() {
		s.keys.moveTo(&s.ready)
		s.selected = -1
	}
	switch {
	case len(s.large) > 0:
		v := s.large[0]
		if s.underWay = !v.step(); !s.underWay {
			s.large[0], s.large = largeValue{}, s.large[1:]
		}
		v.out.moveTo(&s.ready)
	case len(s.iterators) == 0:
		return true
	case s.iterators[0].Step():
		s.iterators[0], s.iterators = nil, s.iterators[1:]
	}
	return false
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
