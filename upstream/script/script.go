// Package script relays scripts and functions. Their commands never reach the sidecar, so each is sent behind a
// guard in Lua while a policy follows a table or a command is disabled. On a Cluster it also brings a
// script to the nodes that lack it. Package scriptguard builds the Lua.
package script

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/policy/coverage"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
	"github.com/tiercel-cache/tiercel/upstream/rowcache"
	"github.com/tiercel-cache/tiercel/upstream/scriptguard"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// Scripts is the state that all clients share. It is safe for concurrent use.
type Scripts struct {
	Router *pipeline.Router
	Rows   *rowcache.Cache
	MaxLag time.Duration
	// Disabled are the commands that scripts must not call.
	Disabled []*command.Spec
	// Coverage, if set before the first client, is the source of the policies that are enforced in scripts.
	Coverage func() *coverage.Set

	rules     atomic.Pointer[scriptRules]
	cache     scriptguard.Cache
	libraries sync.Map // a *libraries for each server's address
}

// A Session rewrites one client's calls.
type Session struct {
	Scripts *Scripts
	Pipe    *pipeline.Pipeline
	// sentScripts is the scripts whose sources have been sent in this batch.
	sentScripts []sentScript
}

// StartBatch forgets which sources have been sent.
func (s *Session) StartBatch() { s.sentScripts = nil }

// Rewrite returns nil for a call that is passed on as it is. The call will run in the given database.
// If it is alone in its batch, see MayRepeat.
func (s *Session) Rewrite(call *store.Call, db int32, alone bool) Rewrite {
	if call.Spec.Group != command.GroupScripting && call.Indirect == nil {
		return nil
	}
	scripts, args := s.Scripts, call.Args
	context := scriptContext{scripts: scripts, rules: scripts.rulesInForce(), db: int(db), deps: call.Dependencies}
	guarded := context.rules != nil
	if !guarded && !s.Pipe.Map.IsCluster() {
		return nil
	}
	switch call.Spec {
	case command.Eval, command.EvalRO:
		return s.newEval(call, context, alone)
	case command.EvalSha, command.EvalShaRO:
		if sc, exists := s.findScript(args[1], guarded); sc != nil {
			return newScriptCall(call, sc, context, true)
		} else if guarded && len(args[1]) == digestSize {
			// It names no script instead, so that the client sends the source.
			return &hook{args: slices.Concat(args[:1], [][]byte{bytes.Repeat([]byte("0"), digestSize)}, args[2:]), unseen: exists}
		}
	case command.ScriptLoad:
		return &scriptLoad{scripts: scripts, args: args, script: scripts.cache.Add(args[2], true), guard: context.guard()}
	case command.ScriptExists:
		return s.newScriptQuery(args, context.guard())
	case command.ScriptFlush:
		return &hook{args: args, then: func(_ *client.Conn, reply client.Reply) client.Reply {
			scripts.cache.Clear()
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

// A Transaction rewrites the commands that one relays, in order.
type Transaction struct {
	session          *Session
	db               int32
	changedFunctions bool
}

// Transaction begins one in the client's database.
func (s *Session) Transaction() Transaction { return Transaction{session: s, db: s.Pipe.Mode.DB} }

// Rewrite returns the next command's, or why the transaction cannot run.
func (t *Transaction) Rewrite(call *store.Call) (Rewrite, error) {
	r := t.session.Rewrite(call, t.db, false)
	if c, ok := r.(*scriptCall); ok {
		c.sentScripts = nil // a transaction cannot be tried again
	} else if h, ok := r.(*hook); ok && h.unseen {
		return nil, resp.ExecAbort(errUnseen) // the client counts on the script, so nothing may run without it
	} else if _, ok := r.(*functionCall); ok && t.changedFunctions {
		return nil, resp.ExecAbort(errChangedFunctions)
	}
	t.changedFunctions = t.changedFunctions || changesFunctions(call.Spec)
	if call.Spec == command.Select {
		if n, ok := store.ParseDatabase(call.Args[1]); ok {
			t.db = int32(n)
		}
	}
	return r, nil
}

// IsBarrier reports whether the calls behind one must wait for its reply: to be rewritten, or since it may have to be made again.
func (s *Session) IsBarrier(call *store.Call) bool {
	if call.Spec.Group != command.GroupScripting && call.Queued == nil {
		return false
	} else if callsLibrary(call) {
		sh := s.Pipe.Map.Serving(topology.CommandSlot(call.Spec, call.Args))
		return sh == nil || !sh.Primary.HasLibrary.Load()
	}
	changes := func(c store.Call) bool { return c.Spec == command.ScriptFlush || changesFunctions(c.Spec) }
	return (changes(*call) || slices.ContainsFunc(call.Queued, changes)) && (s.Pipe.Map.IsCluster() || s.Scripts.rulesInForce() != nil)
}
