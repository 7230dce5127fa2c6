package readthrough

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/glob"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
)

// Explanation says how one key is cached.
type Explanation struct {
	// Policy is nil if none covers the key. The rest is set only if it follows tables.
	Policy *policy.Policy
	Values [][]byte // of its placeholders
	Query  string
	// Effects says what each change drops, and is empty while the policy has no plan.
	Effects []invalidate.Effect
	Copy    cache.Entry
	// Expired says that the cached row is past its ttl, and kept for refresh or stale_if_error.
	Expired bool
	// Filtered says that the Bloom filter rules the key out.
	Filtered bool
	Stats    PolicyStats
}

// Tables names those that the policy follows, without their databases.
func (e *Explanation) Tables() (tables []string) {
	for _, effect := range e.Effects {
		if !slices.Contains(tables, effect.Table.Table) {
			tables = append(tables, effect.Table.Table)
		}
	}
	return tables
}

// State says in a word what is stored.
func (e *Explanation) State() string {
	switch {
	case e.Expired:
		return "expired"
	case e.Copy.Null:
		return "null"
	case e.Copy.TTLCapped:
		return "provisional"
	case e.Copy.Held:
		return "cached"
	case e.Filtered:
		return "filtered"
	}
	return "uncached"
}

// Explain describes a key without loading it.
func (c *Coordinator) Explain(ctx context.Context, db int, key []byte) (Explanation, error) {
	ps := c.active.Load()
	e := Explanation{Policy: ps.set.Match(db, key)}
	st := ps.stateOf(e.Policy)
	if st == nil {
		if ps.lacksShard(e.Policy) {
			_, why := c.whyNoShard(e.Policy, key)
			e.Values, _ = e.Policy.Pattern.Split(nil, key)
			e.Stats.Problem = why.Error()
		}
		return e, nil
	}
	e.Values = e.Policy.Values(key)
	if plan := st.followed.Plan(); plan != nil {
		e.Query, e.Effects = plan.Query, invalidate.Effects(plan.Plan, &st.policy.Pattern)
	}
	e.Stats, e.Filtered = st.stats(), st.rulesOut(key, time.Now())
	copies, err := c.store.Peek(ctx, []cache.Key{st.leaseKey(string(key))})
	if err != nil {
		return e, err
	}
	e.Copy = copies[0]
	e.Expired = e.Copy.Held && st.hooks.StaleWindow > 0 && e.Copy.Value.TTL <= st.hooks.StaleWindow
	return e, nil
}

// Invalidate drops the cached rows and negative entries whose keys match a glob, in every database, and returns
// how many there were. A policy's own pattern stands for all its keys.
func (c *Coordinator) Invalidate(ctx context.Context, pattern []byte) (dropped int, err error) {
	ps := c.active.Load()
	literal := pattern
	if i := bytes.IndexAny(pattern, `*?[\`); i >= 0 {
		literal = pattern[:i]
	}
	whole := map[cache.PolicyID]bool{}
	var named []cache.Key
	for _, st := range ps.following {
		switch prefix := st.policy.Pattern.Prefix(); {
		case st.policy.Name() == string(pattern):
			whole[st.followed.ID] = true
			st.followed.Filter.Outdate()
		case len(literal) == len(pattern):
			if ps.match(st.policy.DB, pattern) == st && st.followed.Plan() != nil {
				st.deleted(pattern)
				named = append(named, st.followed.Key(string(pattern)))
			}
		case bytes.HasPrefix(prefix, literal) || bytes.HasPrefix(literal, prefix):
			st.followed.Filter.Outdate() // it may hide a row that the binlog never showed
		}
	}
	drop := func(keys []cache.Key) error {
		copies, err := c.store.Peek(ctx, keys)
		if err != nil {
			return err
		}
		dropped += len(slices.DeleteFunc(copies, func(e cache.Entry) bool { return !e.Held }))
		return c.dropAndAnnounce(ctx, keys)
	}
	if len(literal) == len(pattern) && len(whole) == 0 {
		err = drop(named)
		return dropped, err
	}
	err = c.store.Walk(ctx, func(keys []cache.Key) error {
		return drop(slices.DeleteFunc(keys, func(key cache.Key) bool {
			return !whole[key.Policy] && !glob.Match(pattern, unsafex.Bytes(key.Name))
		}))
	})
	return dropped, err
}

func (c *Coordinator) dropAndAnnounce(ctx context.Context, keys []cache.Key) error {
	if err := c.store.Drop(ctx, keys); err != nil {
		return err
	}
	for i, key := range keys {
		if st := c.active.Load().owner(key); st != nil {
			st.followed.Announce(keys[i : i+1])
		}
	}
	return nil
}

// owner returns the state of the policy that serves a stored key, or nil.
func (ps *policies) owner(key cache.Key) *policyState {
	if st := ps.match(key.DB, unsafex.Bytes(key.Name)); st != nil && st.followed.ID == key.Policy {
		return st
	}
	return nil
}
