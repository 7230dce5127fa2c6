package soak

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
)

type counts struct{ sent, answered, refused, failed int }

func (c counts) String() string {
	return fmt.Sprintf("%d sent, %d answered, %d refused with OOM, %d with other errors", c.sent, c.answered, c.refused, c.failed)
}

// A tally counts what became of requests.
type tally struct {
	mu sync.Mutex
	// large is the requests of 64 KB or more, and those with such a reply.
	all, large  counts
	answered    map[string]int // by command
	errors      map[string]int // by their first words
	requestSize int
	replySize   int
}

func newTally() *tally { return &tally{answered: map[string]int{}, errors: map[string]int{}} }

func (c *counts) add(r reply) {
	switch c.sent++; {
	case !r.isError():
		c.answered++
	case r.isOOM():
		c.refused++
	default:
		c.failed++
	}
}

func (t *tally) add(sent request, r reply) {
	name, size := sent.name(), sent.size()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.all.add(r)
	if max(size, r.size) >= 64<<10 {
		t.large.add(r)
	}
	t.requestSize, t.replySize = t.requestSize+size-requestOverhead, t.replySize+r.size
	if r.isError() {
		t.errors[r.last[:min(len(r.last), 40)]]++
	} else {
		t.answered[name]++
	}
}

func (t *tally) commonErrors(most int) (text string) {
	errors := slices.SortedFunc(maps.Keys(t.errors), func(a, b string) int { return cmp.Compare(t.errors[b], t.errors[a]) })
	for _, e := range errors[:min(most, len(errors))] {
		text += fmt.Sprintf("\n%8d %s", t.errors[e], e)
	}
	return text
}
