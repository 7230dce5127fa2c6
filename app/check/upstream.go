package check

import (
	"context"
	"strings"

	"github.com/tiercel-cache/tiercel/app"
	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/upstream"
)

var reachUpstream = remedy{
	fix: []string{
		"check the host, port and login in upstream.url, and use rediss:// if the server requires TLS;",
		"with Sentinels, also the service's name; with them or a Cluster, that the nodes can be reached at the addresses they announce",
	},
	elastiCache: []string{"use the primary or configuration endpoint, allow this host in its security group, and use rediss:// if it encrypts in transit"},
}

func (r *Report) checkUpstream(ctx context.Context, cfg *config.Config, policies []*policy.Policy, store *upstream.Store, user string) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	store.Topology.AwaitReady(ctx)
	if err := store.Topology.Ready(); err != nil {
		r.add(problem, reachUpstream, "%v", err)
		return
	}
	store.Stats() // learns the version
	status := store.Status()
	r.pass("the upstream answers: %s, with %s", strings.TrimSpace(status.Topology+" "+status.Version), Count(len(status.Nodes), "node", "nodes"))
	if err := app.CheckDisabled(cfg, store, func(name string, cause error) {
		r.add(warning, remedy{}, "the spelling of %q in disable_commands cannot be checked: %v", name, cause)
	}); err != nil {
		r.add(problem, remedy{}, "%v", err)
	}
	r.checkDatabases(store, policies)
	before := r.Problems()
	r.checkRights(store, append(abilities(cfg, policies, status.Topology == "cluster"), guardAbilities(store, policies)...), user)
	if cfg.MySQL.URL != "" && r.Problems() == before {
		r.checkFleet(store)
	}
}
