package keystats

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tiercel-cache/tiercel/internal/store"
)

// scanCount is how many more keys of a database each survey looks at, beside the suspects.
const scanCount = "250"

// A survey measures keys in the store.
type survey struct {
	store   store.Store
	turn    chan struct{} // held by the one that runs
	biggest []Facts
	cursors [store.Databases]string
}

// Big returns up to count keys, the largest first, as they are now. It measures the keys that the
// traffic has made suspects, those that were largest before, and the next page of a scan, which
// in time finds those that nobody uses.
func (t *Tracker) Big(ctx context.Context, count int) ([]Facts, error) {
	s := &t.survey
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	o := observe(s.store)
	defer o.Close()
	suspects := t.suspects()
	for _, db := range o.Stats().Databases {
		suspects.in(db.Number)
	}
	for _, known := range s.biggest {
		suspects.in(known.DB)[known.Name] = true
	}
	var found []Facts
	for db, names := range suspects {
		facts, err := s.measure(ctx, o, db, names)
		if err != nil {
			return nil, err
		}
		found = append(found, facts...)
	}
	s.biggest = largest(found)
	return slices.Clone(s.biggest[:min(count, len(s.biggest))]), nil
}

// A keySet holds names by database.
type keySet map[int]map[string]bool

func (s keySet) in(db int) map[string]bool {
	if s[db] == nil {
		s[db] = map[string]bool{}
	}
	return s[db]
}

func (t *Tracker) suspects() keySet {
	t.mu.Lock()
	defer t.mu.Unlock()
	set := keySet{0: {}}
	for _, e := range slices.Concat(t.bulky.entries, t.growing.entries) {
		set.in(e.db)[string(e.name)] = true
	}
	return set
}

func (s *survey) measure(ctx context.Context, o *observer, db int, names map[string]bool) ([]Facts, error) {
	if err := o.use(ctx, db); err != nil {
		return nil, err
	}
	page, err := o.ask(ctx, [][]string{{"SCAN", cmp.Or(s.cursors[db], "0"), "COUNT", scanCount}})
	if err != nil {
		s.cursors[db] = ""
		return nil, err
	}
	s.cursors[db] = page[0]
	for _, name := range page[1:] {
		names[name] = true
	}
	facts, err := o.sizes(ctx, db, slices.Collect(maps.Keys(names)))
	if err != nil {
		return nil, err
	}
	facts = largest(facts)
	return facts, o.describe(ctx, facts)
}

func largest(facts []Facts) []Facts {
	slices.SortFunc(facts, func(a, b Facts) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), a.compare(b.Key)) })
	return slices.Clone(facts[:min(len(facts), MaxListed)])
}
