package upstream

import (
	"container/list"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	// evalsKept bounds the scripts that only EVAL has brought, as Redis does.
	evalsKept = 500
	// scriptBytesKept bounds all of them, with scriptOverhead for each.
	scriptBytesKept = 4 << 20
	scriptOverhead  = 512
)

// A script is one whose source a client has sent. With that the sidecar can guard it, and give it to a node that lacks it.
type script struct {
	source, digest string
	// lastGuarded spares digestWith its work while the guard stays the same.
	lastGuarded atomic.Pointer[guardedName]

	// arrivals rises each time that a client brings the source, and again when a server has taken it.
	arrivals atomic.Int64

	// The cache's lock guards the rest.
	holders []holder
	queue   *list.List
	element *list.Element
}

type guardedName struct{ guard, digest string }

// digestWith names the script with a guard, which may be nil. It is empty if the script cannot be guarded.
func (sc *script) digestWith(g *scriptGuard) string {
	if g == nil {
		return sc.digest
	}
	name := sc.lastGuarded.Load()
	if name == nil || name.guard != g.digest {
		name = &guardedName{guard: g.digest}
		if guarded, err := g.before(sc.source); err == nil {
			name.digest = digestOf(guarded)
		}
		sc.lastGuarded.Store(name)
	}
	return name.digest
}

// A holder is a server that is known to have a script, and the digest under which it has it.
type holder struct{ addr, digest string }

// scriptCache holds the scripts most recently used. Those that SCRIPT LOAD brought are the last to go.
type scriptCache struct {
	mu                 sync.Mutex
	byDigest, bySource map[string]*script
	evaled, loaded     list.List // least recently used first
	bytes              int
}

func (c *scriptCache) find(digest []byte) *script {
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

func (c *scriptCache) add(source []byte, loaded bool) *script {
	c.mu.Lock()
	defer c.mu.Unlock()
	sc, queue := c.bySource[string(source)], &c.evaled
	if sc == nil {
		sc = newScript(string(source))
	}
	if sc.arrivals.Add(1); loaded || sc.queue == &c.loaded {
		queue = &c.loaded
	}
	if sc.queue == queue {
		queue.MoveToBack(sc.element)
		return sc
	}
	c.removeLocked(sc)
	size := len(source) + scriptOverhead
	for len(c.byDigest) > 0 && (c.bytes+size > scriptBytesKept || !loaded && c.evaled.Len() >= evalsKept) {
		oldest := c.evaled.Front()
		if oldest == nil {
			oldest = c.loaded.Front()
		}
		victim, _ := oldest.Value.(*script)
		c.removeLocked(victim)
	}
	if c.byDigest == nil {
		c.byDigest, c.bySource = map[string]*script{}, map[string]*script{}
	}
	c.byDigest[sc.digest], c.bySource[sc.source], c.bytes = sc, sc, c.bytes+size
	sc.queue, sc.element = queue, queue.PushBack(sc)
	return sc
}

func newScript(source string) *script { return &script{source: source, digest: digestOf(source)} }

func (c *scriptCache) remove(sc *script) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removeLocked(sc)
}

// removeMissing forgets a script that a server lacked, unless a client has brought it again since that call began.
func (c *scriptCache) removeMissing(sc *script, arrivals int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if sc.arrivals.Load() == arrivals {
		c.removeLocked(sc)
	}
}

func (c *scriptCache) removeLocked(sc *script) {
	if sc.queue != nil {
		sc.queue.Remove(sc.element)
		delete(c.byDigest, sc.digest)
		delete(c.bySource, sc.source)
		c.bytes, sc.queue, sc.element = c.bytes-len(sc.source)-scriptOverhead, nil, nil
	}
}

func (c *scriptCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, sc := range c.byDigest {
		c.removeLocked(sc)
	}
}

func (c *scriptCache) isHeld(sc *script, by holder) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Contains(sc.holders, by)
}

// setHeld reports whether any server is still known to hold the script.
func (c *scriptCache) setHeld(sc *script, by holder, held bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(sc.holders, by); held && i < 0 {
		sc.holders = append(sc.holders, by)
	} else if !held && i >= 0 {
		sc.holders = slices.Delete(sc.holders, i, i+1)
	}
	return len(sc.holders) > 0
}
