package upstream

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/policy/coverage"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/scriptguard"
)

type scriptState struct {
	coverage  func() *coverage.Set
	rules     atomic.Pointer[scriptRules]
	cache     scriptguard.Cache
	libraries sync.Map // a *libraries for each server's address
}

// rewriteOf returns nil for a call that is passed on as it is. The call will run in the given database.
func (s *session) rewriteOf(call *store.Call, db int) rewrite {
	if call.Spec.Group != command.GroupScripting && call.Indirect == nil {
		return nil
	}
	store, args := s.store, call.Args
	context := scriptContext{store: store, rules: store.rulesInForce(), db: db, deps: call.Dependencies}
	guarded := context.rules != nil
	if !guarded && s.topology.Slots == nil {
		return nil
	}
	switch call.Spec {
	case command.Eval, command.EvalRO:
		return s.newEval(call, context)
	case command.EvalSha, command.EvalShaRO:
		if sc, exists := s.findScript(args[1], guarded); sc != nil {
			return newScriptCall(call, sc, context, true)
		} else if guarded && len(args[1]) == digestSize {
			return &unseenScript{args, exists}
		}
	case command.ScriptLoad:
		return &scriptLoad{store: store, args: args, script: store.scripts.cache.Add(args[2], true), guard: context.guard()}
	case command.ScriptExists:
		return s.newScriptQuery(args, context.guard())
	case command.ScriptFlush:
		return &replyHook{args, func(_ *client.Conn, reply Reply) Reply {
			store.scripts.cache.Clear()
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
func (s *session) rewriteQueued(queued []store.Call, relayed []multiCommand, away bool) error {
	db, changed := int(s.mode.DB), false
	for i := range queued {
		call := &queued[i]
		if s.runsInSidecar(call) || away && isAboutSubscribers(call.Spec) {
			continue
		}
		r := s.rewriteOf(call, db)
		relayed[0].rewrite, relayed = r, relayed[1:]
		if c, ok := r.(*scriptCall); ok {
			c.sentScripts = nil // a transaction cannot be tried again
		}
		if unseen, ok := r.(*unseenScript); ok && unseen.exists {
			return execAbort(errUnseen) // the client counts on the script, so nothing may run without it
		} else if _, ok := r.(*functionCall); ok && changed {
			return execAbort(errChangedFunctions)
		}
		if changed = changed || changesFunctions(call.Spec); call.Spec == command.Select {
			if n, ok := store.ParseDatabase(call.Args[1]); ok {
				db = n
			}
		}
	}
	return nil
}

// changesScripts reports whether the calls behind one must wait to be rewritten until it has its reply.
func (s *session) changesScripts(call *store.Call) bool {
	changes := func(c store.Call) bool { return c.Spec == command.ScriptFlush || changesFunctions(c.Spec) }
	if call.Spec.Group != command.GroupScripting && call.Queued == nil || !changes(*call) && !slices.ContainsFunc(call.Queued, changes) {
		return false
	}
	return s.topology.Slots != nil || s.store.rulesInForce() != nil
}
