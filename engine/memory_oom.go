package engine

import (
	"github.com/tiercel-cache/tiercel/engine/script/sandbox"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

const (
	errExecFull resp.Error = "EXECABORT Transaction discarded because of: " + memory.ErrFull
	errTooMuch  resp.Error = "OOM the command needs more working memory than 'maxmemory' leaves free."
)

// An oomClass is how a command is treated when memory is short.
type oomClass uint8

const (
	noOOMCheck oomClass = iota
	// denyOOM is Redis's deny-oom, for a command that needs no more memory than its arguments.
	denyOOM
	// estimated commands have an entry in estimators.
	estimated
	// allowOOM commands can add to the data though Redis never refuses them. They may use the reserve.
	allowOOM
	oomTransaction
)

var oomClasses = func() (byID [command.MaxID]oomClass) {
	for _, spec := range command.All() {
		switch {
		case estimators[spec.ID] != nil:
			byID[spec.ID] = estimated
		case spec.Group == command.GroupScripting && spec.Is(command.MayReplicate) && !spec.Is(command.Write):
			byID[spec.ID] = oomTransaction
		case spec.Is(command.DenyOOM):
			byID[spec.ID] = denyOOM
		}
	}
	for _, spec := range []*command.Spec{
		command.Expire, command.PExpire, command.ExpireAt, command.PExpireAt, command.GetEx, command.SMove, command.XReadGroup, command.XClaim,
		command.XAutoClaim, command.HExpire, command.HPExpire, command.HExpireAt, command.HPExpireAt, command.HGetEx,
		command.Watch, command.Subscribe, command.PSubscribe, command.SSubscribe, command.ScriptLoad,
	} {
		if !spec.Is(command.DenyOOM) {
			byID[spec.ID] = allowOOM
		}
	}
	byID[command.Exec.ID] = oomTransaction
	return byID
}()

func bytesFor(args [][]byte) (bytes int64) {
	const perArgument = 24 // a header, a slot and a place in an index
	for _, arg := range args {
		bytes += int64(len(arg) + perArgument)
	}
	return bytes
}

// checkOOM makes room for a call that has yet to be answered. If there is none, it writes the reply.
func (c *session) checkOOM(call *store.Call) bool {
	class := oomClasses[call.Spec.ID]
	return class == noOOMCheck || c.hasRoomFor(call) || c.checkOOMSlow(class, call)
}

// hasRoomFor reports whether a denyOOM call can run with nothing done first.
func (c *session) hasRoomFor(call *store.Call) bool {
	return oomClasses[call.Spec.ID] == denyOOM && c.engine.hasRoom(bytesFor(call.Args))
}

func (c *session) checkOOMSlow(class oomClass, call *store.Call) bool {
	e, wants := c.engine, memoryEstimate{data: bytesFor(call.Args)}
	switch class {
	case oomTransaction:
		c.makeRoomForTransaction(call)
		return true
	case estimated:
		more := estimators[call.Spec.ID](c, call.Args)
		wants = memoryEstimate{wants.data + more.data, more.scratch}
	}
	lacksScratch := func() bool { return wants.scratch > bulkyBytes && !e.memory.budget.Admit(wants.scratch) }
	var err error
	switch deniesOOM := call.Spec.Is(command.DenyOOM); {
	case lacksScratch(): // first, so that nothing is evicted in vain
		err = errTooMuch
	case !deniesOOM && class == estimated && wants.data < bulkyBytes:
	case (c.nested || !e.makeRoom(wants.data)) && (deniesOOM && !c.nested || !e.useReserve(wants.data)):
		err = memory.ErrFull
	case wants.data > bulkyBytes && lacksScratch():
		err = errTooMuch
	}
	if err != nil {
		call.Result.Refused = true
		c.refuse(call, err)
	}
	return err == nil
}

// makeRoomForTransaction evicts before an EXEC or a script, so that it seldom has to within.
func (c *session) makeRoomForTransaction(call *store.Call) {
	if c.nested {
		return
	}
	bytes, deniesOOM := int64(0), false
	for i := range call.Queued {
		if queued := &call.Queued[i]; queued.Reply == nil && queued.Spec.Is(command.DenyOOM) {
			bytes, deniesOOM = bytes+bytesFor(queued.Args), true
		}
	}
	if !c.engine.makeRoom(bytes) && deniesOOM {
		call.Result.Abort = errExecFull
	}
	c.engine.eviction.tookCopy = false
}

// awaitMemory gives up the lock, before a batch, while the replies already built are more than fits.
func (c *session) awaitMemory() {
	e, alive := c.engine, c.client.AwaitMemory != nil
	for turn := 0; alive && turn < memory.MaxBufferWaits && e.scripting.busyScript == nil && e.memory.budget.IsOverdrawn(); turn++ {
		e.mu.Unlock()
		alive = c.client.AwaitMemory()
		e.mu.Lock()
	}
}

// isFull reports whether commands that need memory were being refused when room was last made.
func (e *Engine) isFull() bool { return e.memory.refusedAt > 0 }

// mayStart refuses a script that says it may write, and has not asked to run without memory.
func (p program) mayStart(e *Engine) error {
	if e.isFull() && p.declared && p.flags&(sandbox.AllowOOM|sandbox.NoWrites) == 0 {
		return resp.Error("OOM allow-oom flag is not set on the script, can not run it when used memory > 'maxmemory'")
	}
	return nil
}

// MemoryLimit implements sandbox.Host. Half of what is free stays so, for a table that doubles between two looks.
func (run *scriptRun) MemoryLimit() int64 {
	if e := run.engine; run.memoryLimit == 0 {
		run.memoryLimit = min(e.scripting.memoryLimit, max(1<<20, e.memory.budget.Spare()/2))
	}
	return run.memoryLimit
}
