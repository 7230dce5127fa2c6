package lua

import (
	"runtime"
	"runtime/metrics"
	"slices"
	"time"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Work is counted in units of about a nanosecond or a byte. A short script does not use up its first
// quantum, and so seldom reads the clock and never looks at the heap.
const (
	quantum      = 64 << 10
	callWork     = quantum / 32
	elementWork  = 64
	stepsPerPoll = 128

	pollEvery  = time.Millisecond
	largeBytes = 1 << 20
)

const errTooLarge resp.Error = "ERR The script needs more memory than lua-memory-limit and max_memory allow."

// An abort ends the script; no pcall catches it.
type abort struct{ error }

// limits tracks the running script's use of time and memory.
type limits struct {
	credit   int
	aborted  error
	polled   bool
	lastPoll time.Time
	deadline time.Time // for loading a library

	// The machine allocates without telling anyone, so a script's memory is taken to be the growth of
	// the heap. The keyspace lies outside that, and other clients stand still meanwhile.
	measured  bool
	baseline  int64
	collectAt int64
}

func (r *Runtime) spend(work int) {
	if r.limits.credit -= work; r.limits.credit < 0 {
		r.poll()
	}
}

func (r *Runtime) poll() {
	m := &r.limits
	m.credit = quantum
	now := time.Now()
	if m.lastPoll.IsZero() {
		m.lastPoll = now
	}
	if now.Sub(m.lastPoll) < pollEvery {
		return
	}
	m.lastPoll, m.polled = now, true
	if err := r.host.Poll(); err != nil {
		r.abort(err)
	}
	if !m.deadline.IsZero() && now.After(m.deadline) {
		r.abort(errLoadTimeout)
	}
	r.requireRoom(0)
}

func (r *Runtime) abort(cause error) {
	r.limits.aborted = cause
	r.rethrowAbort()
}

func (r *Runtime) rethrowAbort() {
	if r.limits.aborted != nil {
		panic(abort{r.limits.aborted})
	}
}

// allocate comes before an allocation whose size a script controls.
func (r *Runtime) allocate(bytes int) {
	if bytes >= largeBytes {
		r.requireRoom(int64(bytes))
	}
	r.spend(bytes)
}

func (r *Runtime) requireRoom(bytes int64) {
	m := &r.limits
	used, limit := r.memory(), r.host.MemoryLimit()
	if bytes > limit {
		r.abort(errTooLarge)
	}
	if used+bytes <= max(limit, m.collectAt) {
		return
	}
	runtime.GC() // much of it may be garbage
	if used = r.memory(); used+bytes > limit {
		r.abort(errTooLarge)
	}
	m.collectAt = used + limit/4 // or a script near the limit would do little but collect
}

func (r *Runtime) memory() int64 {
	samples := [...]metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples[:])
	m, total := &r.limits, int64(samples[0].Value.Uint64()+samples[1].Value.Uint64())
	if !m.measured || total < m.baseline {
		m.measured, m.baseline = true, total
	}
	return total - m.baseline
}

// grow makes room for n more bytes in a string that is being built.
func (r *Runtime) grow(buffer []byte, n int) []byte {
	if r.spend(n + 1); n <= cap(buffer)-len(buffer) {
		return buffer
	}
	r.allocate(max(len(buffer)+n, len(buffer)/4*5))
	return slices.Grow(buffer, n)
}

func (r *Runtime) appendText(buffer []byte, text string) []byte {
	return append(r.grow(buffer, len(text)), text...)
}

// newInterruptCounter builds codegen.Links.InterruptCounter, on a ring that polls once a turn.
func (r *Runtime) newInterruptCounter() *vm.Upvalue {
	first := newTable(0, 0)
	first.Metatable = tableOf(library{"__index": func(thread *vm.LState) int {
		r.poll()
		return push(thread, first)
	}})
	for range stepsPerPoll {
		link := newTable(1, 0)
		link.RawSetInt(1, first)
		first = link
	}
	interruptCounter := new(vm.Upvalue)
	interruptCounter.SetValue(first)
	return interruptCounter
}
