package pipeline

import (
	"errors"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// NoSlot marks an op that is meant for one node, whatever that serves.
const NoSlot = -1

// An Op is one request to one node, and in the end its reply.
type Op struct {
	Spec *command.Spec
	Args [][]byte
	// Compound, if set, is sent in place of Args.
	Compound Compound
	// Node, if set, overrides the slot: for a command to every node, or after a redirect.
	Node     *client.Node
	Slot     int
	Mode     client.Mode
	ConnKind ConnKind
	Writes   bool // may change something, so it is never sent twice
	// Stateful says that it may leave state on its connection.
	Stateful bool
	asking   bool
	Caching  string // the CLIENT CACHING that precedes it, if any

	Batch      *client.Batch
	first, end int32 // its replies in the batch
	// Fill is the read for L1 that this op makes or, without a batch, waits for.
	Fill Fill

	Reply client.Reply // nil until it is settled
	// Body is set if Reply is only an outline of it.
	Body      *client.Body
	retry     retryReason
	redirects uint8
	losses    uint8

	// The rest is the sender's. A call's first op says how to answer the call.
	Sharing bool // counted among its shared reads
	Counted bool // among its unfinished writes
	// OnlyFills says that its reply is no part of the call's.
	OnlyFills  bool
	Parts      int32 // how many ops the call has
	FromL1     int32 // how many of its keys L1 answered
	CheckBytes int   // what is reserved for its policy checks
	Merge      func(ops []Op, out *resp.Writer)
}

// A Compound is a request of several commands that the server runs all or none of.
type Compound interface {
	// Encode appends the commands for a connection and returns their number.
	Encode(cn *client.Conn, w *resp.Writer) int
	// Decode makes the one reply of theirs.
	Decode(cn *client.Conn, replies []client.Reply) client.Reply
}

// A Transaction is a Compound whose last reply is EXEC's. If that is large, Decode gets its outline.
type Transaction interface {
	// Edits reports whether an element must be whole, since it is not passed on as it is.
	Edits(element int) bool
}

// A Retrier counts on something that the server may turn out to lack.
type Retrier interface {
	// WantsRetry follows an error reply, and reports whether nothing ran and another request would do better.
	WantsRetry() bool
}

// A Fill is a read whose reply other senders may wait for (single flight).
type Fill interface {
	// AddTo comes just before the read is added to a batch, and Abandon in its place if there is none.
	AddTo(*client.Batch)
	Abandon()
	Done() bool
	// Shared returns the reply for those who waited, or nil if they must read for themselves.
	Shared() client.Reply
}

// ConnKind is the kind of connection that an op takes.
type ConnKind uint8

// The kinds of connection.
const (
	Shared    ConnKind = iota // that of its lane
	Replica                   // shared, to a replica if one works
	Dedicated                 // borrowed from the pool
	Blocking                  // borrowed, and the reply may take any time
	Own                       // in Pipeline.Own
	Watching                  // Pipeline.Watching
)

// hasArrived reports whether the op is ready for settle.
func (o *Op) hasArrived() bool {
	switch {
	case o.Reply != nil || o.retry.kind != noRetry:
		return true
	case o.Batch != nil:
		return o.Batch.Done.Load()
	}
	return o.Fill.Done()
}

func (o *Op) takesLane() bool { return o.ConnKind == Shared || o.ConnKind == Replica }

// postpone leaves an op that was not put in a batch to be retried.
func (o *Op) postpone(kind retryKind, cause error) {
	o.retry = retryReason{kind, cause}
	if o.Fill != nil {
		o.Fill.Abandon()
	}
}

func (o *Op) hasBorrowedConn() bool {
	return o.Batch != nil && (o.ConnKind == Dedicated || o.ConnKind == Blocking)
}

// RefusedDatabase returns nil unless that is why the op was not sent.
func (o *Op) RefusedDatabase() *client.DatabaseError {
	refusal, _ := errors.AsType[*client.DatabaseError](o.retry.err)
	return refusal
}

// IsForeign reports whether a command is one that the command table lacks.
func IsForeign(spec *command.Spec) bool { return spec != nil && spec.ID == command.ForeignID }
