package persist

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/engine/persist/wal"
	"github.com/tiercel-cache/tiercel/engine/propagate"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A record of the log starts with a varint: one of these, or else recordCommand plus the number of
// a command's arguments. A varint follows each of these, and comes before each argument as its length.
const (
	recordClock = iota // Unix milliseconds, for the commands that follow
	recordSelect
	recordCommand
)

// A recordWriter is the log as a propagate.Consumer. It fills a batch, which names its own clock and database.
type recordWriter struct {
	log     *wal.Log
	space   *space
	stream  *propagate.Stream
	failure *atomic.Pointer[logFailure]
	// promised is the log's position after the last write of a client.
	promised atomic.Uint64

	batch wal.Batch
	clock int64
	db    int
	// inParts says that the log has taken the start of the batch, which had grown long.
	inParts bool
}

func (w *recordWriter) Admit(bytes int, onlyDeletes bool) error {
	if failure := w.failure.Load(); failure != nil {
		return failure.refusal
	}
	if err := w.space.admit(bytes+len(w.batch), onlyDeletes); err != nil {
		return refusalFor(err)
	}
	return nil
}

func (w *recordWriter) hasRoomFor(bytes int) bool {
	return w.failure.Load() == nil && w.space.hasRoomFor(bytes, w.stream.HasWrite())
}

// longBatch is the most of a script, a transaction or a large command that waits for the log in memory.
const longBatch = 512 << 10

func (w *recordWriter) Append(db int, clock int64, args [][]byte) {
	b := w.batch
	first := len(b.Records()) == 0
	if first || clock != w.clock {
		b, w.clock = binary.AppendUvarint(append(b, recordClock), uint64(clock)), clock
	}
	if first || db != w.db {
		b, w.db = append(b, recordSelect, byte(db)), db
	}
	b = binary.AppendUvarint(b, uint64(recordCommand+len(args)))
	for i, arg := range args {
		if len(b)+len(arg) > longBatch && w.hasRoomFor(len(b)+propagate.SizeOf(args[i:])) {
			w.writePart(b, args[i:])
			return
		}
		b = append(binary.AppendUvarint(b, uint64(len(arg))), arg...)
	}
	w.batch = b
}

// writePart has the log take a batch with the rest of its last command, which is not copied.
func (w *recordWriter) writePart(batch wal.Batch, rest [][]byte) {
	length := make([]byte, 0, binary.MaxVarintLen64)
	w.inParts, w.batch = true, w.log.AppendPart(batch, func(yield func([]byte) bool) {
		for _, arg := range rest {
			if !yield(binary.AppendUvarint(length, uint64(len(arg)))) || !yield(arg) {
				return
			}
		}
	})
}

// EndBatch gives the batch to the log. On a full disk, one without a client's write waits for room, so
// that expiry and eviction fail no reader.
func (w *recordWriter) EndBatch() {
	size, hasWrite := len(w.batch.Records()), w.stream.HasWrite()
	switch {
	case size > 0 && (w.hasRoomFor(size) || hasWrite):
		w.batch = w.log.Append(w.batch)
	case w.inParts:
		w.log.Append(wal.NewBatch())
	}
	if hasWrite {
		w.promised.Store(w.log.Appended())
	}
	w.inParts = false
}

// A recordReader gives the commands back.
type recordReader struct {
	rest  []byte
	clock int64
	db    int
	call  store.Call
}

var errBadRecord = errors.New("a record is malformed")

func (r *recordReader) number() (n uint64, ok bool) {
	n, size := binary.Uvarint(r.rest)
	r.rest = r.rest[max(size, 0):]
	return n, size > 0
}

// next reads a command into r.call. Its arguments point into the records.
func (r *recordReader) next() error {
	for {
		kind, ok := r.number()
		if ok && kind > recordCommand {
			return r.readCommand(kind - recordCommand)
		}
		switch n, ok := r.number(); {
		case ok && kind == recordClock && n < 1<<62:
			r.clock = int64(n)
		case ok && kind == recordSelect && n < store.Databases:
			r.db = int(n)
		default:
			return errBadRecord
		}
	}
}

func (r *recordReader) readCommand(count uint64) error {
	args := r.call.Args[:0]
	for range count {
		size, ok := r.number()
		if !ok || size > uint64(len(r.rest)) {
			return errBadRecord
		}
		args, r.rest = append(args, r.rest[:size:size]), r.rest[size:]
	}
	spec := command.Lookup(args[0])
	if spec != nil && len(spec.Subcommands) > 0 && len(args) > 1 {
		spec = spec.Subcommand(args[1])
	}
	if spec == nil || !propagate.IsEffect(spec) || !spec.Accepts(len(args)) {
		return errNotLogged(args[0])
	}
	r.call.Request = store.Request{Spec: spec, Args: args}
	return nil
}

func errNotLogged(name []byte) error {
	return fmt.Errorf("the command %.32q is not one that this Tiercel logs", name)
}
