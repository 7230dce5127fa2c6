package check

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/upstream"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/rowcache"
)

// An ability is some commands that the upstream must allow, and what is lost if it does not.
type ability struct {
	needed   bool
	severity severity
	loss     string
	trials   [][]string
	// queued is for trials that would change something if they ran.
	queued bool
	// recent is for commands that an older server lacks, and does not need.
	recent bool
	// access is the ACL rule for their key or channel, unless that is Tiercel's own.
	access string
}

const noCaching = "no row can be cached"

// scriptTrial reads the clock and then writes, as the fleet's scripts do. It leaves nothing behind.
const scriptTrial = `redis.call('TIME') redis.call('SET', KEYS[1], '', 'PX', 1) return redis.call('DEL', KEYS[1])`

// guardAbilities are those that the guard of scripts needs. They are only warned of, since the application may run none.
func guardAbilities(store *upstream.Store, policies []*policy.Policy) []ability {
	const key, noScripts = rowcache.ProbeKey, "scripts cannot be guarded, and are refused"
	followed := slices.ContainsFunc(policies, func(p *policy.Policy) bool { return p.Follows() })
	guarded, digest := followed || store.Scripts.GuardsCommands(), strings.Repeat("0", 40)
	return []ability{
		{needed: guarded, severity: warning, loss: noScripts, queued: true,
			trials: [][]string{{"EVAL", "return 1", "0"}, {"EVALSHA", digest, "0"}, {"SCRIPT", "LOAD", "return 1"}, {"SCRIPT", "EXISTS", digest}}},
		{needed: guarded, severity: warning, loss: "a sidecar that restarts does not know the scripts that SCRIPT LOAD has brought", queued: true,
			trials: [][]string{{"SET", key, ""}, {"GETEX", key}}},
		{needed: guarded, severity: warning, loss: "functions cannot be guarded, and are refused", queued: true, recent: true,
			trials: [][]string{{"FUNCTION", "LIST"}, {"FUNCTION", "LOAD", ""}, {"FUNCTION", "DELETE", key}}},
		{needed: followed, severity: warning, loss: "a script cannot use a policy's keys", recent: true,
			trials: [][]string{{"COMMAND", "GETKEYSANDFLAGS", "GET", key}}},
	}
}

func abilities(cfg *config.Config, policies []*policy.Policy, cluster bool) []ability {
	const key = rowcache.ProbeKey
	copies, near := cfg.MySQL.URL != "", cfg.L1.MaxMemory != 0 && len(policies) > 0
	all := []ability{
		{needed: cluster, severity: problem, loss: "slots that move cannot be followed", trials: [][]string{{"CLUSTER", "INFO"}, {"ASKING"}}},
		{needed: cluster && cfg.Upstream.ReadFrom == "replica", severity: problem, loss: "no replica can be read", trials: [][]string{{"READONLY"}}},
		{needed: copies, severity: problem, loss: "a failover cannot be noticed, and " + noCaching, trials: [][]string{{"INFO", "replication"}}},
		{needed: !copies, severity: warning, loss: "INFO shows neither keys nor replicas", trials: [][]string{{"INFO", "replication"}}},
		{needed: copies, severity: problem, loss: noCaching, trials: [][]string{{"MULTI"}, {"EXEC"}}},
		{needed: copies, severity: problem, loss: noCaching, trials: rowcache.Requests, queued: true},
		{needed: near, severity: warning, loss: "L1 stays off", trials: [][]string{{"CLIENT", "TRACKING", "OFF"}}},
		{needed: near, severity: warning, loss: "L1 holds no hashes", trials: [][]string{{"EVAL_RO", "return 1", "0"}, {"HPTTL", key, "FIELDS", "1", "f"}, {"HKEYS", key}, {"HLEN", key}}, recent: true},
		{needed: true, severity: warning, loss: "commands that Tiercel does not know may be refused", trials: [][]string{{"COMMAND", "INFO", "get"}, {"COMMAND", "GETKEYS", "GET", key}}},
		{needed: true, severity: warning, loss: "a stop can lose what a blocking command pops", trials: [][]string{{"CLIENT", "UNBLOCK", "0"}}},
		{needed: true, severity: warning, loss: "CLIENT LIST lacks the other sidecars' clients", trials: [][]string{{"CLIENT", "LIST", "TYPE", "master"}}},
		{needed: !copies, severity: warning, loss: "WAIT fails", trials: [][]string{{"SET", key, "", "XX"}}},
		{needed: true, severity: warning, loss: "scripts, transactions and mixed pipelines each borrow a connection, which is slower", trials: [][]string{{"CONFIG", "GET", "maxmemory-clients"}}},
		{needed: true, severity: warning, loss: "big keys cannot be listed", trials: [][]string{{"MEMORY", "USAGE", key}}},
	}
	for _, p := range policies {
		followed, loss := p.Follows(), fmt.Sprintf("the policy %q cannot work", p.Name())
		sample := string(p.Pattern.AppendKey(nil, slices.Repeat([][]byte{[]byte("1")}, len(p.Pattern.Names()))))
		keys := "~" + p.Pattern.Glob()
		all = append(all,
			ability{needed: followed, severity: problem, loss: loss, trials: [][]string{{"EVAL", "return 1", "1", sample}}, queued: true, access: keys},
			ability{needed: !followed && near, severity: warning, loss: fmt.Sprintf("L1 holds no key of the policy %q", p.Name()), trials: [][]string{{"PTTL", sample}}, access: keys},
			ability{needed: p.Load.IsCollection(), severity: problem, loss: loss, trials: rowcache.RequestsFor(p.Load.Type()), queued: true},
			ability{needed: p.DB != 0, severity: problem, loss: loss, trials: [][]string{{"SELECT", strconv.Itoa(p.DB)}}},
			ability{needed: p.Config.Publish != "", severity: problem, loss: loss, trials: [][]string{{"PUBLISH", p.Config.Publish, ""}}, queued: true, access: "&" + p.Config.Publish},
		)
	}
	return all
}

