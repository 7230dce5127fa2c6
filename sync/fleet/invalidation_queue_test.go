package fleet

import (
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// position is a source.Log of which the queue asks only this much.
type position struct {
	source.Log
	latest, visible source.Seq
}

func (p *position) Latest() source.Seq  { return p.latest }
func (p *position) Visible() source.Seq { return p.visible }

// A good checkpoint says that everything before it is done. A failed one only carries the reason.
func TestOnlyAFailedCheckpointJumpsTheQueue(t *testing.T) {
	log := &position{latest: 2, visible: 1}
	q := newInvalidationQueue(log, 96<<20)
	good, failed := &checkpointResult{synced: true}, &checkpointResult{}
	q.add(task{revoked: []cache.PolicyID{1}})
	q.add(task{result: good})
	q.add(task{result: failed})
	if tasks, _ := q.takeVisible(); len(tasks) != 1 || tasks[0].result != failed {
		t.Errorf("before the change is visible: %+v", tasks)
	}
	if tasks, waiting := q.takeVisible(); len(tasks) != 0 || !waiting {
		t.Errorf("then: %+v, waiting %t", tasks, waiting)
	}
	log.visible = 2
	if tasks, waiting := q.takeVisible(); len(tasks) != 2 || tasks[1].result != good || waiting {
		t.Errorf("once it is: %+v, waiting %t", tasks, waiting)
	}
}

func TestAFullQueueRevokesThePolicy(t *testing.T) {
	q := newInvalidationQueue(&position{}, 96<<20)
	keys := slices.Repeat([]cache.Key{{Name: strings.Repeat("k", 200), Policy: 7}}, batchKeys)
	const fitting = 3 // of 1.3 MB each, so the third passes the room of 3 MB
	for range fitting + 1 {
		if err := q.Drop(t.Context(), keys); err != nil {
			t.Fatal(err)
		}
	}
	for range fitting {
		if tasks, _ := q.takeVisible(); len(tasks) != 1 || len(tasks[0].keys) != batchKeys {
			t.Fatalf("a batch has %d tasks", len(tasks))
		}
	}
	if tasks, _ := q.takeVisible(); len(tasks) != 1 || !slices.Equal(tasks[0].revoked, []cache.PolicyID{7}) || q.bytes != 0 {
		t.Errorf("the last is %+v, with %d bytes left", tasks, q.bytes)
	}
}

// The invalidator reuses the bytes of the names.
func TestTheQueueKeepsItsOwnNames(t *testing.T) {
	q, name := newInvalidationQueue(&position{}, 96<<20), []byte("user:1")
	err := q.Drop(t.Context(), []cache.Key{{Name: unsafex.String(name)}})
	clear(name)
	if tasks, _ := q.takeVisible(); err != nil || tasks[0].keys[0].Name != "user:1" {
		t.Errorf("got %+v, %v", tasks, err)
	}
}

// The invalidator reuses their slices.
func TestGroupsReachTheUpstreamAsTheyWereQueued(t *testing.T) {
	q, groups := newInvalidationQueue(&position{}, 96<<20), []uint64{1, 2, 3}
	err := q.DropGroups(t.Context(), cache.GroupDrop{Rows: groups[:1], Ranges: groups[1:2], Parents: groups[2:]})
	clear(groups)
	tasks, _ := q.takeVisible()
	drops, _, _ := gather(tasks, &mergedConfig{})
	if err != nil || !slices.Equal(drops.Groups, []uint64{1, 2}) || !slices.Equal(drops.Parents, []uint64{3}) {
		t.Errorf("got %+v, %v", drops, err)
	}
}
