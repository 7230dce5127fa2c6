package fleet

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/invalidate"
	"github.com/tiercel-cache/tiercel/sync/source"
)

const (
	// The keys and groups that wait to be dropped may take a share of the memory. Past it, their policy's generation goes instead.
	queueShare, largestQueue = 32, 16 << 20
	// batchKeys is about how many are dropped together.
	batchKeys = 4096
)

// A task is one of the things that a leader must do, in order.
type task struct {
	seq source.Seq // it waits until this is visible

	policy cache.PolicyID // of the keys and groups
	keys   []cache.Key
	groups cache.GroupDrop

	revoked  []cache.PolicyID
	channel  string
	messages []string
	result   *checkpointResult
}

func (t *task) size() int {
	return len(t.keys) + len(t.groups.Rows) + len(t.groups.Ranges) + len(t.groups.Parents)
}

// bytes is about how much memory its keys and groups take.
func (t *task) bytes() int64 {
	const keyBytes, groupBytes = 128, 8
	bytes := groupBytes * (t.size() - len(t.keys))
	for i := range t.keys {
		bytes += keyBytes + len(t.keys[i].Name)
	}
	return int64(bytes)
}

// A checkpointResult is the outcome of one checkpoint epoch.
type checkpointResult struct {
	epoch             checkpointEpoch
	synced, requested bool
	refused           bool // the server is not a primary
	checkpoint        source.Checkpoint
	status            source.Status
	config            *mergedConfig
	reports           map[cache.PolicyID]invalidate.Report
}

// invalidationQueue is the Invalidator's store. It delays invalidations until their changes are visible:
//
//	leader   reads the change, drops the key
//	member                                    takes a lease, reads the old row, stores it
//	MySQL                                                                                  commits
//
// A member cannot know of a change in time to refuse that fill, but a drop that comes after the commit revokes its lease.
type invalidationQueue struct {
	log  source.Log
	wake syncx.Signal
	room int64

	mu    sync.Mutex
	tasks []task
	bytes int64
}

func newInvalidationQueue(log source.Log, memory int64) *invalidationQueue {
	return &invalidationQueue{log: log, wake: syncx.NewSignal(), room: min(memory/queueShare, largestQueue)}
}

func (q *invalidationQueue) add(t task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.result == nil {
		t.seq = q.log.Latest()
	}
	if t.size() > 0 && q.bytes > q.room {
		t = task{seq: t.seq, revoked: []cache.PolicyID{t.policy}}
	}
	q.tasks, q.bytes = append(q.tasks, t), q.bytes+t.bytes()
	q.wake.Wake()
}

func (q *invalidationQueue) Drop(_ context.Context, keys []cache.Key) error {
	if len(keys) == 0 {
		return nil
	}
	t := task{policy: keys[0].Policy, keys: slices.Clone(keys)}
	for i := range t.keys {
		t.keys[i].Name = strings.Clone(keys[i].Name)
	}
	q.add(t)
	return nil
}

func (q *invalidationQueue) DropGroups(_ context.Context, drop cache.GroupDrop) error {
	drop.Rows, drop.Ranges, drop.Parents = slices.Clone(drop.Rows), slices.Clone(drop.Ranges), slices.Clone(drop.Parents)
	q.add(task{policy: drop.Policy, groups: drop})
	return nil
}

func (q *invalidationQueue) DropPolicy(_ context.Context, policy cache.PolicyID) error {
	q.add(task{revoked: []cache.PolicyID{policy}})
	return nil
}

func (q *invalidationQueue) Publish(_ context.Context, channel string, messages []string) error {
	q.add(task{channel: channel, messages: messages})
	return nil
}

// take waits for tasks whose changes are visible. It returns none once ctx has ended.
func (q *invalidationQueue) take(ctx context.Context) []task {
	const firstLook, slowestLook = 50 * time.Microsecond, 2 * time.Millisecond
	for wait := firstLook; ; {
		tasks, waiting := q.takeVisible()
		switch {
		case len(tasks) > 0:
			return tasks
		case waiting && syncx.Sleep(ctx, wait):
			wait = min(wait+wait/2, slowestLook)
		case !q.wake.Wait(ctx, time.Minute):
			return nil
		}
	}
}

func (q *invalidationQueue) takeVisible() (tasks []task, waiting bool) {
	visible := q.log.Visible()
	q.mu.Lock()
	defer q.mu.Unlock()
	n, keys := 0, 0
	for ; n < len(q.tasks) && q.tasks[n].seq <= visible && keys < batchKeys; n++ {
		keys, q.bytes = keys+q.tasks[n].size(), q.bytes-q.tasks[n].bytes()
	}
	tasks = slices.Clone(q.tasks[:n])
	clear(q.tasks[:n])
	q.tasks = q.tasks[n:]
	// While nothing is visible members still need the reason, so the result of a failed checkpoint may jump the queue.
	if i := slices.IndexFunc(q.tasks, func(t task) bool { return t.result != nil && !t.result.synced }); n == 0 && i >= 0 {
		tasks = append(tasks, q.tasks[i])
		q.tasks = slices.Delete(q.tasks, i, i+1)
	}
	return tasks, len(q.tasks) > 0
}
