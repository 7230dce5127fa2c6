package engine

import (
	"strings"

	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// defaultTrackedKeys is Redis's default for tracking-table-max-keys.
const defaultTrackedKeys = 1_000_000

// tracker remembers who may hold which keys in a cache of their own. As in Redis, keys carry no database.
type tracker struct {
	clients int
	maxKeys int // 0 is no limit
	// readers names clients by ID, so that one that has gone leaves only numbers behind.
	readers  map[string]map[int64]struct{}
	items    int
	prefixes map[string]sessionSet
	// changed holds, for each prefix, the keys to announce at the end of the batch, and who alone changed each.
	changed map[string]map[string]*session
}

// tracking is one client's CLIENT TRACKING settings.
type tracking struct {
	redirect                         int64
	broadcast, optIn, optOut, noLoop bool
	prefixes                         []string
}

// trackRead remembers the keys of a command that a tracking client has run.
func (c *session) trackRead(call *store.Call) {
	t, asked := c.tracking, c.tx.Client.CachingAsked.Load()
	if !call.Spec.Is(command.ReadOnly) || call.Spec.Group == command.GroupScripting || t.optIn && !asked || t.optOut && asked {
		return
	}
	if !t.broadcast {
		c.addReader(call)
	}
	for i := range call.Dependencies {
		c.trackRow(&call.Dependencies[i])
	}
}

func (c *session) addReader(call *store.Call) {
	tr := &c.engine.tracker
	var scratch [8]command.Key
	for _, key := range call.Spec.AppendKeys(scratch[:0], call.Args) {
		name := call.Args[key.Index]
		readers := tr.readers[string(name)]
		if readers == nil {
			if tr.readers == nil {
				tr.readers = map[string]map[int64]struct{}{}
			}
			readers = map[int64]struct{}{}
			tr.readers[string(name)] = readers
		}
		tr.items -= len(readers)
		readers[c.tx.Client.ID] = struct{}{}
		tr.items += len(readers)
	}
}

// endCachingRequest lets CLIENT CACHING lapse after one command, or one transaction.
func (c *session) endCachingRequest(call *store.Call) {
	if call.Spec != nil && call.Spec != command.ClientCaching && call.Spec != command.Multi {
		c.tx.Client.CachingAsked.Store(false)
	}
}

// invalidateBy is keyspace.Hooks.Invalidate.
func (e *Engine) invalidateBy(key []byte, by *keyspace.Tx) {
	if by == nil {
		e.invalidate(key, nil)
	} else {
		e.invalidate(key, sessionOf(by))
	}
}

// invalidate tells those who track a key that it has changed; by is whose command did it, if anyone's.
func (e *Engine) invalidate(key []byte, by *session) {
	tr := &e.tracker
	for prefix := range tr.prefixes {
		if !strings.HasPrefix(unsafex.String(key), prefix) {
			continue
		}
		if tr.changed == nil {
			tr.changed = map[string]map[string]*session{}
		}
		keys, sole := tr.changed[prefix], by
		if keys == nil {
			keys = map[string]*session{}
			tr.changed[prefix] = keys
		}
		if earlier, again := keys[string(key)]; again && earlier != by {
			sole = nil
		}
		keys[string(key)] = sole
	}
	e.invalidateReaders(key, by)
}

func (e *Engine) invalidateReaders(key []byte, by *session) {
	readers := e.tracker.readers[string(key)]
	for id := range readers {
		if c := e.sessions[id]; c != nil && c.tracking != nil && !c.tracking.broadcast && (c != by || !c.tracking.noLoop) {
			c.sendInvalidation([]string{unsafex.String(key)})
		}
	}
	e.tracker.items -= len(readers)
	delete(e.tracker.readers, string(key))
}

// invalidateAll tells every tracking client that all it holds may have changed.
func (e *Engine) invalidateAll() {
	if e.tracker.clients > 0 {
		for _, c := range e.sessions {
			if c.tracking != nil {
				c.sendInvalidation(nil)
			}
		}
	}
	e.tracker.readers, e.tracker.items = nil, 0
}

// settleTracking runs before the lock is given up: it sends the broadcasts, and keeps the table within its limit.
func (e *Engine) settleTracking() {
	tr := &e.tracker
	for prefix, keys := range tr.changed {
		for c := range tr.prefixes[prefix] {
			var names []string
			for name, by := range keys {
				if by != c || !c.tracking.noLoop {
					names = append(names, name)
				}
			}
			if len(names) > 0 {
				c.sendInvalidation(names)
			}
		}
	}
	tr.changed = nil
	limit, steps := tr.maxKeys, 0
	if limit == 0 || len(tr.readers) <= limit {
		return
	}
	for name := range tr.readers {
		if e.invalidateReaders(unsafex.Bytes(name), nil); len(tr.readers) <= limit {
			break
		}
		if steps++; steps == 4*keyspace.EntriesPerStep {
			break
		}
	}
}

// sendInvalidation names keys to the client or to whom it redirects; none means all.
func (c *session) sendInvalidation(keys []string) {
	to, w := c, resp.Writer{RESP3: true}
	if id := c.tracking.redirect; id != 0 {
		if to = c.engine.sessions[id]; to == nil {
			if c.tx.Client.BrokenRedirect.Store(true); c.tx.Client.RESP3.Load() {
				w.Push(2)
				w.Text("tracking-redir-broken")
				w.Int64(id)
				c.tx.Client.Push(w.Buf)
			}
			return
		}
	}
	switch w.RESP3 = to.tx.Client.RESP3.Load(); {
	case w.RESP3:
		w.Push(2)
		w.Text("invalidate")
	case c.tracking.redirect != 0 && to.tx.Client.Subscribed.Load():
		w.Push(3)
		w.Text("message")
		w.Text("__redis__:invalidate")
	default:
		return // a RESP2 connection has no way to hear of it
	}
	if keys == nil {
		w.Null()
	} else {
		w.Array(len(keys))
	}
	for _, key := range keys {
		w.Text(key)
	}
	to.tx.Client.Push(w.Buf)
}

type sessionSet map[*session]struct{}

// join adds a session to the named set, making it and the map if need be.
func join(sets *map[string]sessionSet, name string, c *session) {
	if *sets == nil {
		*sets = map[string]sessionSet{}
	}
	if (*sets)[name] == nil {
		(*sets)[name] = sessionSet{}
	}
	(*sets)[name][c] = struct{}{}
}

// leave undoes join, and forgets a set that is then empty.
func leave(sets map[string]sessionSet, name string, c *session) {
	if delete(sets[name], c); len(sets[name]) == 0 {
		delete(sets, name)
	}
}
