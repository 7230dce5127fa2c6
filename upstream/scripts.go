package upstream

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/l2"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/view"
)

const (
	errUnseen resp.Error = "NOSCRIPT this sidecar cannot guard a script whose source it has not seen; send it with SCRIPT LOAD or EVAL"

	scriptMissing = "-NOSCRIPT No matching"
	digestSize    = 40
	// scriptKey is the kind of the sidecars' own key under which SCRIPT LOAD leaves a source for the rest of the fleet.
	scriptKey        = 's'
	sharedScriptLife = 30 * 24 * time.Hour
)

type scriptState struct {
	coverage  func() *l2.Coverage
	rules     atomic.Pointer[scriptRules]
	cache     scriptCache
	libraries sync.Map // a *libraries for each server's address
}

// rewriteOf returns nil for a call that is passed on as it is. The call will run in the given database.
func (s *session) rewriteOf(call *l2.Call, db int) rewrite {
	if call.Spec.Group != command.GroupScripting && call.Indirect == nil {
		return nil
	}
	store, args := s.store, call.Args
	context := scriptContext{store: store, rules: store.rulesInForce(), db: db, needs: call.Needs}
	guarded := context.rules != nil
	if !guarded && s.table.slots == nil {
		return nil
	}
	switch call.Spec {
	case command.Eval, command.EvalRO:
		// The guard is large, so a call that can be made again tries its digest first.
		mayTry := guarded && s.unaccompanied
		s.alone = s.alone || mayTry
		return newScriptCall(call, store.scripts.cache.add(args[1], false), context, mayTry)
	case command.EvalSha, command.EvalShaRO:
		if sc, exists := s.findScript(args[1], guarded); sc != nil {
			return newScriptCall(call, sc, context, true)
		} else if guarded && len(args[1]) == digestSize {
			return &unseenScript{args, exists}
		}
	case command.ScriptLoad:
		return &scriptLoad{store: store, args: args, script: store.scripts.cache.add(args[2], true), guarded: guarded}
	case command.ScriptExists:
		return s.newScriptQuery(args, guarded)
	case command.ScriptFlush:
		return &follower{args, func(_ *link, reply Reply) Reply {
			store.scripts.cache.clear()
			return reply
		}}
	case command.Sort, command.SortRO:
		if guarded {
			return newGuardedSort(call, context)
		}
	default:
		if guarded {
			return rewriteFunctionCommand(call, context)
		}
	}
	return nil
}

// rewriteQueued gives the commands that a transaction relays their rewrites, or says why it cannot run.
func (s *session) rewriteQueued(queued []l2.Call, relayed []bundled, away bool) error {
	db, changed := int(s.dialect.db), false
	for i := range queued {
		call := &queued[i]
		if s.staysHere(call) || away && isAboutSubscribers(call.Spec) {
			continue
		}
		r := s.rewriteOf(call, db)
		relayed[0].rewrite, relayed = r, relayed[1:]
		if unseen, ok := r.(*unseenScript); ok && unseen.exists {
			return execAbort(errUnseen) // the client counts on the script, so nothing may run without it
		} else if _, ok := r.(*functionCall); ok && changed {
			return execAbort(errChangedFunctions)
		}
		if changed = changed || changesFunctions(call.Spec); call.Spec == command.Select {
			if n, ok := resp.ParseInt(call.Args[1]); ok && 0 <= n && n < l2.Databases {
				db = int(n)
			}
		}
	}
	return nil
}

func execAbort(cause error) error {
	return resp.Errorf("EXECABORT Transaction discarded because of: %s", withoutPlainCode(cause))
}

// changesScripts reports whether the calls behind one must wait to be rewritten until it has its reply.
func (s *session) changesScripts(call *l2.Call) bool {
	changes := func(c l2.Call) bool { return c.Spec == command.ScriptFlush || changesFunctions(c.Spec) }
	if call.Spec.Group != command.GroupScripting && call.Queued == nil || !changes(*call) && !slices.ContainsFunc(call.Queued, changes) {
		return false
	}
	return s.table.slots != nil || s.store.rulesInForce() != nil
}

func (cs *copyState) scriptKey(digest string) string { return cs.prefix + string(scriptKey) + digest }

