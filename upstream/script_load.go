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

// newScriptQuery rewrites SCRIPT EXISTS. A script exists if EVALSHA through this sidecar would run it.
func (s *session) newScriptQuery(args [][]byte, guard *scriptguard.Guard) rewrite {
	request, guarded := slices.Clone(args), guard != nil
	scripts := make([]*scriptguard.Script, len(args)-2) // nil for those that are unknown here
	for i, digest := range args[2:] {
		scripts[i], _ = s.findScript(digest, guarded)
		if guarded && scripts[i] != nil {
			request[2+i] = []byte(scripts[i].DigestWith(guard))
		} else if guarded {
			request[2+i] = nil
		}
	}
	return &replyHook{request, func(cn *client.Conn, reply Reply) Reply {
		answers := reply.Items()
		if len(answers) != len(scripts) {
			return reply
		}
		var w resp.Writer
		w.Array(len(answers))
		for i, sc := range scripts {
			exists := answers[i].Int() == 1
			if sc != nil {
				exists = s.store.scripts.cache.SetHeld(sc, scriptguard.Holder{Addr: cn.Node.Addr, Digest: sc.DigestWith(guard)}, exists)
			}
			w.Flag(exists)
		}
		return w.Buf
	}}
}
