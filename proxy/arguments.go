package proxy

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
)

// manyArguments is the most that a request may have without memory being reserved for them.
const manyArguments = 8192

// argumentMemory is what the requests in hand need for their arguments, beside the bytes of those.
type argumentMemory struct {
	memory.Reservation
	bytes int64
}

// reserve covers the lists of a request's arguments, keys and dependencies, and a blocked command's place in the queue of each key.
// A command that only deletes is never refused.
func (m *argumentMemory) reserve(spec *command.Spec, args [][]byte, hasPolicies bool) error {
	const listed, awaited, dependency = 80, 320, 96
	arguments := int64(len(args))
	bytes := m.bytes + arguments*listed
	if spec.Is(command.Blocking) || spec == command.Watch {
		bytes += arguments * awaited
	}
	if hasPolicies {
		bytes += int64(len(spec.AppendKeys(nil, args))) * dependency
	}
	switch {
	case m.Raise(bytes):
		m.bytes = bytes
	case !spec.Is(command.OnlyDeletes) || spec.Is(command.Blocking):
		return memory.ErrFull
	}
	return nil
}

func (m *argumentMemory) release() {
	if m.bytes > 0 {
		m.Release()
		m.bytes = 0
	}
}
