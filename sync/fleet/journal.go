package fleet

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/keeper"
	"github.com/tiercel-cache/tiercel/sync/mysql/binlog"
	"github.com/tiercel-cache/tiercel/upstream"
)

const (
	// maxJournalKeys bounds the keys that wait to be dropped. Past it, their policy's generation goes instead.
	maxJournalKeys = 100_000
	// batchKeys is about how many are dropped together.
	batchKeys = 4096
)

// A task is one of the things that a leader must do, in order.
type task struct {
	seq binlog.Seq // it waits until this is visible

	keys   []cache.Key // of one policy
	groups []uint64

	voided   []cache.PolicyID
	channel  string
	messages []string
	verdict  *verdict
}

// A verdict is the end of a round.
type verdict struct {
	round         round
	proved, urged bool
	refused       bool // the server is not a primary
	checkpoint    binlog.Checkpoint
	status        binlog.Status
	demands       *demands
	problems      map[cache.PolicyID]error
	settings      map[cache.PolicyID]uint64
}

// The journal is the store as the scribe sees it. It holds drops back until their changes are visible:
//
//	leader   reads the change, drops the key
//	member                                    takes a lease, reads the old row, stores it
//	MySQL                                                                                  commits
//
// A member cannot know of a change in time to refuse that fill, but a drop that comes after the commit voids it.
type journal struct {
	*upstream.Store
	scribe atomic.Pointer[keeper.Scribe]
	wake   syncx.Signal

	mu    sync.Mutex
	tasks []task
	keys  int
}

func (j *journal) add(t task) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if t.verdict == nil {
		t.seq = j.scribe.Load().Follower.Latest()
	}
	if len(t.keys) > 0 && j.keys > maxJournalKeys {
		t = task{seq: t.seq, voided: []cache.PolicyID{t.keys[0].Policy}}
	}
	j.tasks, j.keys = append(j.tasks, t), j.keys+len(t.keys)
	j.wake.Wake()
}

func (j *journal) Drop(_ context.Context, keys []cache.Key) error {
	if len(keys) == 0 {
		return nil
	}
	t := task{keys: slices.Clone(keys)}
	for i := range t.keys {
		t.keys[i].Name = strings.Clone(keys[i].Name)
	}
	j.add(t)
	return nil
}

func (j *journal) DropGroups(_ context.Context, groups []uint64) error {
	j.add(task{groups: slices.Clone(groups)})
	return nil
}

func (j *journal) DropPolicy(_ context.Context, policy cache.PolicyID) error {
	j.add(task{voided: []cache.PolicyID{policy}})
	return nil
}

func (j *journal) Publish(_ context.Context, channel string, messages []string) error {
	j.add(task{channel: channel, messages: messages})
	return nil
}

// take waits for tasks whose changes are visible. It returns none once ctx has ended.
func (j *journal) take(ctx context.Context) []task {
	const firstLook, slowestLook = 50 * time.Microsecond, 2 * time.Millisecond
	for wait := firstLook; ; {
		tasks, waiting := j.takeVisible()
		switch {
		case len(tasks) > 0:
			return tasks
		case waiting && syncx.Sleep(ctx, wait):
			wait = min(wait+wait/2, slowestLook)
		case !j.wake.Wait(ctx, time.Minute):
			return nil
		}
	}
}

func (j *journal) takeVisible() (tasks []task, waiting bool) {
	visible := j.scribe.Load().Follower.Visible()
	j.mu.Lock()
	defer j.mu.Unlock()
	n, keys := 0, 0
	for ; n < len(j.tasks) && j.tasks[n].seq <= visible && keys < batchKeys; n++ {
		keys += len(j.tasks[n].keys)
	}
	tasks = slices.Clone(j.tasks[:n])
	clear(j.tasks[:n])
	j.tasks, j.keys = j.tasks[n:], j.keys-keys
	// While nothing is visible members still deserve to know why, which a verdict without a proof may say out of turn.
	if i := slices.IndexFunc(j.tasks, func(t task) bool { return t.verdict != nil && !t.verdict.proved }); n == 0 && i >= 0 {
		tasks = append(tasks, j.tasks[i])
		j.tasks = slices.Delete(j.tasks, i, i+1)
	}
	return tasks, len(j.tasks) > 0
}
