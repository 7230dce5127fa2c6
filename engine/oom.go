package engine

import (
	"time"

	"github.com/tiercel-cache/tiercel/engine/cmd"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A shortage is memory that a call lacks and a collection may free. The call is postponed before it
// has changed anything, so that other clients need not wait for the collector.
type shortage struct {
	heap    int64
	reply   int  // the part of heap that is for the output
	verify  bool // the data's room may have been taken by garbage
	crowded bool // the heap has outgrown its room
}

// relieve runs without the engine's lock.
func (s shortage) relieve(budget *memory.Budget) {
	if s.crowded {
		budget.CollectIfCrowded()
	}
	if s.verify {
		budget.VerifyRoom()
	}
	if s.heap > 0 {
		budget.Admit(s.heap)
	}
}

// mostAttempts bounds how often a call is run, as other clients may make new garbage each time.
const mostAttempts = 4

// mayPostpone is false for a call that is part of something that has begun, and cannot give up the lock: a script,
// a transaction, or the write that has woken it.
func (c *session) mayPostpone() bool { return !c.tx.Nested && c.wait == nil && !c.lastAttempt }

// mustCollectInPlace reports whether the garbage could not be foreseen before the lock was taken: a script may have
// made it, or a write has woken the call. Only then is it collected under the lock.
func (c *session) mustCollectInPlace() bool { return c.isScripted() || c.wait != nil }

func (c *session) isScripted() bool {
	return c.engine.runner.IsRunning() || c.tx.Nested && c.admitted.hasScript
}

// AdmitHeap implements keyspace.Session.
func (c *session) AdmitHeap(bytes int64) bool {
	budget := c.engine.ks.Memory.Budget
	switch {
	case c.mustCollectInPlace():
		return budget.Admit(bytes)
	case budget.Fits(bytes):
		return true
	case c.mayPostpone() && budget.WouldCollectFor(bytes):
		c.shortage.heap, c.postponed = int64(c.shortage.reply)+bytes, true
	}
	return false
}

// postponeFor postpones the call if making room for it would take a collection.
func (c *session) postponeFor(wants cmd.Estimate) bool {
	m := &c.engine.ks.Memory
	if !c.mayPostpone() {
		return false
	}
	s := shortage{heap: m.GrowthFor(wants.Data), verify: m.MustVerify(wants.Data)}
	if wants.Scratch > keyspace.BulkyBytes {
		s.heap += wants.Scratch
	}
	if s.verify || s.heap > 0 && m.Budget.WouldCollectFor(s.heap) {
		c.shortage, c.postponed = s, true
	}
	return c.postponed
}

// PostponeForGarbage implements keyspace.Session.
func (c *session) PostponeForGarbage(bytes int64) bool {
	if bytes <= keyspace.BatchOutput || !c.mayPostpone() {
		return false
	}
	budget := c.engine.ks.Memory.Budget
	if !budget.WouldCollectFor(bytes) {
		bytes = min(bytes, budget.Spare()) // the guess may be too high, and a part of it still fit
	}
	if bytes > 0 && budget.WouldCollectFor(bytes) {
		c.shortage.heap, c.postponed = bytes, true
	}
	return c.postponed
}

// postponeIfCrowded holds back calls that may allocate while the heap is past its room. The collector's own limit
// is soft, and clients can outrun it when a large heap makes it slow.
func (c *session) postponeIfCrowded(calls []store.Call, now time.Duration) bool {
	const period = time.Millisecond
	e := c.engine
	if now-e.uncrowdedAt < period || !c.mayPostpone() || !mayAllocate(calls) {
		return false
	}
	if e.ks.Memory.Budget.IsCrowded(0) {
		c.shortage.crowded, c.postponed = true, true
	} else {
		e.uncrowdedAt = now
	}
	return c.postponed
}

func mayAllocate(calls []store.Call) bool {
	for i := range calls {
		if call := &calls[i]; call.Reply == nil && (call.Spec.Is(command.Write) || !call.Spec.Is(command.Quick)) {
			return true
		}
	}
	return false
}

// checkOOM makes room for a call that has yet to be answered. If there is none, it writes the reply or postpones the call.
func (c *session) checkOOM(call *store.Call) bool {
	return c.engine.commands[call.Spec.ID].OOM == cmd.NoOOMCheck || c.hasRoomFor(call) || c.makeRoomFor(call)
}

// hasRoomFor reports whether a DenyOOM call can run with nothing done first.
func (c *session) hasRoomFor(call *store.Call) bool {
	return c.engine.commands[call.Spec.ID].OOM == cmd.DenyOOM && c.tx.Keyspace.Memory.HasRoom(keyspace.BytesFor(call.Args))
}

func (c *session) makeRoomFor(call *store.Call) bool {
	e, class := c.engine, c.engine.commands[call.Spec.ID].OOM
	var wants cmd.Estimate
	switch class {
	case cmd.RunsOthers:
		c.prepareTransaction(call)
		return !c.postponed
	case cmd.Estimated:
		wants = e.commands[call.Spec.ID].Estimate(&c.tx, call.Args)
	}
	wants.Data += keyspace.BytesFor(call.Args)
	if c.postponeFor(wants) {
		return false
	}
	if c.tx.Nested && !c.isScripted() {
		wants.Scratch = c.admitted.takeScratch(wants.Scratch)
	}
	lacksScratch := func() bool { return wants.Scratch > keyspace.BulkyBytes && !c.AdmitHeap(wants.Scratch) }
	var err error
	switch deniesOOM := call.Spec.Is(command.DenyOOM); {
	case lacksScratch(): // first, so that nothing is evicted in vain
		err = cmd.ErrTooMuch
	case !deniesOOM && class == cmd.Estimated && wants.Data < keyspace.BulkyBytes:
	case !c.makeRoom(wants.Data, deniesOOM):
		err = memory.ErrFull
	case wants.Data > keyspace.BulkyBytes && lacksScratch():
		err = cmd.ErrTooMuch
	}
	if err != nil && !c.postponed {
		call.Result.Refused = true
		c.refuse(call, err)
	}
	return err == nil
}

// makeRoom uses the reserve for what Redis would not refuse: a command within a transaction or script, or one that is not deny-oom.
func (c *session) makeRoom(bytes int64, deniesOOM bool) bool {
	m := &c.engine.ks.Memory
	switch {
	case c.isScripted():
		return m.UseReserveNow(bytes)
	case c.tx.Nested:
		return m.UseReserveWithoutCollecting(bytes)
	}
	if bytes > keyspace.BulkyBytes { // either case comes only on a last attempt
		switch {
		case m.MustVerify(bytes):
			return false
		case m.IsCrowded(bytes):
			return m.MakeRoomWithoutGrowing(bytes)
		}
	}
	return m.MakeRoom(bytes) || !deniesOOM && m.UseReserve(bytes)
}

// awaitMemory gives up the lock, before a batch, while the replies already built are more than fits.
func (c *session) awaitMemory() {
	e, alive := c.engine, c.tx.Client.AwaitMemory != nil
	for turn := 0; alive && turn < memory.MaxBufferWaits && !e.runner.IsBusy() && e.ks.Memory.Budget.IsOverdrawn(); turn++ {
		e.mu.Unlock()
		alive = c.tx.Client.AwaitMemory()
		e.mu.Lock()
	}
}
