package fanout

import (
	"bytes"
	"hash/maphash"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// ErrNoRoom refuses a message.
const ErrNoRoom resp.Error = "OOM the message does not fit in 'maxmemory' beside those that clients have yet to read"

// StalledAfter is how long a client may take none of its output and still count as reading.
const StalledAfter = time.Second

// A Pool accounts for a server's push messages. Set the exported fields, then call Init.
type Pool struct {
	Memory *memory.Budget
	// Buffered is all the clients' buffers, of which Messages are a part. Limit bounds it, unless it is 0.
	Buffered, Limit *atomic.Int64
	// CloseStalled closes the clients that hold Messages and do not read, and waits a moment for their memory.
	// It returns the longest time for which any other holder has read nothing.
	CloseStalled func() (quiet time.Duration)
	Log          *slog.Logger

	held   atomic.Int64 // by Messages
	queued atomic.Int64 // copies that have yet to be offered to a socket

	// freed counts the Messages that have ended. vainAt is 1 more than it was when a publisher last waited in vain.
	freed, vainAt atomic.Int64

	reserving sync.Mutex // makes a look at the room and the charge one step
	// turn orders those who wait in Receive, and receiving counts those that it has let through.
	turn      chan struct{}
	receiving atomic.Int32
	// publishing lets one paced publisher go at a time, or all who had waited would go at once.
	publishing sync.Mutex

	mu       sync.Mutex
	seed     maphash.Seed
	interned map[uint64]*Message
}

// Init must come first.
func (p *Pool) Init() {
	p.turn, p.seed, p.interned = make(chan struct{}, 1), maphash.MakeSeed(), map[uint64]*Message{}
}

// allowance is what messages may take however full the memory is, and what they leave free for requests and replies.
func (p *Pool) allowance() int64 { return p.Memory.Reserve() / 4 }

// ceiling is the most that all buffers may take.
func (p *Pool) ceiling() int64 {
	if limit := p.Limit.Load(); limit > 0 {
		return min(limit, p.Memory.BufferCeiling())
	}
	return p.Memory.BufferCeiling()
}

// room is how much more messages can take with no key evicted and no client closed.
func (p *Pool) room() int64 {
	return min(p.Memory.Spare(), p.ceiling()-p.Buffered.Load()) - p.allowance()
}

// fits leaves half of the buffers' share to others, unless one message needs more.
func (p *Pool) fits(size int64) bool {
	held := p.held.Load()
	return held+size <= p.allowance() || (held == 0 || held+size <= p.ceiling()/2) && size <= p.room()
}

func (p *Pool) charge(size int64) {
	p.held.Add(size)
	p.Buffered.Add(size)
	p.Memory.Charge(size)
}

// allocate follows the charge.
func (p *Pool) allocate(size int) *Message {
	p.Memory.ForceGCForBuffers(int64(size))
	m := &Message{Bytes: make([]byte, 0, size), pool: p, charged: int64(size)}
	m.Retain()
	return m
}

func (p *Pool) free(m *Message) {
	p.mu.Lock()
	if p.interned[m.hash] == m {
		delete(p.interned, m.hash)
	}
	p.mu.Unlock()
	p.charge(-m.charged)
	p.freed.Add(1)
}

func (p *Pool) reserve(size int) (fits bool) {
	p.reserving.Lock()
	defer p.reserving.Unlock()
	fits = p.fits(int64(size))
	if fits {
		p.charge(int64(size))
	}
	return fits
}

// New returns an empty Message with room for so many bytes, or nil if they do not fit.
func (p *Pool) New(size int) *Message {
	if !p.reserve(size) {
		p.CloseStalled()
		if !p.reserve(size) {
			return nil
		}
	}
	return p.allocate(size)
}

// Share returns a Message with the same bytes, for a Large one that can neither wait nor be refused.
// Clients that are each sent the same get the same.
func (p *Pool) Share(content []byte) *Message {
	hash := maphash.Bytes(p.seed, content)
	if equal := p.find(hash, content); equal != nil {
		return equal
	}
	m := p.New(len(content))
	if m == nil {
		p.charge(int64(len(content)))
		m = p.allocate(len(content))
	}
	m.Bytes = append(m.Bytes, content...)
	return p.remember(hash, m)
}

// Intern is Share for bytes that are in a Message already. It adds a reference to the one that it returns.
func (p *Pool) Intern(m *Message) *Message {
	hash := maphash.Bytes(p.seed, m.Bytes)
	if equal := p.find(hash, m.Bytes); equal != nil {
		return equal
	}
	m.Retain()
	return p.remember(hash, m)
}

func (p *Pool) find(hash uint64, content []byte) *Message {
	p.mu.Lock()
	m := p.interned[hash]
	p.mu.Unlock()
	if m == nil || !m.retainIfLive() {
		return nil
	}
	if !bytes.Equal(m.Bytes, content) {
		m.End()
		return nil
	}
	return m
}

func (p *Pool) remember(hash uint64, m *Message) *Message {
	p.mu.Lock()
	defer p.mu.Unlock()
	m.hash, p.interned[hash] = hash, m
	return m
}

// CountCopies is told of each change in the size of the clients' queues of copies.
func (p *Pool) CountCopies(size int) { p.queued.Add(int64(size)) }

// HasRoomForCopies is for a sender that cannot wait.
func (p *Pool) HasRoomForCopies() bool { return p.queued.Load() <= p.allowance() || p.room() > 0 }
