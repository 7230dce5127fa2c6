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
	"github.com/tiercel-cache/tiercel/sync/invalidate"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// stuckAfter is how long a leader goes without a checkpoint before it lets another sidecar try.
// Reading the tables' definitions takes a while, and each new leader starts that afresh, so every policy adds to it.
const stuckAfter, stuckAfterPerPolicy = 10 * time.Second, 100 * time.Millisecond

var errStuck = errors.New("it has not been able to prove anything; another sidecar may reach the database")

// A leader is one term of following the binlog for the fleet. Its checkpoints ask what has been
// committed, its invalidationQueue holds the resulting work, and its queueWorker does that in order.
type leader struct {
	cfg           invalidate.Config
	shared        *sharedState
	term          string
	syncRequested syncx.Signal
	log           source.Log
	invalidator   *invalidate.Invalidator
	queue         *invalidationQueue

	registrations map[string]*compiled // by digest; nil for one that is not understood
	config        atomic.Pointer[mergedConfig]
	queueWorker
}

type compiled struct {
	registration
	policies []*policy.Policy
}

// mergedConfig is what the live registrations add up to.
type mergedConfig struct {
	policies  map[cache.PolicyID]*policy.Policy
	contested []cache.PolicyID // as in leaderStatus
	// The shortest max_lag, and the longest fill_window of those with cache-aside policies.
	maxLag, fillWindow time.Duration
}

func newLeader(m *Member, inherited leaderStatus) *leader {
	return &leader{
		cfg: m.cfg, shared: &m.shared, term: m.term, syncRequested: m.syncRequested,
		registrations: map[string]*compiled{}, queueWorker: newQueueWorker(inherited),
	}
}

// lead returns why it has stopped. It has connections of its own, so that loads cannot hold it up.
func (l *leader) lead(ctx context.Context, open func() source.Database) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if _, err := l.begin(); err != nil {
		return err
	}
	l.cfg.Database = open()
	l.log = l.cfg.Database.Log()
	l.log.WantVisible(source.EverySeq) // the queue waits for each change
	l.queue = newInvalidationQueue(l.log, l.cfg.Memory)
	l.cfg.Store = l.queue
	// Only a policy that is followed without a break keeps its cached rows.
	wanted := l.config.Load().policies
	maps.DeleteFunc(l.status.Policies, func(id cache.PolicyID, s invalidate.PolicyStatus) bool { return wanted[id] == nil || s.Generation == 0 })
	var inherited []*policy.Policy
	for id := range l.status.Policies {
		inherited = append(inherited, wanted[id])
	}
	l.invalidator = invalidate.Resume(ctx, l.cfg, l.log, l.status.Checkpoint, inherited)
	defer l.invalidator.Close()
	var loops sync.WaitGroup
	for _, loop := range []func(context.Context) error{l.checkpointLoop, l.work, l.sweep} {
		loops.Go(func() { fail(loop(ctx)) })
	}
	loops.Wait()
	return context.Cause(ctx)
}

// begin starts an epoch, and brings the merged config up to date.
func (l *leader) begin() (checkpointEpoch, error) {
	r, live, fresh, err := l.shared.begin(l.term, slices.Collect(maps.Keys(l.registrations)))
	if err != nil {
		return r, err
	}
	known := len(l.registrations)
	maps.DeleteFunc(l.registrations, func(digest string, _ *compiled) bool { return !slices.Contains(live, digest) })
	changed := len(l.registrations) != known || l.config.Load() == nil
	for _, digest := range live {
		if _, seen := l.registrations[digest]; !seen {
			l.registrations[digest], changed = l.compile(fresh, digest), true
		}
	}
	if changed {
		l.config.Store(l.mergeConfig())
	}
	return r, nil
}

func (l *leader) compile(fresh map[string]registration, digest string) *compiled {
	reg, genuine := fresh[digest]
	set, err := policy.Compile(reg.Policies)
	shards, shardsErr := policy.CompileShards(reg.Sharded)
	if err = cmp.Or(err, shardsErr); !genuine || err != nil {
		l.cfg.Logger.Warn("ignoring policies in the upstream that no sidecar of this fleet and version could have registered", "error", err)
		return nil
	}
	return &compiled{reg, slices.Concat(set.Policies(), shards)}
}

