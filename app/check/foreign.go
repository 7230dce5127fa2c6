package check

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/tiercel-cache/tiercel/app"
	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/engine/persist"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/upstream"
)

// findForeign looks in the upstream or the data directory for values that policies would hide, and warns of them.
// It takes a fitting for each of the set's policies or shards, and returns what it found by the policies' places.
func (r *Report) findForeign(ctx context.Context, cfg *config.Config, set *policy.Set, policies []*policy.Policy, fittings []fitting) []cache.KeySample {
	at := map[*policy.Policy]int{}
	hides := func(p *policy.Policy) bool {
		i, fitted := at[p]
		return fitted && p.Loads() && !p.IgnoresWrites() && fittings[i].err == nil
	}
	var databases []int
	for i, p := range policies {
		at[p] = i
		if plan := fittings[i].plan; plan != nil {
			p.SetSpellings(plan.Spellings)
		}
		if hides(p) && !slices.Contains(databases, p.DB) {
			databases = append(databases, p.DB)
		}
	}
	samples := make([]cache.KeySample, len(fittings))
	if len(databases) == 0 {
		return samples
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	err := walkForeign(ctx, cfg, databases,
		func(db int, key []byte) bool { return hides(set.Match(db, key)) },
		func(db int, key []byte) { samples[at[set.Match(db, key)]].Add(key) })
	for i := range samples {
		if samples[i].Count > 0 {
			r.add(warning, remedy{fix: []string{"give the policy another key; or, if they are old copies of its rows, delete them or set writes: ignore"}},
				"policy %q: %s; it keeps them, but hides them and refuses writes to them", policies[i].Name(), describeForeign(&samples[i]))
		}
	}
	if err != nil {
		r.add(warning, remedy{}, "the search for keys of the application's that a policy would hide did not finish: %v", err)
	}
	return samples
}

func describeForeign(sample *cache.KeySample) string {
	return fmt.Sprintf("%s a value that Tiercel did not write, such as %s", Count(sample.Count, "key holds", "keys hold"), sample.Names())
}

func walkForeign(ctx context.Context, cfg *config.Config, databases []int, wanted func(int, []byte) bool, visit func(int, []byte)) error {
	if cfg.Upstream.URL == "" {
		if cfg.Engine.Persistence == "none" {
			return nil
		}
		keys, err := persist.ListSavedKeys(ctx, cfg.Engine.Dir, wanted) // copies are never saved
		for _, key := range keys {
			visit(key.DB, []byte(key.Name))
		}
		return err
	}
	options, err := app.UpstreamOptions(cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	store := upstream.New(options)
	defer store.Close()
	store.Topology.AwaitReady(ctx)
	err = store.Topology.Ready()
	for i := 0; i < len(databases) && err == nil; i++ {
		db := databases[i]
		err = store.Rows.WalkForeign(ctx, db, func(key []byte) bool { return wanted(db, key) }, func(key []byte) { visit(db, key) })
	}
	return err
}

// leaveOutTaken leaves out each proposal whose keys the application already uses. The policies are the proposals'.
func (r *Report) leaveOutTaken(ctx context.Context, cfg *config.Config, proposals []*proposal, policies []*policy.Policy, fittings []fitting) error {
	configs := make([]policy.Config, len(policies))
	for i, p := range policies {
		configs[i] = p.Config
	}
	set, err := policy.Compile(configs)
	if err != nil {
		return err
	}
	for i, sample := range r.findForeign(ctx, cfg, set, set.Policies(), fittings) {
		if sample.Count > 0 {
			proposals[i].leftOut = describeForeign(&sample)
		}
	}
	return nil
}
