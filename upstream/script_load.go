package upstream

import (
	"slices"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/scriptguard"
)

// A scriptLoad loads a script as it is, for the upstream's other clients, and then with its guard.
type scriptLoad struct {
	store  *Store
	args   [][]byte
	script *scriptguard.Script
	guard  *scriptguard.Guard // nil for none
	shared bool
}

func (c *scriptLoad) request(*client.Conn) [][]byte { return c.args }

func (c *scriptLoad) review(cn *client.Conn, reply Reply) Reply {
	store, held := c.store, true
	if reply.IsError() {
		store.scripts.cache.Remove(c.script)
		return reply
	}
	if c.guard != nil {
		guarded, err := c.guard.Prepend(c.script.Source)
		if err != nil {
			return errorReply(err)
		}
		replies, err := cn.Do(words{"SCRIPT", "LOAD", guarded})
		held = err == nil && !replies[0].IsError()
	}
	c.script = store.scripts.cache.Add(c.args[2], true) // another client's NOSCRIPT may have removed it meanwhile
	store.scripts.cache.SetHeld(c.script, scriptguard.Holder{Addr: cn.Node.Addr, Digest: c.script.DigestWith(c.guard)}, held)
	if c.guard != nil && !c.shared {
		store.shareSource(c.script)
		c.shared = true
	}
	return reply
}

// A scriptQuery is SCRIPT EXISTS. A script exists if EVALSHA through this sidecar would run it.
type scriptQuery struct {
	cache   *scriptguard.Cache
	args    [][]byte
	scripts []*scriptguard.Script // nil for those that are unknown here
	guard   *scriptguard.Guard
}

func (s *session) newScriptQuery(args [][]byte, guard *scriptguard.Guard) rewrite {
	q, guarded := &scriptQuery{cache: &s.store.scripts.cache, args: slices.Clone(args), guard: guard}, guard != nil
	for i, digest := range args[2:] {
		sc, _ := s.findScript(digest, guarded)
		if q.scripts = append(q.scripts, sc); guarded && sc != nil {
			q.args[2+i] = []byte(sc.DigestWith(guard))
		} else if guarded {
			q.args[2+i] = nil
		}
	}
	return q
}

func (q *scriptQuery) request(*client.Conn) [][]byte { return q.args }

func (q *scriptQuery) review(cn *client.Conn, reply Reply) Reply {
	answers := reply.Items()
	if len(answers) != len(q.scripts) {
		return reply
	}
	var w resp.Writer
	w.Array(len(answers))
	for i, sc := range q.scripts {
		exists := answers[i].Int() == 1
		if sc != nil {
			exists = q.cache.SetHeld(sc, scriptguard.Holder{Addr: cn.Node.Addr, Digest: sc.DigestWith(q.guard)}, exists)
		}
		w.Flag(exists)
	}
	return w.Buf
}
