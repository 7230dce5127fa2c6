package proxy

import (
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/memory"
)

const (
	// manyArguments is the most that a request may have without memory being reserved for them.
	manyArguments = 8192
	// longNames is the same for the size of one that keepsNames.
	longNames = 256 << 10
	// listedArgument and listedKey are what an argument and a key's dependency take in lists that double as they grow.
	listedArgument, listedKey = 48, 192
	// fetchedKey is what a key takes once it has been fetched from an upstream, beside its value.
	fetchedKey = 768
)

// argumentMemory is what the requests in hand need for their arguments, beside the bytes of those.
type argumentMemory struct {
	memory.Reservation
	bytes int64
	// keys is for the dependencies of transactions.
	keys     memory.Reservation
	keyBytes int64
}

// keepsNames reports whether a command has the store keep copies of its keys, channels or consumers.
func keepsNames(spec *command.Spec) bool {
	switch spec {
	case command.Watch, command.Subscribe, command.PSubscribe, command.SSubscribe:
		return true
	case command.XGroupCreate, command.XGroupCreateConsumer, command.XClaim, command.XAutoClaim:
		return true
	}
	return spec.Is(command.Blocking)
}

// reserve covers the lists of a request's arguments, keys and dependencies, and each name that the store keeps, with its place in a table.
// A command that only deletes is never refused.
func (m *argumentMemory) reserve(spec *command.Spec, args [][]byte, size int, hasPolicies bool) error {
	const listed, awaited, dependency = 80, 320, 96
	arguments := int64(len(args))
	bytes := m.bytes + arguments*listed
	if keepsNames(spec) {
		bytes += arguments*awaited + int64(size)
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

// reserveKeys covers more dependencies of a transaction, which both it and its commands list. It goes in steps, of which the first is free.
func (m *argumentMemory) reserveKeys(keys int, remote bool) (fits bool) {
	const step = 32 << 10
	m.keyBytes += int64(keys) * 2 * listedKey
	if remote {
		m.keyBytes += int64(keys) * fetchedKey
	}
	m.keys.Budget = m.Budget
	return m.keys.Raise(m.keyBytes / step * step)
}

// release comes when no call is queued. The arguments of an open transaction stay reserved.
func (m *argumentMemory) release(inTransaction bool) {
	if m.keyBytes > 0 {
		m.keys.Release()
		m.keyBytes = 0
	}
	if m.bytes > 0 && !inTransaction {
		m.Release()
		m.bytes = 0
	}
}
