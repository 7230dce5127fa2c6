package upstream

import (
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/commandinfo"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
)

// A soloHandler runs a command that reads or changes the client's state, while the client has
// nothing else in flight. It may wait for the upstream, though not for ever.
type soloHandler func(s *session, call *store.Call, out *resp.Writer) error

var soloHandlers = func() (table [command.MaxID]soloHandler) {
	set := func(handler soloHandler, specs ...*command.Spec) {
		for _, spec := range specs {
			table[spec.ID] = handler
		}
	}
	set((*session).selectDB, command.Select)
	set((*session).watch, command.Watch)
	set((*session).unwatch, command.Unwatch, command.Discard)
	set((*session).unblock, command.ClientUnblock)
	set(func(s *session, call *store.Call, out *resp.Writer) error { return s.subscriptions.Run(call, out) },
		command.Subscribe, command.PSubscribe, command.SSubscribe, command.Unsubscribe, command.PUnsubscribe, command.SUnsubscribe)
	set(func(s *session, call *store.Call, out *resp.Writer) error { return s.tracking.Run(call, out) },
		command.ClientTracking, command.ClientCaching, command.ClientGetRedir, command.ClientTrackingInfo)
	set(func(*session, *store.Call, *resp.Writer) error { return errScriptDebug }, command.ScriptDebug)
	return table
}()

const errScriptDebug resp.Error = "ERR SCRIPT DEBUG needs a direct connection to the upstream"

// Serves leaves the proxy what is about the sidecar itself: its connections, users, cache and process.
// Clients see one plain server, so the proxy also refuses the commands of a Cluster.
func (s *Store) Serves(spec *command.Spec) bool {
	switch {
	case soloHandlers[spec.ID] != nil:
		return true
	case spec.Group == command.GroupConnection, spec.Group == command.GroupCache, spec.Group == command.GroupCluster, spec == command.ACL, spec.Parent == command.ACL:
		return false
	case spec.Parent == nil && commandinfo.IsNeverRelayed(spec.Name):
		return false
	case spec == command.Latency, spec.Parent == command.Latency, spec == command.Slowlog, spec.Parent == command.Slowlog: // the sidecar's has the time that a client really waited
		return false
	}
	return spec != command.Info && spec != command.Monitor && spec != command.Shutdown && spec != command.Multi
}

// isOwnSetting reports whether a CONFIG GET or SET names only settings of the sidecar's slowlog and latency monitor.
func isOwnSetting(call *store.Call) bool {
	step := 1
	if call.Spec == command.ConfigSet {
		step = 2
	}
	for i := 2; i < len(call.Args); i += step {
		if name := strings.ToLower(string(call.Args[i])); !strings.HasPrefix(name, "slowlog-") && !strings.HasPrefix(name, "latency-") {
			return false
		}
	}
	return true
}

// configure applies a CONFIG command to the sidecar itself.
func (s *session) configure(call *store.Call) client.Reply {
	w := resp.Writer{RESP3: s.pipe.Mode.RESP3}
	if err := s.client.Host.Configure(call, &w); err != nil {
		return resp.EncodeError(err)
	}
	return w.Buf
}

// appendSettings passes on a reply to CONFIG GET without the upstream's secrets, which the sidecar's clients need not know.
func appendSettings(reply client.Reply, out *resp.Writer) {
	_, size, _ := resp.NextToken(reply)
	out.Raw(reply[:size])
	items := reply.Items()
	for i, item := range items {
		if i%2 == 1 && len(item.Bytes()) > 0 && slices.Contains(setting.Secret, strings.ToLower(items[i-1].Text())) {
			out.Text("(redacted)")
		} else {
			out.Raw(item)
		}
	}
}

// mayWait reports whether a call can wait for another client.
func mayWait(call *store.Call) bool {
	if call.Spec == command.XRead || call.Spec == command.XReadGroup {
		return slices.ContainsFunc(call.Args, func(arg []byte) bool { return resp.Is(arg, "block") })
	}
	return call.Spec.Is(command.Blocking)
}

// interrupts reports whether a command is meant for a server that is busy with a script, behind which a shared connection is stuck.
func interrupts(spec *command.Spec) bool {
	return spec == command.ScriptKill || spec == command.FunctionKill || spec == command.FunctionStats
}

func runsAny(call *store.Call, wanted func(*command.Spec) bool) bool {
	for i := range call.Queued {
		if wanted(call.Queued[i].Spec) {
			return true
		}
	}
	return wanted(call.Spec)
}

// leavesState is false for a plain read or write of keys, so that a client that sends only those outlives a failover.
func leavesState(spec *command.Spec) bool {
	return pipeline.IsForeign(spec) && (spec.Is(command.Barrier) || len(spec.Keys) == 0)
}
