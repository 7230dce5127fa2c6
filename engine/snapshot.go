package engine

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/tiercel-cache/tiercel/engine/packed"
	"github.com/tiercel-cache/tiercel/engine/rdb"
	"github.com/tiercel-cache/tiercel/internal/memory"
)

// wrappedValue starts a string that stands for the DUMP payload after it. A Redis without RedisBloom
// refuses a whole file for one Bloom filter, so a snapshot holds filters this way, and with them any
// string that happens to start alike.
const wrappedValue = "\x00tiercel-dump\x00"

// backlogShare is the part of the memory in which what is saved may wait.
const backlogShare = 32

// A snapshot writes the keyspace as it was at one instant, while commands go on. It passes over the
// keys a few at a time, and a key that is about to change is saved first. A large collection is in
// turn saved a piece at a time, in the same way, so no step takes long and little is held twice.
type snapshot struct {
	engine *Engine
	passes []*packed.Pass // one for each database that is not finished

	keys     output
	selected int // the database of the last of keys, or -1
	// large values each need a stretch of the file to themselves. Only the first may be under way.
	large    []largeValue
	underWay bool

	ready   output // in the file's order
	backlog backlog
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
	s, file := e.beginSnapshot(begin), rdb.FileWriter{To: to}
	defer s.backlog.close()
	// Even a snapshot that has failed goes on to its end, to leave the entries' marks alike.
	for done := false; !done; time.Sleep(maintenanceSlice) {
		select {
		case <-e.stop:
			return context.Canceled
		default:
		}
		done = s.workBriefly()
		err = s.ready.drain(&file, cmp.Or(err, ctx.Err()))
	}
	if err = cmp.Or(err, s.backlog.err); err != nil {
		return err
	}
	return file.Finish()
}

func (e *Engine) beginSnapshot(begin func(header []byte) []byte) *snapshot {
	e.lock()
	defer e.unlock()
	e.followed = true
	s, version := &snapshot{engine: e, selected: -1}, rdb.Common
	s.backlog.dir, s.backlog.allowance = e.scratchDir(), memory.Usable(e.memory.budget.Limit())/backlogShare
	s.keys.backlog, s.ready.backlog = &s.backlog, &s.backlog
	for _, db := range e.dbs {
		if db.expiringHashes.Len() > 0 {
			version = rdb.FieldDeadlines
		}
		s.passes = append(s.passes, db.keys.BeginPass(s.saverOf(db)))
	}
	header := begin(rdb.AppendAux(rdb.AppendHeader(nil, version), "ctime", strconv.FormatInt(e.now/1000, 10)))
	for _, source := range e.librarySources() {
		header = rdb.AppendLibrary(header, []byte(source))
	}
	s.ready.buf = header
	return s
}

// saverOf returns what saves the keys that a database has now, wherever SWAPDB may take them.
func (s *snapshot) saverOf(db *database) func(packed.Entry) (enough bool) {
	number, sizes := db.number, rdb.AppendSizes(nil, db.keys.Len(), db.keys.Expiring())
	var v savedValue
	return func(entry packed.Entry) bool {
		if entry.Tag() != 0 {
			return false
		}
		if v.open(s.engine, entry); v.isLarge() {
			out := &output{backlog: &s.backlog, buf: rdb.AppendKey(rdb.AppendSelect(nil, number), v.form, entry.Key(), entry.Deadline())}
			s.large = append(s.large, largeValue{out, v.inSteps(out)})
			return true
		}
		if s.selected != number {
			s.keys.buf, s.selected, sizes = append(rdb.AppendSelect(s.keys.buf, number), sizes...), number, nil
		}
		pieces := len(s.keys.full)
		v.writeWithKey(&s.keys)
		return s.keys.cut() || len(s.keys.full) > pieces
	}
}

func (v *savedValue) writeWithKey(out *output) {
	switch e := v.entry; {
	case v.form == rdb.TypeModule:
		filter, _ := v.object.(bloomObject)
		v.writeWrapped(out, rdb.BloomParts(filter.Bloom)...)
	case v.form != rdb.TypeString:
		out.buf = v.appendWhole(rdb.AppendKey(out.buf, v.form, e.Key(), e.Deadline()))
	case bytes.HasPrefix(e.Value(), []byte(wrappedValue)):
		v.writeWrapped(out, rdb.AppendCount(nil, len(e.Value())), e.Value())
	default:
		v.writeString(out, e.Value())
	}
}

// writeWrapped takes the value's encoding, in parts.
func (v *savedValue) writeWrapped(out *output, body ...[]byte) {
	body = slices.Insert(body, 0, []byte{byte(v.form)})
	v.writeString(out, slices.Concat([][]byte{[]byte(wrappedValue)}, body, [][]byte{rdb.Footer(body, v.form.Version())})...)
}

func (v *savedValue) writeString(out *output, parts ...[]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	out.buf = rdb.AppendCount(rdb.AppendKey(out.buf, rdb.TypeString, v.entry.Key(), v.entry.Deadline()), size)
	for _, part := range parts {
		out.write(part)
	}
}

func (s *snapshot) workBriefly() (done bool) {
	s.engine.lock()
	defer s.engine.unlock()
	for began := time.Now(); !done && time.Since(began) < maintenanceSlice; {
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
	case len(s.passes) == 0:
		return true
	case s.passes[0].Step():
		s.passes[0], s.passes = nil, s.passes[1:]
	}
	return false
}
