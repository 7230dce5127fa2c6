package keeper

import (
	"context"
	"slices"
	"sync"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/mysql/binlog"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// An Invalidator follows the binlog for the policies of other sidecars, and invalidates the changed keys.
// It serves no reads, so its policies may overlap.
type Invalidator struct {
	// Follower is exposed for its getters. The Invalidator runs it.
	Follower *binlog.Follower

	k     *Keeper
	begin chan struct{}
	// inherited holds the watches whose first definition changes nothing, since the last Invalidator had the same.
	inherited sync.Map
}

// NewInvalidator returns one that is idle until Start.
func NewInvalidator(cfg Config) *Invalidator {
	s := &Invalidator{begin: make(chan struct{})}
	s.k = newKeeper(cfg, func(k *Keeper) source.Feed {
		s.Follower = k.newFollower(&invalidatorSink{sink{Keeper: k}, &s.inherited})
		return heldFeed{s.Follower, s.begin}
	})
	return s
}

type heldFeed struct {
	*binlog.Follower
	begin chan struct{}
}

func (f heldFeed) Run(ctx context.Context) {
	select {
	case <-f.begin:
		f.Follower.Run(ctx)
	case <-ctx.Done():
	}
}

type invalidatorSink struct {
	sink
	inherited *sync.Map
}

func (s *invalidatorSink) TableDefined(ctx context.Context, seq source.Seq, w *source.Watch, _ *schema.Table, problem error) error {
	to, watched := (*s.watches.Load())[w]
	if _, known := s.inherited.LoadAndDelete(w); known && watched && problem == nil {
		to.setProblem(w, nil)
		return nil
	}
	// No table, so that no plan is confirmed: the other sidecars made theirs at other times.
	return s.sink.TableDefined(ctx, seq, w, nil, problem)
}

// Start carries on from a checkpoint, if it can, for the policies that were followed up to there.
// Their copies then stay, as any DDL since is still to come in the log.
func (s *Invalidator) Start(ctx context.Context, from binlog.Checkpoint, policies []*policy.Policy) {
	s.Follow(policies)
	for _, st := range s.k.active.Load().followed {
		if st.check(ctx) != nil {
			continue
		}
		st.mu.Lock()
		for _, w := range st.watches {
			s.inherited.Store(w, true)
		}
		st.mu.Unlock()
	}
	s.k.updateWatches()
	s.Follower.ResumeFrom(from)
	close(s.begin)
}

// Follow replaces the policies, which must differ in their fingerprints.
func (s *Invalidator) Follow(wanted []*policy.Policy) {
	k := s.k
	old, next := k.active.Load(), noPolicies()
	var added []*policyState
	for _, p := range wanted {
		st := old.byID(IDOf(p))
		if st == nil {
			var err error
			if st, err = k.newState(p); err != nil {
				continue // the sidecar that has it said the same, and did not start
			}
			added = append(added, st)
		}
		next.followed = append(next.followed, st)
	}
	if slices.Equal(old.followed, next.followed) {
		return
	}
	k.active.Store(next)
	for _, st := range added {
		st.startFollowing()
	}
	old.retireFor(next)
	k.updateWatches()
}

// Sync returns once the store has been asked for the drops of every earlier commit.
func (s *Invalidator) Sync(ctx context.Context) error { return s.k.sync(ctx, false) }

// Inspect returns how often a policy's tables have been redefined, and why its changes are not being reported.
func (s *Invalidator) Inspect(id cache.PolicyID) (redefinitions uint64, problem error) {
	st := s.k.active.Load().byID(id)
	if st == nil {
		return 0, errNotFollowed
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	if problem = st.planErr; st.plan.Load() == nil && problem == nil {
		problem = errNotFollowed // the views that it reads are not known yet
	}
	for _, w := range st.watches {
		if problem == nil {
			problem = st.problems[w]
		}
	}
	return st.schemaVersion.Load(), problem
}

// Settings returns that of a policy's latest plan, or 0.
func (s *Invalidator) Settings(id cache.PolicyID) uint64 {
	if st := s.k.active.Load().byID(id); st != nil && st.plan.Load() != nil {
		return st.plan.Load().Settings()
	}
	return 0
}

// Close stops following.
func (s *Invalidator) Close() { s.k.Close() }
