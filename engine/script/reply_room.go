package script

import (
	"bytes"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
)

// replyRoom is the memory for the replies of a script's commands. Each counts twice: as a value in Lua, and
// as a part of the script's own reply. So a script that pops an element can always return it.
type replyRoom struct {
	// held is about what the replies so far take in Lua, and most what that may come to without another look.
	held, most int64
	// buffer is the encoded reply that lives beside those: the last command's, and at the end the script's own.
	buffer int64
	// exhausted is set once no room was found for a read that has run.
	exhausted bool
}

const (
	// roomStep is the room that every script has, and the least that is added to it.
	roomStep = 256 << 10
	// leastMemory is what a script may take for its own values however full the memory is.
	leastMemory = 1 << 20
)

// weigh is about what a reply takes in Lua.
func weigh(reply []byte) int64 {
	const perString = 40
	if len(reply) == 0 || reply[0] == '$' || reply[0] == ':' || reply[0] == '+' {
		return int64(len(reply))
	}
	return int64(len(reply) + perString*bytes.Count(reply, []byte("\n$")))
}

// LackedRoom returns 0 if the running command's reply fits with so many more bytes, or else the room that it needs.
func (r *Runner) LackedRoom(more int) int64 {
	if size := weigh(r.replies.Buf) + int64(more); r.room.held+size > r.room.most {
		return size
	}
	return 0
}

// MakeRoom finds room for a reply, by collecting garbage and then by evicting keys. No command may be under way.
func (r *Runner) MakeRoom(size int64) bool {
	room, memory := &r.room, &r.ks.Memory
	budget, size := memory.Budget, size+roomStep
	ceiling := min(r.maxMemory/2, max(leastMemory, budget.ClientRoom()))
	if size > ceiling {
		return false
	}
	// Values made since the last collection are missing from Spare.
	room.most = max(room.most, min(ceiling, budget.Spare()/2))
	if room.held+size <= room.most {
		return true
	}
	room.held = min(room.held, budget.MeasureTransient()+roomStep) // the script may have dropped them
	if room.held+size > ceiling {
		return false
	}
	if needed := room.held + 2*size; needed > budget.Spare() {
		memory.EvictForHeap(needed + room.held/2) // ahead, so that a long loop seldom collects
	}
	room.most = min(ceiling, room.held+max(0, budget.Spare()-room.held)/2)
	return room.held+size <= room.most
}

// takeReply accounts for the reply that the script is about to be given.
func (r *Runner) takeReply(mayHaveWritten bool) []byte {
	room, reply := &r.room, r.replies.Buf
	room.buffer = int64(cap(reply))
	if cap(reply) > keyspace.BatchOutput {
		r.replies.Buf = nil // the script's own reply may need its memory
	}
	size := weigh(reply)
	if room.held+size > room.most && !room.exhausted {
		room.exhausted = !r.MakeRoom(size)
	}
	if mayHaveWritten && room.held <= room.most || room.held+size <= room.most {
		room.held += size
	}
	return reply
}

// replyFor allows for what a script puts around the values that it returns.
func replyFor(held int64) int { return int(held+held/16) + 4<<10 }

func (r *Runner) followsLongOutput() bool { return r.outer.Result.Start > keyspace.BatchOutput }

// ReserveOutput is for a script late in a transaction, where the output may be too long to grow again. It makes
// room there now for the replies so far and the running command's, which has so many more bytes.
func (r *Runner) ReserveOutput(more int) (fits bool) {
	if !r.followsLongOutput() {
		return true
	}
	r.tx.InScript = false // this is the client's buffer
	fits = r.out.Reserve(replyFor(r.room.held + int64(r.replies.Len()+more)))
	r.tx.InScript = true
	if !fits {
		r.out.Truncate(r.out.Len())
	}
	return fits
}

// ReplyRoom implements sandbox.Host.
func (r *Runner) ReplyRoom(length int) (capacity int) {
	if r.tx == nil || r.followsLongOutput() {
		return 0
	}
	capacity = r.outer.Result.Start + replyFor(r.room.held)
	if length > capacity {
		return 0
	}
	r.room.buffer = int64(capacity)
	return capacity
}

// MemoryLimit implements sandbox.Host. Half of what is free stays so, for a table that doubles between two looks.
func (r *Runner) MemoryLimit() int64 {
	if r.memoryLimit == 0 {
		r.memoryLimit = min(r.maxMemory, max(leastMemory, r.ks.Memory.Budget.Spare()/2))
	}
	return max(r.memoryLimit, r.room.held+r.room.buffer+leastMemory)
}

// RaiseMemoryLimit implements sandbox.Host. Keys are evicted only for a script that has written, which cannot be undone.
func (r *Runner) RaiseMemoryLimit(measure func() int64, more int64) int64 {
	if r.tx == nil || more > r.maxMemory {
		return r.MemoryLimit()
	}
	if r.noteHeap(measure() + more); !r.wrote {
		return r.MemoryLimit()
	}
	memory := &r.ks.Memory
	memory.Budget.MeasureNow()
	if used := measure(); used+more <= r.maxMemory {
		if wanted := 2*more + used; wanted > memory.Budget.Spare() {
			memory.EvictForHeap(wanted + leastMemory)
		}
		r.memoryLimit = min(r.maxMemory, max(r.memoryLimit, used+memory.Budget.Spare()/2))
	}
	return r.MemoryLimit()
}

// FreeGarbage implements sandbox.Host.
func (r *Runner) FreeGarbage(used, more int64) (lowered bool) {
	if r.tx == nil || used+more <= leastMemory {
		return false
	}
	budget := r.ks.Memory.Budget
	if r.noteHeap(used + more); !budget.IsCrowded(more) {
		return false
	}
	budget.MeasureNow()
	if more <= budget.Spare() {
		return false
	}
	r.memoryLimit = leastMemory
	return true
}

// noteHeap lets the routine's next run have garbage collected before the lock is taken. A script may use half of what is free.
func (r *Runner) noteHeap(bytes int64) {
	if bytes > roomStep {
		r.routine.LastHeap = max(r.routine.LastHeap, 2*bytes)
	}
}
