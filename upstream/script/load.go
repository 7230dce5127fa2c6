package script

import (
	"slices"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/scriptguard"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// A scriptLoad loads a script as it is, for the upstream's other clients, and then with its guard.
type scriptLoad struct {
	scripts *Scripts
	args    [][]byte
	script  *scriptguard.Script
	guard   *scriptguard.Guard // nil for none
	shared  bool
}

func (c *scriptLoad) Request(*client.Conn) [][]byte { return c.args }

func (c *scriptLoad) Review(cn *client.Conn, reply client.Reply) client.Reply {
	s, held := c.scripts, true
	if reply.IsError() {
		s.cache.Remove(c.script)
		return reply
	}
	if c.guard != nil {
		guarded, err := c.guard.Prepend(c.script.Source)
		if err != nil {
			return resp.EncodeError(err)
		}
		_, err = cn.Call("SCRIPT", "LOAD", guarded)
		held = err == nil
	}
	c.script = s.cache.Add(c.args[2], true) // another client's NOSCRIPT may have removed it meanwhile
	s.cache.SetHeld(c.script, scriptguard.Holder{Addr: cn.Node.Addr, Digest: c.script.DigestWith(c.guard)}, held)
	if c.guard != nil && !c.shared {
		s.shareSource(c.script)
		c.shared = true
	}
	return reply
}

// newScriptQuery rewrites SCRIPT EXISTS. A script exists if EVALSHA through this sidecar would run it.
func (s *Session) newScriptQuery(args [][]byte, guard *scriptguard.Guard) Rewrite {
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
	return &hook{args: request, then: func(cn *client.Conn, reply client.Reply) client.Reply {
		answers := reply.Items()
		if len(answers) != len(scripts) {
			return reply
		}
		var w resp.Writer
		w.Array(len(answers))
		for i, sc := range scripts {
			exists := answers[i].Int() == 1
			if sc != nil {
				exists = s.Scripts.cache.SetHeld(sc, scriptguard.Holder{Addr: cn.Node.Addr, Digest: sc.DigestWith(guard)}, exists)
			}
			w.Flag(exists)
		}
		return w.Buf
	}}
}

// A script can be guarded only from its source. One that this sidecar's clients have not sent is looked for in the upstream.

const (
	errUnseen resp.Error = "NOSCRIPT this sidecar cannot guard a script whose source it has not seen; send it with SCRIPT LOAD or EVAL"

	digestSize = 40
	// SourcePrefix and a digest name the key in which SCRIPT LOAD leaves a source. The digest vouches for
	// it, so all sidecars share these, whatever their fleet.
	SourcePrefix = "tiercel:script:"
	sourceLife   = 30 * 24 * time.Hour
)

// shareSource leaves a source for other sidecars, and for this one after a restart. Should that fail, they answer NOSCRIPT.
func (s *Scripts) shareSource(sc *scriptguard.Script) {
	key := SourcePrefix + sc.Digest
	s.Router.Internal().Ask(0, topology.Slot(unsafex.Bytes(key)), "SET", key, sc.Source, "PX", client.Millis(sourceLife))
}

// findScript returns the script with a digest, or nil, and whether the upstream has it.
func (s *Session) findScript(name []byte, guarded bool) (sc *scriptguard.Script, exists bool) {
	sc = s.Scripts.cache.Find(name)
	if sc != nil || !guarded || len(name) != digestSize {
		return sc, sc != nil
	}
	s.Pipe.Flush()
	digest := strings.ToLower(string(name))
	slot := topology.Slot([]byte(SourcePrefix + digest))
	if s.Pipe.Router.Internal().Ask(0, slot, "SCRIPT", "EXISTS", digest).HasPrefix("*1\r\n:0") {
		return nil, false
	}
	// Only Valkey has SCRIPT SHOW.
	for _, request := range []client.Words{{"GETEX", SourcePrefix + digest, "PX", client.Millis(sourceLife)}, {"SCRIPT", "SHOW", digest}} {
		if source := s.Pipe.Router.Internal().Ask(0, slot, request...).Bytes(); scriptguard.Digest(unsafex.String(source)) == digest {
			return s.Scripts.cache.Add(source, true), true
		}
	}
	return nil, true
}
