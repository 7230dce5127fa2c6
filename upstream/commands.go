package upstream

import (
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A soloHandler runs a command that reads or changes the client's state, while the client has
// nothing else in flight. It may wait for the upstream, though not for ever.
type soloHandler func(s *session, call *store.Call, out *resp.Writer) error

// commandTraits is how a command differs from those that are simply passed on.
type commandTraits struct {
	solo soloHandler
	// cacheable marks a read of its first argument whose reply depends on nothing else.
	cacheable bool
}

var traits [command.MaxID]commandTraits

func init() {
	for spec, handler := range map[*command.Spec]soloHandler{
		command.Select: (*session).selectDB, command.Watch: (*session).watch,
		command.Unwatch: (*session).unwatch, command.Discard: (*session).unwatch,
		command.Subscribe: (*session).subscribe, command.PSubscribe: (*session).subscribe, command.SSubscribe: (*session).subscribe,
		command.Unsubscribe: (*session).unsubscribe, command.PUnsubscribe: (*session).unsubscribe, command.SUnsubscribe: (*session).unsubscribe,
		command.ClientTracking: (*session).setTracking, command.ClientCaching: (*session).askCaching,
		command.ClientGetRedir: (*session).getRedirect, command.ClientTrackingInfo: (*session).trackingInfo,
		command.ClientUnblock: (*session).unblock,
		command.Cluster:       refuse(errNoCluster), command.ReadOnlyMode: refuse(errNoCluster), command.ReadWriteMode: refuse(errNoCluster),
		command.ScriptDebug: refuse("ERR SCRIPT DEBUG needs a direct connection to the upstream"),
	} {
		traits[spec.ID].solo = handler
	}
	small := []*command.Spec{
		command.Get, command.StrLen, command.GetRange, command.GetBit, command.BitCount, command.Exists, command.Type,
		command.HGet, command.HMGet, command.HLen, command.HExists, command.HStrLen, command.LLen, command.LIndex,
		command.SCard, command.SIsMember, command.SMIsMember,
		command.ZScore, command.ZMScore, command.ZCard, command.ZRank, command.ZRevRank, command.ZCount,
	}
	for _, spec := range command.All() {
		traits[spec.ID].cacheable = spec.Is(command.Cacheable) || slices.Contains(small, spec)
	}
}

const errNoCluster resp.Error = "ERR This instance has cluster support disabled"

func refuse(err resp.Error) soloHandler {
	return func(*session, *store.Call, *resp.Writer) error { return err }
}

func isCacheable(call *store.Call) bool {
	return traits[call.Spec.ID].cacheable && (call.Spec != command.Exists || len(call.Args) == 2)
}

// Serves leaves the proxy what is about the sidecar itself: its connections, users, cache and process.
func (s *Store) Serves(spec *command.Spec) bool {
	switch {
	case traits[spec.ID].solo != nil:
		return true
	case spec.Group == command.GroupConnection, spec.Group == command.GroupCache, spec == command.ACL, spec.Parent == command.ACL:
		return false
	case spec.Parent == nil && slices.Contains(neverRelayed, spec.Name):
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
func (s *session) configure(call *store.Call) Reply {
	w := resp.Writer{RESP3: s.mode.RESP3}
	if err := s.client.Host.Configure(call, &w); err != nil {
		return errorReply(err)
	}
	return w.Buf
}

// appendSettings passes on a reply to CONFIG GET without the upstream's secrets, which the sidecar's clients need not know.
func appendSettings(reply Reply, out *resp.Writer) {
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

// neverRelayed would turn a connection into something else.
var neverRelayed = []string{"sync", "psync", "replconf", "asking", "client", "acl", "post", "host:"}
