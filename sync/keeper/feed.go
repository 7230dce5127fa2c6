package keeper

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/mysql/binlog"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// Feed is where a Keeper learns how far changes have been applied: a binlog.Follower, whose methods
// these are, or word from the sidecar that runs one.
type Feed interface {
	Run(context.Context)
	OpenDB() *sql.DB
	SetWatches([]*binlog.Watch)
	FreshAsOf() time.Time
	Visible() binlog.Seq
	Refusal() error
	Sync(context.Context) error
	Status() binlog.Status
}

// Standing is what the sidecar that follows the binlog says of one policy.
type Standing struct {
	// Generation changes when all the policy's copies are dropped, and is 0 while none may be kept.
	Generation uint64
	// Edition changes when one of its tables is redefined.
	Edition uint64
	// Settings is that of the plans whose values may be kept in this generation.
	Settings uint64
	Problem  string `json:",omitempty"`
	// Misfit says that the Problem is the policy's own.
	Misfit bool `json:",omitempty"`
}

// A Listener tells a Keeper of changes that another sidecar has already applied to their shared store.
// One goroutine uses it.
type Listener struct {
	k     *Keeper
	heard map[*state]Standing
	// untold is what the trackers are yet to hear, and unknown says that they cannot hear it all.
	untold  map[*state]*drops
	unknown bool
}

// NewListening returns a Keeper that follows no binlog itself, but runs the Feed that is made for it.
func NewListening(cfg Config, feed func(*Listener) Feed) *Keeper {
	return newKeeper(cfg, func(k *Keeper) Feed {
		k.sharesStore = true
		return feed(&Listener{k: k, untold: map[*state]*drops{}})
	})
}

// Policies returns those in use that follow tables.
func (l *Listener) Policies() (followed []*policy.Policy) {
	for _, st := range l.k.active.Load().followed {
		followed = append(followed, st.policy)
	}
	return followed
}

// Changed notes the keys of changed rows. Without any, it stands for rows that are not known.
func (l *Listener) Changed(seq binlog.Seq, id cache.PolicyID, keys [][]byte) {
	st := l.k.active.Load().byID(id)
	if st == nil {
		return
	}
	plan := st.plan.Load()
	if len(keys) == 0 || plan == nil || plan != st.planInForce() {
		st.missed(seq)
		l.unknown = true
		return
	}
	d := l.untold[st]
	if d == nil {
		d = &drops{st: st, plan: plan}
		l.untold[st] = d
	}
	d.seq = seq
	for _, key := range keys {
		identity := plan.KeyIdentity(key)
		d.mark(identity)
		st.bloom.add(identity)
		d.keys = append(d.keys, st.key(unsafex.String(key)))
	}
}

// TellTrackers passes on what has been heard, once reads reflect it.
func (l *Listener) TellTrackers() {
	if l.unknown {
		l.k.cfg.Trackers.FlushTracking()
	}
	for st, d := range l.untold {
		l.k.cfg.Trackers.Broadcast(d.keys)
		st.tellTrackers(d.plan, d.identities)
	}
	clear(l.untold)
	l.unknown = false
}

var errNoLeader = errors.New("the sidecar that follows the binlog has not taken it up yet")

// Stand brings every policy up to date. With gap, some changes were not heard of.
// It must come before the store is given the new generations.
func (l *Listener) Stand(seq binlog.Seq, standings map[cache.PolicyID]Standing, gap bool) {
	heard := map[*state]Standing{}
	l.unknown = l.unknown || gap
	for _, st := range l.k.active.Load().followed {
		now, problem := standings[st.id], error(nil)
		before := l.heard[st]
		st.fleetSettings.Store(now.Settings)
		switch {
		case now.Misfit:
			problem = schema.Problem("%s", now.Problem)
		case now.Problem != "":
			problem = errors.New(now.Problem)
		case now.Generation == 0:
			problem = errNoLeader
		}
		if now.Edition != before.Edition {
			st.edition.Add(1)
			st.replan.Wake()
		}
		renewed := gap || now.Generation != before.Generation || problem == nil && !st.followed.Load()
		if renewed {
			st.missed(seq)
		}
		if now.Generation != before.Generation && before.Generation != 0 {
			st.counts.wholeDrops.Add(1)
		}
		st.mu.Lock()
		watches := slices.Clone(st.watches)
		st.mu.Unlock()
		for _, w := range watches {
			st.setProblem(w, problem)
		}
		if heard[st] = now; renewed {
			st.bloom.wake.Wake() // it is built only for a policy that is followed
		}
	}
	l.heard = heard
}
