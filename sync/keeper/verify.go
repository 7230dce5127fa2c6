package keeper

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/glob"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// Verify compares up to count loaded copies, chosen at random among those that match a glob, with the
// database. It drops and returns those that differ, which only a change that was never logged can cause.
func (k *Keeper) Verify(ctx context.Context, pattern []byte, count int) (checked int, stale []string, err error) {
	sample, err := k.sample(ctx, pattern, count)
	if err != nil {
		return 0, nil, err
	}
	for st, keys := range sample {
		for batch := range slices.Chunk(keys, min(st.plan.Load().MaxBatch(), k.cfg.Limits.MaxQueuedKeys)) {
			held, wrong, err := st.verify(ctx, batch)
			if err == nil {
				err = k.dropAndAnnounce(ctx, wrong)
			}
			if err != nil {
				return checked, stale, err
			}
			checked += held
			for _, key := range wrong {
				st.deleted([]byte(key.Name))
				stale = append(stale, key.Name)
			}
		}
	}
	slices.Sort(stale)
	return checked, stale, nil
}

func (k *Keeper) sample(ctx context.Context, pattern []byte, count int) (map[*policyState][]cache.Key, error) {
	ps := k.active.Load()
	var chosen []cache.Key
	seen := 0
	err := k.store.Walk(ctx, func(keys []cache.Key) error {
		for _, key := range keys {
			if st := ps.owner(key); st == nil || !st.policy.Loads() || !glob.Match(pattern, unsafex.Bytes(key.Name)) {
				continue
			}
			seen++
			if i := rand.IntN(seen); i < count {
				if key.Name = strings.Clone(key.Name); len(chosen) < count {
					chosen = append(chosen, key)
				} else {
					chosen[i] = key
				}
			}
		}
		return nil
	})
	sample := map[*policyState][]cache.Key{}
	for _, key := range chosen {
		if st := ps.owner(key); st != nil && st.plan.Load() != nil {
			sample[st] = append(sample[st], key)
		}
	}
	return sample, err
}

// verify returns how many of the keys had a copy, and those whose copy is wrong.
func (st *policyState) verify(ctx context.Context, keys []cache.Key) (held int, wrong []cache.Key, err error) {
	before, err := st.k.store.Peek(ctx, keys)
	if err != nil {
		return 0, nil, err
	}
	rows, err := st.fetch(ctx, keys)
	if err != nil {
		return 0, nil, err
	}
	// A row may simply have changed a moment ago. After this, its copy is gone.
	if err := st.k.Sync(ctx); err != nil {
		return 0, nil, err
	}
	after, err := st.k.store.Peek(ctx, keys)
	if err != nil {
		return 0, nil, err
	}
	for i, c := range before {
		if !c.Held {
			continue
		}
		if rows[i].Err != nil {
			return 0, nil, rows[i].Err
		}
		held++
		if kept := after[i].Held && after[i].Expires.Equal(c.Expires); kept && after[i].Value.Equal(c.Value) && !c.Value.Equal(rows[i].Value) {
			wrong = append(wrong, keys[i])
		}
	}
	return held, wrong, nil
}
