package observe

import (
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/keystats"
	"github.com/tiercel-cache/tiercel/internal/store"
)

// A Peer is the client that a Recorder names in the slowlog and to monitors.
type Peer interface {
	Name() string
	Address() string
	// UnixPath is "" unless the client uses a Unix socket.
	UnixPath() string
}

// A Recorder accounts for one connection's calls. It gathers their counts until Publish, so that shared
// counters are touched per batch and not per command. Only that connection uses it, but for Commands.
type Recorder struct {
	L1Hits, L1Misses int
	// Sampler must see each request as it is parsed, when its database is certain.
	Sampler keystats.Sampler

	observer *Observer
	peer     Peer
	client   *store.Client
	batch    [8]commandCounts // by ID, modulo their number
	commands atomic.Int64
	// unshown is the rest of a running transaction, for MONITOR, which has seen the first of them if scriptShown.
	unshown     []store.Call
	scriptShown bool
}

type commandCounts struct {
	id    command.ID
	calls int32
	took  time.Duration
}

// Init must come first.
func (r *Recorder) Init(o *Observer, peer Peer, client *store.Client, sampler keystats.Sampler) {
	r.observer, r.peer, r.client, r.Sampler = o, peer, client, sampler
}

// Commands counts the connection's published calls.
func (r *Recorder) Commands() int64 { return r.commands.Load() }

func (r *Recorder) db() int { return int(r.client.DB.Load()) }

// Record accounts for an answered call.
func (r *Recorder) Record(call *store.Call, reply []byte) {
	if len(reply) > 0 && reply[0] == '-' {
		r.observer.stats.CountError(call, reply)
	}
	if call.Spec == nil {
		return
	}
	counts := &r.batch[int(call.Spec.ID)%len(r.batch)]
	if counts.id != call.Spec.ID {
		r.publishCommand(counts)
		counts.id = call.Spec.ID
	}
	counts.calls++
	counts.took += call.Result.Took
	if r.Sampler.IsBulky(len(reply)) {
		r.Sampler.Bulky(r.db(), call.Spec, call.Args, len(reply))
	}
	if len(call.Dependencies) > 0 {
		r.countLoaded(call.Dependencies)
	}
	if call.Result.Took >= r.observer.Threshold() {
		r.observe(call)
	}
}

// countLoaded counts the keys that a call found only because it waited for read-through. A remote
// store gives a Load to a dependency that it resolves itself, which has no Client.
func (r *Recorder) countLoaded(deps []cache.KeyDependency) {
	for i := range deps {
		if dep := &deps[i]; dep.Client != 0 && dep.IsLoaded() && dep.Load.Value.Type != cache.Nil {
			r.observer.stats.Loaded.Add(1)
		}
	}
}

// observe serves the histograms, the slowlog, LATENCY and MONITOR, which share one branch in Record.
func (r *Recorder) observe(call *store.Call) {
	r.observer.recordLatency(call.Spec, call.Result.Took)
	if r.observer.isSlow(call, call.Result.Waited) {
		r.observer.logSlow(call, r.peer.Address(), r.peer.Name())
	}
	if call.Spec == command.Exec && r.observer.HasMonitors() {
		r.ForgetTransaction()
		r.Show(call)
	}
}

// Publish adds what has been gathered to the shared counters.
func (r *Recorder) Publish() {
	if r.L1Hits != 0 {
		r.observer.stats.L1Hits.Add(int64(r.L1Hits))
	}
	if r.L1Misses != 0 {
		r.observer.stats.L1Misses.Add(int64(r.L1Misses))
	}
	r.L1Hits, r.L1Misses = 0, 0
	for i := range r.batch {
		if r.batch[i].calls > 0 {
			r.publishCommand(&r.batch[i])
		}
	}
}

func (r *Recorder) publishCommand(counts *commandCounts) {
	r.observer.countCalls(counts.id, int64(counts.calls), counts.took)
	r.commands.Add(int64(counts.calls))
	counts.calls, counts.took = 0, 0
}
