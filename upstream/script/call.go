package script

import (
	"bytes"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/scriptguard"
)

const scriptMissing = "-NOSCRIPT No matching"

// A scriptCall is EVAL or EVALSHA. It sends the source to a server that is not known to have it.
type scriptCall struct {
	scriptContext
	spec       *command.Spec
	script     *scriptguard.Script
	digest     string   // with the guard, if there is one
	rest       [][]byte // from the number of keys on
	wellFormed bool
	// arrivals is the script's when the call began.
	arrivals int64
	// byDigest lets it name the script to a server that should have it.
	byDigest bool
	// missed says that it did so for an EVAL, in vain.
	missed bool
	// sentScripts is what the calls before it in its batch have sent the source of. It is nil unless it may count on that.
	sentScripts *[]sentScript
}

type sentScript struct {
	digest string
	conn   *client.Conn
}

func newScriptCall(call *store.Call, sc *scriptguard.Script, context scriptContext, byDigest bool) Rewrite {
	digest := sc.DigestWith(context.guard())
	if digest == "" {
		context.scripts.cache.Remove(sc)
		_, err := context.guard().Prepend(sc.Source)
		return &hook{args: [][]byte{[]byte("PING")}, refusal: err}
	}
	c := &scriptCall{scriptContext: context, spec: call.Spec, script: sc, digest: digest, rest: call.Args[2:], arrivals: sc.Arrivals.Load(), byDigest: byDigest}
	c.keys, c.wellFormed = declaredKeys(c.rest)
	return c
}

// newEval spares the upstream the large guard where it can. A call with nothing behind it can be made again,
// so it tries its digest. In a pipeline, the first call of a script brings the source for those that follow.
func (s *Session) newEval(call *store.Call, context scriptContext, alone bool) Rewrite {
	r := newScriptCall(call, s.Scripts.cache.Add(call.Args[1], false), context, alone && context.rules != nil)
	if c, ok := r.(*scriptCall); ok && context.rules != nil {
		c.sentScripts = &s.sentScripts
	}
	return r
}

// MayRepeat reports whether a new rewrite, which may be nil, is an EVAL that tries its digest first. Nothing may be sent behind it.
func MayRepeat(r Rewrite) bool {
	c, ok := r.(*scriptCall)
	return ok && c.byDigest && c.bringsSource()
}

func (c *scriptCall) bringsSource() bool { return c.spec == command.Eval || c.spec == command.EvalRO }

// declaredKeys parses numkeys and the keys. A malformed call gets none of the guard's arguments, which could make it valid.
func declaredKeys(rest [][]byte) (keys [][]byte, sound bool) {
	n, ok := resp.ParseInt(rest[0])
	if !ok || n < 0 || n >= int64(len(rest)) {
		return nil, false
	}
	return rest[1:][:n], true
}

func (c *scriptCall) holderOn(cn *client.Conn) scriptguard.Holder {
	return scriptguard.Holder{Addr: cn.Node.Addr, Digest: c.digest}
}

func (c *scriptCall) Request(cn *client.Conn) [][]byte {
	guard, name, text := c.guard(), "EVAL", c.script.Source
	c.byDigest = (c.byDigest || c.isRepeatOn(cn)) && c.scripts.cache.IsHeld(c.script, c.holderOn(cn))
	if c.byDigest {
		name, text = "EVALSHA", c.digest
	} else if guard != nil {
		text, _ = guard.Prepend(text) // newScriptCall has tried it
	}
	if c.spec.Is(command.ReadOnly) {
		name += "_RO"
	}
	args := append(append(make([][]byte, 0, len(c.rest)+6), unsafex.Bytes(name), unsafex.Bytes(text)), c.rest...)
	if guard != nil && c.wellFormed {
		return c.appendArgs(args, cn, guard != scriptguard.Bare)
	}
	return args
}

// isRepeatOn reports whether the source has just gone over a connection. If not, it notes that it does now.
func (c *scriptCall) isRepeatOn(cn *client.Conn) bool {
	const mostNoted = 64
	if c.sentScripts == nil || c.missed {
		return false
	}
	this := sentScript{c.digest, cn}
	if slices.Contains(*c.sentScripts, this) {
		return true
	} else if len(*c.sentScripts) < mostNoted {
		*c.sentScripts = append(*c.sentScripts, this)
	}
	return false
}

func (c *scriptCall) Review(cn *client.Conn, reply client.Reply) client.Reply {
	known, brought := &c.scripts.cache, c.bringsSource()
	c.missed = brought && c.byDigest && (reply.HasPrefix(scriptMissing) || reply.HasPrefix("-NOPERM") && bytes.Contains(reply, []byte("'evalsha")))
	switch {
	case c.missed:
		c.byDigest = false
	case !reply.IsError() && brought && !c.byDigest:
		known.SetHeld(known.Add(unsafex.Bytes(c.script.Source), false), c.holderOn(cn), true)
	case !reply.IsError():
		known.SetHeld(c.script, c.holderOn(cn), true)
	case reply.HasPrefix(scriptMissing):
		known.RemoveMissing(c.script, c.arrivals)
	case reply.HasPrefix("-ERR Error compiling"):
		known.Remove(c.script)
	case c.rules != nil:
		return replaceInError(reply, c.digest, c.script.Digest)
	}
	return reply
}

func (c *scriptCall) WantsRetry() bool { return c.missed }

func replaceInError(reply client.Reply, old, replacement string) client.Reply {
	if reply[0] != '-' || len(reply) > client.Unreserved {
		return reply
	}
	return bytes.ReplaceAll(reply, []byte(old), []byte(replacement))
}
