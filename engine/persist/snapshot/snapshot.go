// Package snapshot writes the keyspace as an RDB file while commands go on, without a fork, and loads
// such a file. It does not decide when to: the data directory's compaction does, or a client's SYNC.
package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
	"github.com/tiercel-cache/tiercel/engine/persist/wal"
	"github.com/tiercel-cache/tiercel/engine/value"
)

// Libraries holds the function libraries, which a file has beside the keys. It is called under the lock.
type Libraries interface {
	LibrarySources() []string
	LoadLibrary(source string) error
}

// A Source is what snapshots are taken of and loaded into. It is safe for concurrent use.
type Source struct {
	// Dir is where files without a name go; "" is the system's temporary directory. It is set before the first snapshot.
	Dir string

	ks        *keyspace.Keyspace
	libraries Libraries
	closed    <-chan struct{}
	turn      chan struct{} // held by the one snapshot under way
}

// NewSource takes a channel that is closed before the keyspace is freed.
func NewSource(ks *keyspace.Keyspace, libraries Libraries, closed <-chan struct{}) *Source {
	return &Source{ks: ks, libraries: libraries, closed: closed, turn: make(chan struct{}, 1)}
}

// A snapshot writes the keyspace as it was at one instant, while commands go on. It passes over the
// keys a few at a time, and a key that is about to change is saved first. A large collection is in
// turn saved a piece at a time, in the same way, and a long string is read where it lies.
// So no step takes long, and little is held twice.
type snapshot struct {
	ks        *keyspace.Keyspace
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

// Write writes an RDB file of the keyspace. It first waits for any other snapshot to end.
func (src *Source) Write(ctx context.Context, to io.Writer) error {
	return src.WriteBase(ctx, to, wal.Origin{}, func() {})
}

// Export returns a snapshot in a file without a name, so that a slow reader holds nothing up.
func (src *Source) Export(ctx context.Context) (*os.File, error) {
	file, err := createNameless(src.Dir)
	if err != nil {
		return nil, err
	}
	if err := src.Write(ctx, file); err != nil {
		return nil, cmp.Or(err, file.Close())
	}
	return file, nil
}

// WriteBase is Write for a file that the logs from an origin on continue. It calls begin under the lock,
// at the instant that the file shows.
func (src *Source) WriteBase(ctx context.Context, to io.Writer, from wal.Origin, begin func()) (err error) {
	select {
	case src.turn <- struct{}{}:
		defer func() { <-src.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	s, paced := src.begin(from, begin), &pacedWriter{ctx, to, time.Now()}
	defer s.spillBuffer.close(func() bool { return ctx.Err() != nil })
	file := rdb.Writer{To: paced}
	// Even a snapshot that has failed goes on to its end, to leave the entries' marks alike.
	for done := false; !done; paced.pause() {
		select {
		case <-src.closed:
			return context.Canceled
		default:
		}
		src.ks.Memory.Budget.CollectIfCrowded()
		done = s.workBriefly()
		err = s.ready.drain(&file, err)
	}
	if err != nil {
		return err
	}
	return file.Finish()
}

func (src *Source) begin(from wal.Origin, begun func()) *snapshot {
	src.ks.Lock()
	defer src.ks.Unlock()
	src.ks.ObserveChanges()
	s, version := &snapshot{ks: src.ks, selected: -1}, rdb.Common
	s.spillBuffer = newSpillBuffer(src.Dir, spillAllowance(src.ks.Memory.Budget))
	s.keys.spillBuffer, s.ready.spillBuffer = s.spillBuffer, s.spillBuffer
	for _, db := range src.ks.DBs {
		if db.ExpiringHashes.Len() > 0 {
			version = rdb.FieldTTLs
		}
		s.iterators = append(s.iterators, db.Keys.BeginSnapshot(s.saverOf(db)))
	}
	begun()
	header := rdb.AppendAux(rdb.AppendHeader(nil, version), "ctime", strconv.FormatInt(src.ks.Now/1000, 10))
	if from != (wal.Origin{}) {
		header = rdb.AppendAux(header, originAux, fmt.Sprintf(originFormat, from.History, from.Log))
	}
	for _, source := range src.libraries.LibrarySources() {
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
		v.Open(s.ks, entry)
		if v.IsLarge() {
			out := &output{spillBuffer: s.spillBuffer, buf: rdb.AppendSelect(nil, number)}
			writeKey(&v, s.ks, out, v.Form)
			s.large = append(s.large, largeValue{out, inSteps(v, s.ks, out)})
			return true
		}
		if s.selected != number {
			s.keys.buf, s.selected, sizes = append(rdb.AppendSelect(s.keys.buf, number), sizes...), number, nil
		}
		pieces := len(s.keys.full)
		writeWithKey(&v, s.ks, &s.keys)
		return s.keys.cut() || len(s.keys.full) > pieces
	}
}

func (s *snapshot) workBriefly() (done bool) {
	s.ks.Lock()
	defer s.ks.Unlock()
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
		s.underWay = !v.step()
		if !s.underWay {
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
