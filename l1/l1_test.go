package l1

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/cache"
)

var unchanging = cache.NewVersionTable(2)

func newTestCache(t *testing.T, maxBytes int64) *Cache {
	t.Helper()
	c, err := New(maxBytes)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func lookup(c *Cache, scope Scope, request []byte) *Lookup {
	lookups := []Lookup{c.NewLookup(scope, request)}
	c.Resolve(lookups, unchanging)
	return &lookups[0]
}

// keep asks until the request is hot, and stores its reply.
func keep(c *Cache, scope Scope, request, reply []byte) {
	for {
		if lookup := lookup(c, scope, request); lookup.Hot {
			c.Fill(lookup, reply, unchanging.Of(1))
			c.replies.Wait()
			return
		}
	}
}

func found(c *Cache, scope Scope, request []byte) []byte {
	reply, _ := lookup(c, scope, request).Found()
	return reply
}

func TestAReplyBelongsToItsDatabaseAndProtocol(t *testing.T) {
	c, request, reply := newTestCache(t, 1<<20), []byte("HGETALL h"), bytes.Repeat([]byte("r"), 200)
	if lookup(c, Scope{}, request).Hot {
		t.Fatal("hot at first sight")
	}
	keep(c, Scope{}, request, reply)
	if !bytes.Equal(found(c, Scope{}, request), reply) {
		t.Fatal("the reply was not kept")
	}
	for range hottest {
		if found(c, Scope{DB: 1}, request) != nil || found(c, Scope{RESP3: true}, request) != nil {
			t.Fatal("another scope got the reply")
		}
	}
}

func TestRepliesStayWithinTheLimitAlsoAsTheyGrow(t *testing.T) {
	const limit = 256 << 10
	c := newTestCache(t, limit)
	for size := 200; size < limit/20; size *= 2 {
		for i := range 200 {
			request := fmt.Append(nil, "LRANGE ", i)
			for range 2 * staleCost {
				lookup(c, Scope{}, request)
			}
			keep(c, Scope{}, request, make([]byte, size))
		}
		reachable := 0
		for i := range c.filter {
			if e := c.filter[i].entry.Load(); e != nil {
				reachable += len(e.content)
			}
		}
		if reachable == 0 || reachable > limit || c.Bytes() > limit {
			t.Fatalf("replies of %d bytes: %d reachable and %d counted, under a limit of %d", size, reachable, c.Bytes(), limit)
		}
	}
}

func TestFindChecksTheVersion(t *testing.T) {
	c, versions := newTestCache(t, 1<<20), cache.NewVersionTable(16)
	find := func(now int64) string {
		l := c.NewLookup(Scope{}, []byte("k"))
		return string(c.Find(&l, versions, now, true))
	}
	l := c.NewLookup(Scope{}, []byte("k"))
	if kept := c.Fill(&l, []byte("v"), versions.Of(3).Until(10)); string(kept) != "v" || find(9) != "v" || find(10) != "" {
		t.Fatalf("kept %q, and found %q before its end and %q at it", kept, find(9), find(10))
	}
	versions.Bump(3)
	if find(0) != "" {
		t.Error("a reply outlived its key's version")
	}
}
