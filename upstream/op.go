package upstream

import (
	"errors"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

const (
	// homeSlot leads commands without keys to one node, so that all sidecars publish and subscribe there.
	homeSlot = 0
	// noSlot marks an op that is meant for one node, whatever that serves.
	noSlot = -1
)

// An op is one request to one node, and in the end its reply.
type op struct {
	spec *command.Spec
	args [][]byte
	// compound, if set, is sent in place of args.
	compound compound
	// node, if set, overrides the slot: for a command to every node, or after a redirect.
	node     *client.Node
	mode     client.Mode
	slot     int16
	connKind connKind
	writes   bool // may change something, so it is never sent twice
	asking   bool
	// stateful says that it may leave state on its connection.
	stateful bool
	caching  string // the CLIENT CACHING that precedes it, if any

	batch      *client.Batch
	first, end int32 // its replies in the batch
	// fill is the read for L1 that this op makes or, without a batch, waits for.
	fill    *fill
	sharing bool // counted among the session's shared reads

	reply     Reply // nil until it is settled
	retry     retryReason
	redirects uint8

	// A call's first op says how to answer the call.
	parts   int32
	fromL1  int32 // how many of its keys L1 answered
	merge   merger
	counted bool // among the session's unfinished writes
}

// A compound is a request of several commands that the server runs all or none of.
type compound interface {
	// encode appends the commands for a connection and returns their number.
	encode(cn *client.Conn, w *resp.Writer) int
	// decode makes the one reply of theirs.
	decode(cn *client.Conn, replies []Reply) Reply
}

// connKind is the kind of connection that an op takes.
type connKind uint8

const (
	connShared    connKind = iota
	connReplica            // shared, to a replica if one works
	connDedicated          // borrowed from the pool
	connBlocking           // borrowed, and the reply may take any time
	connOwn                // the sender's own, in pipeline.own
	connWatching           // pipeline.watching
)

// hasArrived reports whether the op is ready for settle.
func (o *op) hasArrived() bool {
	switch {
	case o.reply != nil || o.retry.kind != noRetry:
		return true
	case o.batch != nil:
		return o.batch.Done.Load()
	}
	return o.fill.Done()
}

// appendReply leaves a large reply where it is, if out can send it from there.
func (o *op) appendReply(out *resp.Writer) {
	if o.batch == nil || !out.WouldBorrow(len(o.reply)) {
		out.Constant(o.reply)
		return
	}
	o.batch.Refs++
	out.ReplySegment(o.reply, o.batch)
}

// refusedDatabase returns nil unless the op was not sent for a client.DatabaseError.
func (o *op) refusedDatabase() *client.DatabaseError {
	refusal, _ := errors.AsType[*client.DatabaseError](o.retry.err)
	return refusal
}

func (o *op) lacksDatabase() bool { return o.refusedDatabase() != nil && o.refusedDatabase().Missing }
