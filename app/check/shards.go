package check

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// withShards returns the set's policies with the shards of each sharded one in its place, and reports on those.
func (d *database) withShards(ctx context.Context, set *policy.Set, maxMemory int64) (policies []*policy.Policy) {
	all, err := set.FindShards(func(database, table string) ([]sqltext.Name, bool, error) {
		ctx, cancel := context.WithTimeout(ctx, queryTimeout)
		defer cancel()
		return schema.ListTables(ctx, d.db, database, table)
	}, memory.Usable(cmp.Or(maxMemory, memory.Unlimited)))
	if err != nil {
		d.add(problem, reachDatabase, "%v", err)
	}
	for _, p := range set.Policies() {
		if p.Sharding == nil {
			policies = append(policies, p)
		} else if i := slices.IndexFunc(all, func(s *policy.Shards) bool { return s.Of == p.Sharding }); i >= 0 {
			all[i].Use()
			d.judgeShards(p, all[i])
			policies = append(policies, all[i].Policies()...)
		}
	}
	return policies
}

func (d *database) judgeShards(p *policy.Policy, found *policy.Shards) {
	shards := found.Policies()
	switch n := len(shards); {
	case found.TooMany != nil:
		d.add(problem, remedy{}, "policy %q: %v", p.Name(), found.TooMany)
	case n == 0:
		d.add(problem, remedy{fix: []string{"create them, correct the pattern, or GRANT SELECT on them to " + d.account}},
			"policy %q: no tables match %s", p.Name(), describeSome(p.Sharding.Patterns()))
	default:
		d.pass("policy %q has %s, such as %s", p.Name(), Count(n, "shard", "shards"), shards[0].ShardName())
	}
	if gaps := found.Gaps(); len(gaps) > 0 {
		d.add(problem, remedy{}, "policy %q has no table for %s, so those keys get an error", p.Name(), describeSome(gaps))
	}
	if conflicts := found.Conflicts(); len(conflicts) > 0 {
		d.add(problem, remedy{}, "policy %q: %s", p.Name(), describeSome(conflicts))
	}
}

// describeSome lists the first few items.
func describeSome(items []string) string {
	const most = 3
	text := strings.Join(items[:min(len(items), most)], "; ")
	if len(items) > most {
		text += "; and " + Count(len(items)-most, "other", "others")
	}
	return text
}

// mergeAlike takes the findings from a position on as one policy's. If that is a shard, it folds each into any
// earlier one that differs only in the names of the shard's tables.
func (r *Report) mergeAlike(from int, p *policy.Policy) {
	if p.Shard == nil || from == len(r.findings) {
		return
	}
	names := "$^"
	for _, table := range p.Shard.Tables {
		names += "|" + regexp.QuoteMeta(table.Name)
		if table.Database != "" {
			names += "|" + regexp.QuoteMeta(table.Database)
		}
	}
	own := regexp.MustCompile(`\b(` + names + `)\b`)
	added := slices.Clone(r.findings[from:])
	r.findings = r.findings[:from]
	for _, f := range added {
		f.gist = p.Name() + own.ReplaceAllString(f.text, "")
		if i := slices.IndexFunc(r.findings, func(earlier finding) bool { return earlier.gist == f.gist }); i >= 0 {
			r.findings[i].alike++
		} else {
			f.shard = p.ShardName()
			r.findings = append(r.findings, f)
		}
	}
}

// where names the shards that a finding is about, if any.
func (f *finding) where() string {
	switch {
	case f.shard == "":
		return ""
	case f.alike == 0:
		return " (in " + f.shard + ")"
	}
	return " (in " + f.shard + ", and likewise in " + Count(f.alike, "other shard", "other shards") + ")"
}

// countFitted counts the policies, as they were written, that fit in all their shards.
func countFitted(policies []*policy.Policy, fittings []fitting) (n int) {
	failed := map[uint32]bool{}
	for i, p := range policies {
		written, _ := p.Written()
		failed[written] = failed[written] || fittings[i].err != nil
	}
	for _, bad := range failed {
		if !bad {
			n++
		}
	}
	return n
}
