package scriptguard

import (
	"cmp"
	"container/list"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

const (
	// evalsKept bounds the scripts that only EVAL has brought, as Redis does.
	evalsKept = 500
	// scriptBytesKept bounds all of them, with scriptOverhead for each.
	scriptBytesKept = 4 << 20
	scriptOverhead  = 512
)

// A Script is one whose source a client has sent. With that the sidecar can guard it, and give it to a node that lacks it.
type Script struct {
	Source, Digest string
	// lastGuarded spares DigestWith its work while the guard stays the same.
	lastGuarded atomic.Pointer[guardedName]

	// Arrivals rises each time that a client brings the source, and again when a server has taken it.
	Arrivals atomic.Int64

	// The cache's lock guards the rest.
	holders []Holder
	queue   *list.List
	element *list.Element
}

type guardedName struct{ guard, digest string }

// DigestWith names the script with a guard, which may be nil. It is empty if the script cannot be guarded.
func (sc *Script) DigestWith(g *Guard) string {
	if g == nil {
		return sc.Digest
	}
	name := sc.lastGuarded.Load()
	if name == nil || name.guard != g.digest {
		name = &guardedName{guard: g.digest}
		if guarded, err := g.Prepend(sc.Source); err == nil {
			name.digest = Digest(guarded)
		}
		sc.lastGuarded.Store(name)
	}
	return name.digest
}

// A Holder is a server that is known to have a script, and the digest under which it has it.
type Holder struct{ Addr, Digest string }

// Cache holds the scripts most recently used. Those that SCRIPT LOAD brought are the last to go.
type Cache struct {
	mu                 sync.Mutex
	byDigest, bySource map[string]*Script
	evaled, loaded     list.List // least recently used first
	bytes              int
}

func (c *Cache) Find(digest []byte) *Script {
	c.mu.Lock()
	defer c.mu.Unlock()
	sc := c.byDigest[string(digest)]
	if sc == nil {
		sc = c.byDigest[strings.ToLower(string(digest))]
	}
	if sc != nil {
		sc.queue.MoveToBack(sc.element)
	}
	return sc
}

func (c *Cache) Add(source []byte, loaded bool) *Script {
	c.mu.Lock()
	defer c.mu.Unlock()
	sc, queue := c.bySource[string(source)], &c.evaled
	if sc == nil {
		sc = &Script{Source: string(source), Digest: Digest(unsafex.String(source))}
	}
	sc.Arrivals.Add(1)
	if loaded || sc.queue == &c.loaded {
		queue = &c.loaded
	}
	if sc.queue == queue {
		queue.MoveToBack(sc.element)
		return sc
	}
	c.removeLocked(sc)
	size := len(source) + scriptOverhead
	for len(c.byDigest) > 0 && (c.bytes+size > scriptBytesKept || !loaded && c.evaled.Len() >= evalsKept) {
		victim, _ := cmp.Or(c.evaled.Front(), c.loaded.Front()).Value.(*Script)
		c.removeLocked(victim)
	}
	if c.byDigest == nil {
		c.byDigest, c.bySource = map[string]*Script{}, map[string]*Script{}
	}
	c.byDigest[sc.Digest], c.bySource[sc.Source], c.bytes = sc, sc, c.bytes+size
	sc.queue, sc.element = queue, queue.PushBack(sc)
	return sc
}

func (c *Cache) Remove(sc *Script) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removeLocked(sc)
}

// RemoveMissing forgets a script that a server lacked, unless a client has brought it again since that call began.
func (c *Cache) RemoveMissing(sc *Script, arrivals int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if sc.Arrivals.Load() == arrivals {
		c.removeLocked(sc)
	}
}

func (c *Cache) removeLocked(sc *Script) {
	if sc.queue != nil {
		sc.queue.Remove(sc.element)
		delete(c.byDigest, sc.Digest)
		delete(c.bySource, sc.Source)
		c.bytes, sc.queue, sc.element = c.bytes-len(sc.Source)-scriptOverhead, nil, nil
	}
}

func (c *Cache) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, sc := range c.byDigest {
		c.removeLocked(sc)
	}
}

func (c *Cache) IsHeld(sc *Script, by Holder) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Contains(sc.holders, by)
}

// SetHeld reports whether any server is still known to hold the script.
func (c *Cache) SetHeld(sc *Script, by Holder, held bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(sc.holders, by); held && i < 0 {
		sc.holders = append(sc.holders, by)
	} else if !held && i >= 0 {
		sc.holders = slices.Delete(sc.holders, i, i+1)
	}
	return len(sc.holders) > 0
}