// checkRights names each missing rule once, with the first thing that is lost for lack of it.
func (r *Report) checkRights(store *upstream.Store, wanted []ability, user string) {
	var advised []string
	for _, a := range wanted {
		if !a.needed || a.queued && slices.Contains(advised, "+multi") {
			continue
		}
		try := store.Try
		if a.queued {
			try = store.TryQueued
		}
		var names, rules []string
		var cause error
		for i, err := range try(a.trials) {
			name, rule := a.ruleFor(a.trials[i], err)
			if err == nil || slices.Contains(advised, rule) || a.excuses(err) {
				continue
			}
			names, rules, advised = append(names, name), append(rules, rule), append(advised, rule)
			cause = cmp.Or(cause, err)
		}
		if cause != nil {
			r.add(a.severity, remedy{
				fix:         []string{fmt.Sprintf("on each node, run ACL SETUSER %s %s, and see that no command is renamed", user, strings.Join(rules, " "))},
				elastiCache: []string{"add " + strings.Join(rules, " ") + " to the user's access string"},
			}, "the upstream refuses %s, so %s: %v", strings.Join(names, ", "), a.loss, cause)
		}
	}
}

// excuses reports whether an error shows no lack of a right. EXEC fails so when MULTI was refused.
func (a *ability) excuses(err error) bool {
	unknown := strings.Contains(strings.ToLower(err.Error()), "unknown command") || strings.Contains(strings.ToLower(err.Error()), "unknown subcommand")
	return strings.Contains(err.Error(), "without MULTI") || a.recent && unknown || client.LacksDatabase(err)
}

// checkDatabases names each policy whose db the upstream does not have.
func (r *Report) checkDatabases(store *upstream.Store, policies []*policy.Policy) {
	refusals := map[int]error{0: nil}
	for _, p := range policies {
		if _, tried := refusals[p.DB]; !tried {
			refusals[p.DB] = store.Try([][]string{{"SELECT", strconv.Itoa(p.DB)}})[0]
		}
		if err := refusals[p.DB]; client.LacksDatabase(err) {
			r.add(problem, remedy{fix: []string{"change the policy's db, or raise databases in the upstream's settings; a Cluster has only 0, unless Valkey's cluster-databases gives it more"}},
				"policy %q: the upstream has no database %d: %v", p.Name(), p.DB, err)
		}
	}
}

// ruleFor returns what a refusal is of, and the ACL rule that allows that.
func (a *ability) ruleFor(trial []string, refusal error) (name, rule string) {
	if refusal != nil && strings.Contains(refusal.Error(), "permissions to access") {
		rule = cmp.Or(a.access, "~tiercel:*")
		return "access to " + rule[1:], rule
	}
	name = trial[0]
	if spec := command.Lookup([]byte(name)); spec == command.Cluster || spec != nil && len(spec.Subcommands) > 0 {
		name += " " + trial[1]
	}
	return name, "+" + strings.ToLower(strings.ReplaceAll(name, " ", "|"))
}

// checkFleet tries what rights alone do not settle.
func (r *Report) checkFleet(store *upstream.Store) {
	if _, err := store.Rows.Layout(); err != nil {
		r.add(problem, remedy{fix: []string{"let upstream.url lead to the Redis or Valkey itself, and not to a proxy that answers INFO in its place"}},
			"the upstream answers INFO without master_replid, so a failover cannot be noticed, and %s", noCaching)
	}
	if err := store.Try([][]string{{"EVAL", scriptTrial, "1", rowcache.ProbeKey}})[0]; err != nil {
		r.add(problem, remedy{}, "the upstream cannot run a script that writes, so %s: %v", noCaching, err)
	}
}
