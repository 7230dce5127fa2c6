package proxy

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/coalesce"
)

const (
	// roundBytes is the most output that waits for one round.
	roundBytes = 128 << 10
	// A larger letter costs more to copy than the post saves.
	letterBytes = 16 << 10
	// A round with fewer letters than this was not worth its goroutine.
	worthwhileLetters = 4
	// After such a round, replies go by themselves for a while, which doubles between these counts.
	shortestBreak, longestBreak = 16, 1024
)

// The post sends for many connections in a row, once all that were ready to run have had their turn.
// An application is then woken once for a round, and not for each reply; each wake costs the sender
// too. Nothing ever waits for a request to arrive.
type post struct {
	backoff coalesce.Backoff
	// large is the connections that send for themselves, since their output has inserts.
	large coalesce.YieldGroup

	mu   sync.Mutex
	open *round // nil while nothing waits
}

type round struct {
	bytes   []byte  // of all letters; it never moves
	writers []*Conn // have a letter
	readers []*Conn // rest, and have mail
}

var rounds = sync.Pool{New: func() any { return &round{bytes: make([]byte, 0, roundBytes)} }}

// openLocked returns the round to join, and sees that it will be sent.
func (p *post) openLocked() *round {
	if p.open == nil {
		p.open, _ = rounds.Get().(*round)
		go p.sendAfterOthers()
	}
	return p.open
}

func (p *post) sendAfterOthers() {
	runtime.Gosched()
	p.mu.Lock()
	r := p.open
	p.open = nil
	p.mu.Unlock()
	if letters := len(r.writers); letters > 0 {
		p.backoff.Note(letters >= worthwhileLetters, shortestBreak, longestBreak)
	}
	for _, c := range r.writers {
		c.sendLetter()
	}
	for _, c := range r.readers {
		c.forwardMail()
	}
	clear(r.writers)
	clear(r.readers)
	r.bytes, r.writers, r.readers = r.bytes[:0], r.writers[:0], r.readers[:0]
	rounds.Put(r)
}

// accept copies a connection's output into its letter, or reports that it had better send that itself.
func (p *post) accept(c *Conn, output []byte) bool {
	if len(output) > letterBytes || c.server.stats.Connected.Load() < worthwhileLetters || p.backoff.Skip() {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.openLocked()
	start := len(r.bytes)
	if start+len(output) > roundBytes {
		return false
	}
	r.bytes, r.writers = append(r.bytes, output...), append(r.writers, c)
	c.letter.write(c.fd, r.bytes[start:])
	return true
}

// awaitTurn has output that is too large for a letter follow the round's requests too, which then run
// before the sends have emptied the processor's cache.
func (p *post) awaitTurn(c *Conn, bytes int) {
	const mostWaiting = 2 << 20
	if c.server.stats.Connected.Load() >= worthwhileLetters && !c.server.memory.IsTight() {
		p.large.Await(int64(bytes), mostWaiting)
	}
}

// A letter is output that waits for the post. The connection sends it itself before any later
// output, and before it closes the socket.
type letter struct {
	unsent atomic.Bool
	mu     sync.Mutex
	fd     int
	bytes  []byte
}

func (l *letter) write(fd int, bytes []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fd, l.bytes = fd, bytes
	l.unsent.Store(true)
}

// sendLetter returns once the letter, if there is one, is in the socket or the backlog. Any goroutine may call it.
func (c *Conn) sendLetter() {
	l := &c.letter
	if !l.unsent.Load() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unsent.Load() {
		c.transmit(l.fd, l.bytes, roundBytes)
		l.bytes = nil
		l.unsent.Store(false)
	}
}
