package lua

import (
	"runtime"
	"runtime/metrics"
	"slices"
	"time"

	vm "github.com/yuin/gopher-lua"

	"github.com/tiercel-cache/tiercel/internal/bulk"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Work is counted in units of about a nanosecond or a byte. A short script does not use up its first
// quantum, and so seldom reads the clock and never looks at the heap.
const (
	quantum      = 64 << 10
	CallWork     = quantum / 32
	ElementWork  = 64
	stepsPerPoll = 128

	pollEvery  = time.Millisecond
	largeBytes = 1 << 20
)

const (
	ErrTooLarge    resp.Error = "ERR The script needs more memory than lua-memory-limit and max_memory allow."
	errLoadTimeout resp.Error = "ERR FUNCTION LOAD timeout"
)

// An abort ends the script; no pcall catches it.
type abort struct{ error }

// Host is the server, which bounds the running script.
type Host interface {
	// Poll is called about once a millisecond while a script runs. An error ends the script.
	Poll() error
	// MemoryLimit is how many bytes a script may hold.
	MemoryLimit() int64
	// RaiseMemoryLimit comes before a script is ended for needing so many more bytes, and returns the new limit.
	// It may collect garbage, so it measures what is used itself.
	RaiseMemoryLimit(used func() int64, more int64) int64
	// FreeGarbage comes before a script takes so many more bytes, for which garbage may leave no room.
	// It lowers the limit if there is none without the garbage either.
	FreeGarbage(used, more int64) (lowered bool)
}

// Limits tracks the running script's use of time and memory.
type Limits struct {
	Polled   bool      // it has run for a millisecond, or overflowed a stack
	Deadline time.Time // for loading a library
	host     Host
	credit   int
	aborted  error
	lastPoll time.Time

	// The machine allocates without telling anyone, so a script's memory is taken to be the growth of
	// the heap. The keyspace lies outside that, and other clients stand still meanwhile.
	measured  bool
	baseline  int64
	collectAt int64
}

// Brief reports whether the script has done less than a quantum of work.
func (l *Limits) Brief() bool { return l.lastPoll.IsZero() }

func (l *Limits) Spend(work int) {
	l.credit -= work
	if l.credit < 0 {
		l.Poll()
	}
}

func (l *Limits) Poll() {
	l.credit = quantum
	now := time.Now()
	if l.lastPoll.IsZero() {
		l.lastPoll = now
	}
	if now.Sub(l.lastPoll) < pollEvery {
		return
	}
	l.lastPoll, l.Polled = now, true
	if err := l.host.Poll(); err != nil {
		l.Abort(err)
	}
	if !l.Deadline.IsZero() && now.After(l.Deadline) {
		l.Abort(errLoadTimeout)
	}
	l.requireRoom(0)
}

func (l *Limits) Abort(cause error) {
	l.aborted = cause
	l.rethrowAbort()
}

func (l *Limits) rethrowAbort() {
	if l.aborted != nil {
		panic(abort{l.aborted})
	}
}

// Allocate comes before an allocation whose size a script controls.
func (l *Limits) Allocate(bytes int) {
	if bytes >= largeBytes {
		l.requireRoom(int64(bytes))
	}
	l.Spend(bytes)
}

// requireRoom asks the host too, since the script's limit leaves out the garbage that was there before it.
func (l *Limits) requireRoom(bytes int64) {
	if used := l.checkLimit(bytes); l.host.FreeGarbage(used, bytes) {
		l.collectAt = 0
		l.checkLimit(bytes)
	}
}

func (l *Limits) checkLimit(bytes int64) (used int64) {
	used, limit := l.Memory(), l.host.MemoryLimit()
	if bytes <= limit {
		if used+bytes <= max(limit, l.collectAt) {
			return used
		}
		runtime.GC() // much of it may be garbage
		used = l.Memory()
	}
	if used+bytes > limit {
		limit = l.host.RaiseMemoryLimit(l.Memory, bytes)
		used = l.Memory()
	}
	if used+bytes > limit {
		l.Abort(ErrTooLarge)
	}
	l.collectAt = used + limit/4 // or a script near the limit would do little but collect
	return used
}

func (l *Limits) Memory() int64 {
	samples := [...]metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples[:])
	total := int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
	if !l.measured || total < l.baseline {
		l.measured, l.baseline = true, total
	}
	return total - l.baseline
}

// Grow makes room for n more bytes in a string that is being built.
func (l *Limits) Grow(buffer []byte, n int) []byte {
	l.Spend(n + 1)
	if len(buffer)+n >= largeBytes/2 {
		return l.growLarge(buffer, n)
	}
	if n <= cap(buffer)-len(buffer) {
		return buffer
	}
	l.Spend(len(buffer))
	return slices.Grow(buffer, n)
}

// growLarge keeps room for the quotes, digits and brackets that callers append without asking, which would
// otherwise copy the string unchecked.
func (l *Limits) growLarge(buffer []byte, n int) []byte {
	const unasked = 8 << 10
	if n+unasked <= cap(buffer)-len(buffer) {
		return buffer
	}
	size := max(len(buffer)+n+2*unasked, len(buffer)/4*5)
	l.Allocate(size)
	return bulk.Append(make([]byte, 0, size), buffer)
}

func (l *Limits) AppendText(buffer []byte, text string) []byte {
	return append(l.Grow(buffer, len(text)), text...)
}

// AppendQuoted appends text in double quotes, with each byte that has an escape replaced by it.
func (l *Limits) AppendQuoted(buffer []byte, text string, escapes *[256]string) []byte {
	buffer = append(buffer, '"')
	copied := 0
	for i := range len(text) {
		if escape := escapes[text[i]]; escape != "" {
			buffer, copied = l.AppendText(l.AppendText(buffer, text[copied:i]), escape), i+1
		}
	}
	return append(l.AppendText(buffer, text[copied:]), '"')
}

// newInterruptCounter builds codegen.Links.InterruptCounter, on a ring that polls once a turn.
func (l *Limits) newInterruptCounter() *vm.Upvalue {
	first := NewTable(0, 0)
	first.Metatable = TableOf(Functions{"__index": func(thread *vm.LState) int {
		l.Poll()
		return Push(thread, first)
	}})
	for range stepsPerPoll {
		link := NewTable(1, 0)
		link.RawSetInt(1, first)
		first = link
	}
	interruptCounter := new(vm.Upvalue)
	interruptCounter.SetValue(first)
	return interruptCounter
}