// findScript returns the script with a digest. To guard one that is not known here, it asks whether the
// upstream has it, and whether another sidecar has left its source there.
func (s *session) findScript(name []byte, guarded bool) (sc *script, exists bool) {
	store := s.store
	if sc = store.scripts.cache.find(name); sc != nil || !guarded || len(name) != digestSize {
		return sc, sc != nil
	}
	digest := strings.ToLower(string(name))
	key := store.copies.scriptKey(digest)
	s.flush()
	c := store.errands()
	if c.addRequest(0, Slot(view.Bytes(key)), "SCRIPT", "EXISTS", digest); store.opts.Copies != nil {
		c.addRequest(0, Slot(view.Bytes(key)), "GETEX", key, "PX", millis(sharedScriptLife))
	}
	c.run()
	exists = !c.ops[0].reply.begins("*1\r\n:0")
	if source := c.ops[len(c.ops)-1].reply.Bytes(); exists && len(c.ops) > 1 && digestOf(view.String(source)) == digest {
		sc = store.scripts.cache.add(source, true)
	}
	return sc, exists
}

// An unseenScript is EVALSHA of a source that is not known here. It names no script instead, and the client sends the source.
type unseenScript struct {
	args   [][]byte
	exists bool // in the upstream
}

func (c *unseenScript) request(*link) [][]byte {
	return slices.Concat(c.args[:1], [][]byte{bytes.Repeat([]byte("0"), digestSize)}, c.args[2:])
}

func (*unseenScript) review(_ *link, reply Reply) Reply { return reply }

// A scriptCall is EVAL or EVALSHA. It sends the source to a server that is not known to have it.
type scriptCall struct {
	scriptContext
	spec   *command.Spec
	script *script
	rest   [][]byte // from the number of keys on
	sound  bool
	// arrivals is the script's when the call began.
	arrivals int64
	// byDigest lets it name the script to a server that should have it.
	byDigest bool
	// missed says that it did so for an EVAL, in vain.
	missed bool
}

func newScriptCall(call *l2.Call, sc *script, context scriptContext, byDigest bool) rewrite {
	if context.rules != nil && sc.guardedDigest() == "" {
		context.store.scripts.cache.remove(sc)
		_, err := guardScript(sc.source)
		return refusal{err}
	}
	c := &scriptCall{scriptContext: context, spec: call.Spec, script: sc, rest: call.Args[2:], arrivals: sc.arrivals.Load(), byDigest: byDigest}
	c.keys, c.sound = declaredKeys(c.rest)
	return c
}

// declaredKeys takes the number of keys and what follows it. A call that is not sound gets no further arguments, which could make it so.
func declaredKeys(rest [][]byte) (keys [][]byte, sound bool) {
	n, ok := resp.ParseInt(rest[0])
	if !ok || n < 0 || n >= int64(len(rest)) {
		return nil, false
	}
	return rest[1:][:n], true
}

func (c *scriptCall) holderOn(l *link) holder { return holder{l.node.addr, c.rules != nil} }

func (c *scriptCall) request(l *link) [][]byte {
	guarded := c.rules != nil
	name, text := "EVAL", c.script.source
	c.byDigest = c.byDigest && c.store.scripts.cache.isHeld(c.script, c.holderOn(l))
	switch {
	case c.byDigest && guarded:
		name, text = "EVALSHA", c.script.guardedDigest()
	case c.byDigest:
		name, text = "EVALSHA", c.script.digest
	case guarded:
		text, _ = guardScript(text) // newScriptCall has tried it
	}
	if c.spec.Is(command.ReadOnly) {
		name += "_RO"
	}
	args := append(append(make([][]byte, 0, len(c.rest)+6), view.Bytes(name), view.Bytes(text)), c.rest...)
	if guarded && c.sound {
		return c.appendArgs(args, l)
	}
	return args
}

