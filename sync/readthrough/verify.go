package readthrough

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/glob"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

// Verify compares up to count cached rows, chosen at random among those that match a glob, with the
// database. It drops and returns those that differ, which only a change that was never logged can cause.
func (c *Coordinator) Verify(ctx context.Context, pattern []byte, count int) (checked int, stale []string, err error) {
	sample, err := c.sample(ctx, pattern, count)
	if err != nil {
		return 0, nil, err
	}
	for st, keys := range sample {
		for batch := range slices.Chunk(keys, min(st.followed.Plan().MaxBatch, c.inv.Limits.MaxQueuedKeys)) {
			held, wrong, err := st.verify(ctx, batch)
			if err == nil {
				err = c.dropAndAnnounce(ctx, wrong)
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

func (c *Coordinator) sample(ctx context.Context, pattern []byte, count int) (map[*policyState][]cache.Key, error) {
	ps := c.active.Load()
	var chosen []cache.Key
	seen := 0
	err := c.store.Walk(ctx, func(keys []cache.Key) error {
		for _, key := range keys {
			if st := ps.owner(key); st == nil || !st.policy.Loads() || !glob.Match(pattern, unsafex.Bytes(key.Name)) {
				continue
			}
			seen++
			if i := rand.IntN(seen); i < count {
				key.Name = strings.Clone(key.Name)
				if len(chosen) < count {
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
		if st := ps.owner(key); st != nil && st.followed.Plan() != nil {
			sample[st] = append(sample[st], key)
		}
	}
	return sample, err
}

// verify returns how many of the keys had a cached row, and those whose cached row is wrong.
func (st *policyState) verify(ctx context.Context, keys []cache.Key) (held int, wrong []cache.Key, err error) {
	before, err := st.c.store.Peek(ctx, keys)
	if err != nil {
		return 0, nil, err
	}
	rows, err := st.fetch(ctx, keys)
	if err != nil {
		return 0, nil, err
	}
	// A row may simply have changed a moment ago. After this, its cached row is gone.
	if err := st.c.Sync(ctx); err != nil {
		return 0, nil, err
	}
	after, err := st.c.store.Peek(ctx, keys)
	if err != nil {
		return 0, nil, err
	}
	for i, was := range before {
		if !was.Held {
			continue
		}
		if rows[i].Err != nil {
			return 0, nil, rows[i].Err
		}
		held++
		if kept := after[i].Held && after[i].Expires.Equal(was.Expires); kept && after[i].Value.Equal(was.Value) && !was.Value.Equal(rows[i].Value) {
			wrong = append(wrong, keys[i])
		}
	}
	return held, wrong, nil
}
