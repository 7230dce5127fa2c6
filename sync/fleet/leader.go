package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/keeper"
)

// stuckAfter is how long a leader goes without a proof before it lets another sidecar try.
// Reading the tables' definitions takes a while, and each new leader starts that afresh, so every policy adds to it.
const stuckAfter, stuckAfterPerPolicy = 10 * time.Second, 100 * time.Millisecond

var errStuck = errors.New("it has not been able to prove anything; another sidecar may reach the database")

// A leader is one spell of following the binlog for the fleet. Its rounds ask what has been
// committed, its journal holds the work that follows, and its clerk does that work in order.
type leader struct {
	cfg     keeper.Config
	board   *board
	term    string
	urged   syncx.Signal
	scribe  *keeper.Scribe
	journal *journal

	registrations map[string]*compiled // by digest; nil for one that is not understood
	demands       atomic.Pointer[demands]
	clerk
}

type compiled struct {
	registration
	policies []*policy.Policy
}

// demands is what the live registrations add up to.
type demands struct {
	policies map[cache.PolicyID]*policy.Policy
	// The shortest max_lag, and the longest fill_window of those with cache-aside policies.
	maxLag, fillWindow time.Duration
}

func newLeader(m *Member, inherited bulletin) *leader {
	l := &leader{cfg: m.cfg, board: &m.board, term: m.term, urged: m.urged, registrations: map[string]*compiled{}}
	l.journal = &journal{Store: m.board.store, wake: syncx.NewSignal()}
	l.clerk = newClerk(inherited)
	return l
}

// lead returns why it has stopped.
func (l *leader) lead(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	cfg := l.cfg
	cfg.Store = l.journal
	l.scribe = keeper.NewScribe(cfg)
	l.journal.scribe.Store(l.scribe)
	defer l.scribe.Close()
	if _, err := l.begin(); err != nil {
		return err
	}
	// Only a policy that is followed without a break keeps its copies.
	wanted := l.demands.Load().policies
	maps.DeleteFunc(l.news.Policies, func(id cache.PolicyID, s keeper.Standing) bool { return wanted[id] == nil || s.Generation == 0 })
	l.scribe.Start(ctx, l.news.Checkpoint, sorted(wanted, func(id cache.PolicyID) bool { return l.news.Policies[id].Generation != 0 }))
	var loops sync.WaitGroup
	for _, loop := range []func(context.Context) error{l.holdRounds, l.work, l.sweep} {
		loops.Go(func() { fail(loop(ctx)) })
	}
	loops.Wait()
	return context.Cause(ctx)
}

func sorted(policies map[cache.PolicyID]*policy.Policy, keep func(cache.PolicyID) bool) (kept []*policy.Policy) {
	for _, id := range slices.Sorted(maps.Keys(policies)) {
		if keep(id) {
			kept = append(kept, policies[id])
		}
	}
	return kept
}

// begin starts a round, and brings the demands up to date.
func (l *leader) begin() (round, error) {
	r, live, fresh, err := l.board.begin(l.term, slices.Collect(maps.Keys(l.registrations)))
	if err != nil {
		return r, err
	}
	known := len(l.registrations)
	maps.DeleteFunc(l.registrations, func(digest string, _ *compiled) bool { return !slices.Contains(live, digest) })
	changed := len(l.registrations) != known || l.demands.Load() == nil
	for _, digest := range live {
		if _, seen := l.registrations[digest]; !seen {
			l.registrations[digest], changed = l.compile(fresh, digest), true
		}
	}
	if changed {
		l.demands.Store(l.addUp())
	}
	return r, nil
}

func (l *leader) compile(fresh map[string]registration, digest string) *compiled {
	reg, genuine := fresh[digest]
	set, err := policy.Compile(reg.Policies)
	if !genuine || err != nil {
		l.cfg.Logger.Warn("ignoring policies in the upstream that no sidecar of this fleet and version could have registered", "error", err)
		return nil
	}
	return &compiled{reg, set.Policies()}
}

func (l *leader) addUp() *demands {
	d := &demands{policies: map[cache.PolicyID]*policy.Policy{}, maxLag: l.cfg.MaxLag}
	for _, reg := range l.registrations {
		if reg == nil {
			continue
		}
		d.maxLag = min(d.maxLag, reg.MaxLag)
		for _, p := range reg.policies {
			if d.policies[keeper.IDOf(p)] = p; !p.Loads() {
				d.fillWindow = max(d.fillWindow, reg.FillWindow)
			}
		}
	}
	return d
}

// holdRounds proves, again and again, that every commit from before a round is in the journal.
func (l *leader) holdRounds(ctx context.Context) error {
	var followed *demands
	for lastProof, urged := time.Now(), true; time.Since(lastProof) < l.patience(); {
		r, err := l.begin()
		if errors.Is(err, errDeposed) {
			return err
		}
		d := l.demands.Load()
		if d != followed {
			l.scribe.Follow(sorted(d.policies, func(cache.PolicyID) bool { return true }))
			followed = d
		}
		if err == nil {
			v := l.check(ctx, r, d)
			if v.urged = urged; v.proved {
				lastProof = time.Now()
			}
			l.journal.add(task{verdict: v})
		}
		select {
		case <-l.urged:
			urged = true
		case <-time.After(max(d.maxLag/pollsPerLag, time.Millisecond)):
			urged = false
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return errStuck
}

func (l *leader) patience() time.Duration {
	return stuckAfter + l.cfg.MaxLag + time.Duration(len(l.demands.Load().policies))*stuckAfterPerPolicy
}

// check holds one round.
func (l *leader) check(ctx context.Context, r round, d *demands) *verdict {
	ctx, cancel := context.WithTimeout(ctx, max(l.cfg.MaxLag, time.Second))
	defer cancel()
	follower := l.scribe.Follower
	v := &verdict{round: r, demands: d, checkpoint: follower.Checkpoint(), settings: map[cache.PolicyID]uint64{}}
	err := l.scribe.Sync(ctx)
	if err == nil && v.checkpoint.Server == "" { // the log has only just been joined
		v.checkpoint = follower.Checkpoint()
		err = l.scribe.Sync(ctx)
	}
	met, _ := follower.Met()
	v.proved, v.status, v.problems = err == nil && met == v.checkpoint.Server, follower.Status(), map[cache.PolicyID]error{}
	v.refused = follower.Refusal() != nil
	if err != nil {
		v.status.Reason = cmp.Or(v.status.Reason, err.Error())
	}
	for id := range d.policies {
		_, v.problems[id] = l.scribe.Inspect(id)
		v.settings[id] = l.scribe.Settings(id)
	}
	return v
}

// sweep clears away voided copies for the sake of direct clients and of memory. Voiding may never pause, so it rests.
func (l *leader) sweep(ctx context.Context) error {
	const shortestRest, restsPerSweep = time.Second, 10
	databases := map[int]bool{}
	for rest := shortestRest; ; {
		if !l.wantSweep.Await(ctx) {
			return ctx.Err()
		}
		for _, p := range l.demands.Load().policies {
			databases[p.DB] = true
		}
		syncx.Sleep(ctx, rest)
		began := time.Now()
		for db := range databases {
			if l.board.store.Sweep(ctx, db, l.posted.Load) != nil {
				l.wantSweep.Wake()
			}
		}
		rest = max(shortestRest, restsPerSweep*time.Since(began))
	}
}
