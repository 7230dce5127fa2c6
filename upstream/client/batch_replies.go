package client

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/bulk"
)

const (
	// Unreserved is how much a batch may hold without asking.
	Unreserved = 64 << 10
	// Bulky is the size above which a reply keeps others on its connection waiting for milliseconds.
	Bulky = largestBuffer
	// shortReply is the size of reply that is kept whatever memory is left.
	shortReply = 1 << 10
)

// NoRoom takes the place of a reply for which there is no memory.
var NoRoom = Reply("-OOM the reply needs more memory than the sidecar's 'maxmemory' leaves free.\r\n")

// IsNoRoom reports whether the reply was thrown away.
func (r Reply) IsNoRoom() bool { return bytes.Equal(r, NoRoom) }

// replyBuffer holds a batch's replies, in memory that is reserved before it is allocated.
type replyBuffer struct {
	// reserve is the sender's, or nil. It takes a negative number to give memory back.
	reserve func(bytes int, mayWait bool) (fits bool)
	mayWait bool // no other sender's replies would be held up
	held    int  // what Reserve has granted

	// sealed is the first replies, once later ones have needed another buffer.
	sealed []Reply
	in     []byte
	room   int   // the part of in's capacity that is held
	ends   []int // one for each reply; its end in in, unless it is sealed
	// overflowing is set while the current reply does not fit. It goes to the spill if it is kept, and is otherwise thrown away.
	overflowing bool
	overflowed  int    // bytes of it
	kept        []int  // the replies that must not be lost, in order
	spill       *spill // nil until one of those has not fitted
	// Longest is the size of the longest reply that has outgrown the buffer, as far as it is known.
	Longest int
}

// KeepLastReply says that the last request changes something, so that its reply is spilled to a file if it does not fit.
func (batch *Batch) KeepLastReply() { batch.kept = append(batch.kept, batch.Want-1) }

// SpillError returns why a reply that was to be kept is NoRoom, or nil.
func (b *replyBuffer) SpillError() error {
	if b.spill == nil {
		return nil
	}
	return b.spill.err
}

func (b *replyBuffer) isKept(reply int) bool {
	_, found := slices.BinarySearch(b.kept, reply)
	return found
}

// Reserve asks for memory that lasts as long as the replies, or with a negative number gives some back.
func (b *replyBuffer) Reserve(bytes int) (fits bool) {
	due := max(b.held+bytes, Unreserved) - max(b.held, Unreserved)
	if due != 0 && b.reserve != nil && !b.reserve(due, b.mayWait) {
		return false
	}
	b.held += bytes
	return true
}

// Unreserve gives all memory back for a sender that keeps the replies, and does not say for how long.
func (b *replyBuffer) Unreserve() {
	b.Reserve(-b.held)
	b.reserve = nil
}

// Received returns how many replies are complete.
func (b *replyBuffer) Received() int { return len(b.ends) }

func (b *replyBuffer) Reply(i int) Reply {
	start := 0
	if i < len(b.sealed) {
		return b.sealed[i]
	} else if i > len(b.sealed) {
		start = b.ends[i-1]
	}
	return b.in[start:b.ends[i]:b.ends[i]]
}

func (b *replyBuffer) Replies(first, end int) []Reply {
	replies := make([]Reply, end-first)
	for i := range replies {
		replies[i] = b.Reply(first + i)
	}
	return replies
}

// store adds a piece of one reply, and makes room for the bytes that are known to be coming.
func (b *replyBuffer) store(piece []byte, coming int, ended bool) {
	if more := len(piece) + coming; more > b.room-len(b.in) && !b.overflowing {
		b.makeRoom(more)
	}
	if b.overflowing {
		b.overflow(piece, ended)
	} else {
		b.in = append(b.in, piece...)
	}
	if ended {
		b.ends = append(b.ends, len(b.in))
	}
}

// overflow takes a piece of a reply that does not fit. NoRoom holds the reply's place even if it is spilled.
func (b *replyBuffer) overflow(piece []byte, ended bool) {
	b.overflowed += len(piece)
	b.Longest = max(b.Longest, b.overflowed)
	if reply := len(b.ends); b.isKept(reply) {
		if b.spill == nil {
			b.spill = newSpill()
		}
		b.spill.write(piece)
		if ended {
			b.spill.endReply(reply)
		}
	}
	if ended {
		b.sealed, b.overflowing, b.overflowed = append(b.sealed, NoRoom), false, 0
	}
}

// makeRoom grows the buffer. If that is too large to pool or does not fit, the current reply moves to one of its own or overflows.
func (b *replyBuffer) makeRoom(more int) {
	if size := 1 << bits.Len(uint(len(b.in)+more-1)); size <= largestBuffer && b.Reserve(size-b.room) {
		b.in, b.room = grow(b.in, more), size
		return
	}
	begun, unused := b.in, b.room
	if n := len(b.ends); n > len(b.sealed) {
		begun, unused, b.sealed = b.in[b.ends[n-1]:], 0, append(b.sealed, b.Replies(len(b.sealed), n)...)
	}
	b.Longest = max(b.Longest, len(begun)+more)
	if size := max(len(begun)+more, len(begun)/4*5); b.Reserve(size) || size <= shortReply {
		b.in, b.room = bulk.Append(make([]byte, 0, size), begun), size
	} else {
		b.in, b.room, b.overflowing = nil, 0, true
		b.overflow(begun, false)
	}
	b.Reserve(-min(unused, b.held))
}

// reserveCopies reports whether the replies may be copied for L1, and still leave room for the copy that goes to the sender.
func (b *replyBuffer) reserveCopies() bool {
	size := b.held
	return b.Reserve(2*size) && b.Reserve(-size)
}

// emptied gives the memory back, and returns what another batch can use.
func (b *replyBuffer) emptied() replyBuffer {
	b.Reserve(-b.held)
	if b.spill != nil {
		b.spill.close()
	}
	if bits.OnesCount(uint(cap(b.in))) != 1 { // makeRoom counts on a power of two
		b.in = nil
	}
	in := recycleBuffer(b.in)
	room := min(cap(in), Unreserved/4) // so that most batches never have to make any
	return replyBuffer{in: in, room: room, held: room, ends: b.ends[:0], kept: b.kept[:0]}
}