func (l *leader) mergeConfig() *mergedConfig {
	d := &mergedConfig{policies: map[cache.PolicyID]*policy.Policy{}, maxLag: l.cfg.MaxLag}
	var files [][]*policy.Policy
	for _, reg := range l.registrations {
		if reg == nil {
			continue
		}
		files = append(files, reg.policies)
		d.maxLag = min(d.maxLag, reg.MaxLag)
		for _, p := range reg.policies {
			d.policies[invalidate.IDOf(p)] = p
			if !p.Loads() {
				d.fillWindow = max(d.fillWindow, reg.FillWindow)
			}
		}
	}
	d.contested = findContested(files)
	return d
}

// checkpointLoop takes checkpoints. Each shows that every commit from before an epoch is in the queue.
func (l *leader) checkpointLoop(ctx context.Context) error {
	var followed *mergedConfig
	for lastSynced, requested := time.Now(), true; time.Since(lastSynced) < l.stuckTimeout(); {
		r, err := l.begin()
		if errors.Is(err, errDeposed) {
			return err
		}
		d := l.config.Load()
		if d != followed && l.follow(d) {
			followed = d
		} else if d != followed {
			l.syncRequested.Wake()
		}
		if err == nil {
			v := l.check(ctx, r, d)
			v.requested = requested
			if v.synced {
				lastSynced = time.Now()
			}
			l.queue.add(task{result: v})
		}
		select {
		case <-l.syncRequested:
			requested = true
		case <-time.After(max(d.maxLag/pollsPerLag, time.Millisecond)):
			requested = false
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return errStuck
}

// follow takes up a config's policies, and reports whether that was all of them. The whole fleet's freshness
// waits while their tables are read, so shards come a few to a checkpoint.
func (l *leader) follow(d *mergedConfig) (all bool) {
	const shardsAtOnce = 16
	var policies []*policy.Policy
	added := 0
	for id, p := range d.policies {
		if p.Shard != nil && l.invalidator.ByID(id) == nil {
			if added++; added > shardsAtOnce {
				continue
			}
		}
		policies = append(policies, p)
	}
	l.invalidator.Follow(policies)
	return added <= shardsAtOnce
}

func (l *leader) stuckTimeout() time.Duration {
	return stuckAfter + l.cfg.MaxLag + time.Duration(len(l.config.Load().policies))*stuckAfterPerPolicy
}

// check takes one checkpoint.
func (l *leader) check(ctx context.Context, r checkpointEpoch, d *mergedConfig) *checkpointResult {
	ctx, cancel := context.WithTimeout(ctx, max(l.cfg.MaxLag, time.Second))
	defer cancel()
	v := &checkpointResult{epoch: r, config: d, checkpoint: l.log.Checkpoint(), reports: map[cache.PolicyID]invalidate.Report{}}
	err := l.invalidator.Sync(ctx)
	if err == nil && v.checkpoint.Server == "" { // the log has only just been joined
		v.checkpoint = l.log.Checkpoint()
		err = l.invalidator.Sync(ctx)
	}
	server, _ := l.cfg.Database.ObservedServer()
	v.synced, v.status = err == nil && server == v.checkpoint.Server, l.log.Status()
	v.refused = l.cfg.Database.Refusal() != nil
	if err != nil {
		v.status.Reason = cmp.Or(v.status.Reason, err.Error())
	}
	for id := range d.policies {
		v.reports[id] = l.invalidator.Report(id)
	}
	return v
}

// sweep deletes revoked rows, for direct clients and to free memory. Revocations may never pause, so it backs off.
func (l *leader) sweep(ctx context.Context) error {
	const minBackoff, backoffFactor = time.Second, 10
	databases := map[int]bool{}
	for backoff := minBackoff; ; {
		if !l.wantSweep.Await(ctx) {
			return ctx.Err()
		}
		for _, p := range l.config.Load().policies {
			databases[p.DB] = true
		}
		syncx.Sleep(ctx, backoff)
		began := time.Now()
		for db := range databases {
			if l.shared.store.Sweep(ctx, db, l.posted.Load) != nil {
				l.wantSweep.Wake()
			}
		}
		backoff = max(minBackoff, backoffFactor*time.Since(began))
	}
}
