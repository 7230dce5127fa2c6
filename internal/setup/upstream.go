package setup

import (
	"context"
	"fmt"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/config"
	"github.com/tiercel-cache/tiercel/upstream"
)

var reachUpstream = remedy{
	fix: []string{
		"check the host, port and login in upstream.url, and use rediss:// if the server requires TLS;",
		"with Sentinels, also the service's name; with them or a Cluster, that the nodes can be reached at the addresses they announce",
	},
	elastiCache: []string{"use the primary or configuration endpoint, allow this host in its security group, and use rediss:// if it encrypts in transit"},
}

// An ability is a command that the upstream must allow, tried in a form that changes nothing.
type ability struct {
	trial    []string
	rule     string // the ACL rule that allows it
	severity severity
	needed   bool
	loss     string
}

func abilities(cfg *config.Config) []ability {
	const probeKey = "tiercel:check"
	copies, near := cfg.MySQL.URL != "", cfg.L1.MaxMemory != 0 && len(cfg.Policies) > 0
	return []ability{
		{[]string{"INFO", "replication"}, "+info", problem, copies, "a failover cannot be noticed, so no row is cached"},
		{[]string{"EVAL", "return 1", "0"}, "+@scripting", problem, copies, "no row can be cached"},
		{[]string{"CLIENT", "TRACKING", "OFF"}, "+client|tracking", warning, near, "L1 stays off"},
		{[]string{"MEMORY", "USAGE", probeKey}, "+memory|usage", warning, true, "big keys cannot be listed"},
	}
}

func (r *Report) checkUpstream(ctx context.Context, cfg *config.Config, store *upstream.Store, user string) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	store.AwaitReady(ctx)
	if err := store.Ready(); err != nil {
		r.add(problem, reachUpstream, "%v", err)
		return
	}
	store.Stats() // learns the version
	status := store.Status()
	r.pass("the upstream answers: %s, with %s", strings.TrimSpace(status.Topology+" "+status.Version), Count(len(status.Nodes), "node", "nodes"))
	for _, a := range abilities(cfg) {
		if !a.needed {
			continue
		}
		if err := store.Try(a.trial...); err != nil {
			r.add(a.severity, remedy{
				fix:         []string{fmt.Sprintf("on each node, run ACL SETUSER %s %s, and see that the command is not renamed", user, a.rule)},
				elastiCache: []string{"add " + a.rule + " to the user's access string"},
			}, "the upstream refuses %s, so %s: %v", a.trial[0], a.loss, err)
		}
	}
}
