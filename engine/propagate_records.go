package engine

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/tiercel-cache/tiercel/engine/persist/wal"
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

// A recordWriter fills a batch. Each batch names its own clock and database.
type recordWriter struct {
	batch wal.Batch
	clock int64
	db    int

	// disk, if set, takes the start of a batch that has grown long. inParts says that it has.
	disk    *disk
	inParts bool
	// urgent is set once the batch has a client's write.
	urgent bool
}

// longBatch is the most of a script, a transaction or a large command that waits for the log in memory.
const longBatch = 512 << 10

func (w *recordWriter) command(db int, clock int64, args ...[]byte) {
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
		if len(b)+len(arg) > longBatch && w.disk != nil && w.disk.hasRoomFor(len(b)+sizeOf(args[i:]), w.urgent) {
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
	w.inParts, w.batch = true, w.disk.log.AppendPart(batch, func(yield func([]byte) bool) {
		for _, arg := range rest {
			if !yield(binary.AppendUvarint(length, uint64(len(arg)))) || !yield(arg) {
				return
			}
		}
	})
}

// endBatch gives the batch to the log. On a full disk, one that is not urgent waits for room, so
// that expiry and eviction fail no reader.
func (w *recordWriter) endBatch() {
	d, size := w.disk, len(w.batch.Records())
	switch {
	case size > 0 && (d.hasRoomFor(size, w.urgent) || w.urgent):
		w.batch = d.log.Append(w.batch)
	case w.inParts:
		d.log.Append(wal.NewBatch())
	}
	if w.urgent {
		d.promised.Store(d.log.Appended())
	}
	w.inParts, w.urgent = false, false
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
	if spec == nil || !isLogged(spec) || !spec.Accepts(len(args)) {
		return errNotLogged(args[0])
	}
	r.call.Request = store.Request{Spec: spec, Args: args}
	return nil
}

func errNotLogged(name []byte) error {
	return fmt.Errorf("the command %.32q is not one that this Tiercel logs", name)
}

// isLogged reports whether a command can itself change data. PFCOUNT keeps its result in the value.
func isLogged(spec *command.Spec) bool { return spec.Is(command.Write) || spec == command.PFCount }