func (c *scriptCall) review(l *link, reply Reply) Reply {
	cache, brought := &c.store.scripts.cache, c.spec == command.Eval || c.spec == command.EvalRO
	c.missed = brought && c.byDigest && (reply.begins(scriptMissing) || reply.begins("-NOPERM") && bytes.Contains(reply, []byte("'evalsha")))
	switch {
	case c.missed:
		c.byDigest = false
	case !reply.isError() && brought && !c.byDigest:
		cache.setHeld(cache.add(view.Bytes(c.script.source), false), c.holderOn(l), true)
	case !reply.isError():
		cache.setHeld(c.script, c.holderOn(l), true)
	case reply.begins(scriptMissing):
		cache.removeMissing(c.script, c.arrivals)
	case reply.begins("-ERR Error compiling"):
		cache.remove(c.script)
	case c.rules != nil:
		return replaceInError(reply, c.script.guardedDigest(), c.script.digest)
	}
	return reply
}

func (c *scriptCall) wantsRetry() bool { return c.missed }

func replaceInError(reply Reply, old, replacement string) Reply {
	if reply[0] != '-' {
		return reply
	}
	return bytes.ReplaceAll(reply, []byte(old), []byte(replacement))
}

// A scriptLoad loads a script as it is, for the upstream's other clients, and then with its guard.
type scriptLoad struct {
	store           *Store
	args            [][]byte
	script          *script
	guarded, shared bool
}

func (c *scriptLoad) request(*link) [][]byte { return c.args }

func (c *scriptLoad) review(l *link, reply Reply) Reply {
	store, held := c.store, true
	if reply.isError() {
		store.scripts.cache.remove(c.script)
		return reply
	}
	if c.guarded {
		guarded, err := guardScript(c.script.source)
		if err != nil {
			return errorReply(err)
		}
		replies, err := l.ask(words{"SCRIPT", "LOAD", guarded})
		held = err == nil && !replies[0].isError()
	}
	c.script = store.scripts.cache.add(c.args[2], true) // another client's NOSCRIPT may have removed it meanwhile
	store.scripts.cache.setHeld(c.script, holder{l.node.addr, c.guarded}, held)
	if c.guarded && store.opts.Copies != nil && !c.shared {
		// Should this fail, the other sidecars answer NOSCRIPT.
		key := store.copies.scriptKey(c.script.digest)
		store.askOne(0, Slot(view.Bytes(key)), words{"SET", key, c.script.source, "PX", millis(sharedScriptLife)})
		c.shared = true
	}
	return reply
}

// A scriptQuery is SCRIPT EXISTS. A script exists if EVALSHA through this sidecar would run it.
type scriptQuery struct {
	cache   *scriptCache
	args    [][]byte
	scripts []*script // nil for those that are unknown here
	guarded bool
}

func (s *session) newScriptQuery(args [][]byte, guarded bool) rewrite {
	q := &scriptQuery{cache: &s.store.scripts.cache, args: slices.Clone(args), guarded: guarded}
	for i, digest := range args[2:] {
		sc, _ := s.findScript(digest, guarded)
		if q.scripts = append(q.scripts, sc); guarded && sc != nil {
			q.args[2+i] = []byte(sc.guardedDigest())
		} else if guarded {
			q.args[2+i] = nil
		}
	}
	return q
}

func (q *scriptQuery) request(*link) [][]byte { return q.args }

func (q *scriptQuery) review(l *link, reply Reply) Reply {
	answers := reply.Items()
	if len(answers) != len(q.scripts) {
		return reply
	}
	var w resp.Writer
	w.Array(len(answers))
	for i, sc := range q.scripts {
		exists := answers[i].Int() == 1
		if sc != nil {
			exists = q.cache.setHeld(sc, holder{l.node.addr, q.guarded}, exists)
		}
		w.Flag(exists)
	}
	return w.Buf
}

// A guardedSort runs a SORT whose patterns may lead to a policy's keys as a script, whose guard judges each key that they make.
type guardedSort struct {
	scriptContext
	args [][]byte
}

var sortScript = []byte(scriptGuard + "return redis.pcall(unpack(ARGV))")

func newGuardedSort(call *l2.Call, context scriptContext) rewrite {
	for _, key := range call.Spec.AppendKeys(nil, call.Args) {
		context.keys = append(context.keys, call.Args[key.Index])
	}
	return &guardedSort{context, call.Args}
}

func (c *guardedSort) request(l *link) [][]byte {
	return c.appendArgs(slices.Concat([][]byte{[]byte("EVAL"), sortScript, {'0' + byte(len(c.keys))}}, c.keys, c.args), l)
}

func (*guardedSort) review(_ *link, reply Reply) Reply { return reply }
