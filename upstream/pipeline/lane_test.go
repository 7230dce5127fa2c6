package pipeline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/fakeredis"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/pipeline"
)

// connsOf returns the connection that each command of one pipeline took.
func connsOf(t *testing.T, r *pipeline.Router, server *fakeredis.Server, lines ...string) (ids []int) {
	t.Helper()
	server.Commands()
	server.Handle(func(c *fakeredis.Conn, _ string) string {
		ids = append(ids, c.ID)
		return "+OK\r\n"
	})
	do(r, lines...)
	if !slices.Equal(server.Commands(), lines) {
		t.Errorf("the commands did not run once each and in order: %.40q", lines)
	}
	return ids
}

func TestReadThatEndsItsConnectionIsTriedAFewTimesApart(t *testing.T) {
	run(t, false, func(t *testing.T, r *pipeline.Router, one, _ *fakeredis.Server) {
		var times []int64
		var bystanders []int
		began := time.Now()
		one.Handle(func(c *fakeredis.Conn, line string) string {
			if line != "GET huge" {
				bystanders = append(bystanders, c.ID)
				return "+OK\r\n"
			}
			times = append(times, time.Since(began).Milliseconds())
			return fakeredis.HangUp
		})
		time.AfterFunc(5*time.Millisecond, func() { do(r, "GET a") })
		want(t, do(r, "GET huge"), "ERR the connection to the upstream was lost on each of 4 tries")
		do(r, "GET a")
		if !slices.Equal(times, []int64{0, 1, 9, 73}) || len(bystanders) != 2 || bystanders[0] != bystanders[1] {
			t.Errorf("it was sent at %d ms, and another client had the connections %d", times, bystanders)
		}
	})
}

func TestLargeRequestLeavesTheSharedConnectionAndKeepsItsPlace(t *testing.T) {
	run(t, false, func(t *testing.T, r *pipeline.Router, one, _ *fakeredis.Server) {
		large := "SET a " + strings.Repeat("v", 1<<20)
		ids := connsOf(t, r, one, "INCR a", large, "GET a", large)
		shared, borrowed := ids[0], ids[1]
		ids = slices.Concat(ids, connsOf(t, r, one, "GET a"), connsOf(t, r, one, large))
		if shared == borrowed || !slices.Equal(ids, []int{shared, borrowed, borrowed, borrowed, shared, borrowed}) {
			t.Errorf("they took the connections %d", ids)
		}
	})
}

func TestLargeRequestFollowsAsk(t *testing.T) {
	run(t, true, func(t *testing.T, r *pipeline.Router, one, two *fakeredis.Server) {
		one.Answer(redirect("ASK", second))
		want(t, do(r, "SET b "+strings.Repeat("v", 1<<20)), "OK")
		want(t, two.Commands(), "ASKING", "SET b")
	})
}

func TestWritesAreKeptApartWhileAReplyMayCloseTheConnection(t *testing.T) {
	run(t, false, func(t *testing.T, r *pipeline.Router, one, _ *fakeredis.Server) {
		conn := func(line string) int { return connsOf(t, r, one, line)[0] }
		wantApart := func(when string, apart bool) {
			t.Helper()
			synctest.Wait()
			read, short, long := conn("GET a"), conn("INCR a"), conn("SET a 1 GET")
			if (read != short) != apart || (long != read && long != short) != apart || conn("SET a get") != short {
				t.Errorf("%s, they took the connections %d, %d and %d", when, read, short, long)
			}
			if mixed := connsOf(t, r, one, "INCR a", "GET a", "INCR a"); !slices.Equal(mixed, []int{short, long, long}) {
				t.Errorf("%s, a pipeline took the connections %d", when, mixed)
			}
		}
		wantApart("at first", false)
		one.ShowOutputLimit(1 << 20)
		time.Sleep(2 * time.Second)
		wantApart("with a limit", true)
		one.ShowOutputLimit(0)
		time.Sleep(2 * time.Second)
		wantApart("without it", false)
	})
}

func TestBulkyReplyLeavesTheSharedConnectionToItsSender(t *testing.T) {
	run(t, false, func(t *testing.T, r *pipeline.Router, one, _ *fakeredis.Server) {
		synctest.Wait()
		var ids []int
		one.Handle(func(c *fakeredis.Conn, line string) string {
			if ids = append(ids, c.ID); line == "GET bulky" {
				return fmt.Sprintf("$%d\r\n%s\r\n", 2*client.Bulky, strings.Repeat("v", 2*client.Bulky))
			}
			return "+OK\r\n"
		})
		sender := r.New()
		sender.Client = new(store.Client)
		for range 3 {
			sender.Reroute()
			sender.Send(opOf("GET bulky"))
			sender.Retire(len(sender.Run()))
			do(r, "GET a")
		}
		first, shared, own := ids[0], ids[1], ids[2]
		if first == shared || own == shared || !slices.Equal(ids, []int{first, shared, own, shared, own, shared}) {
			t.Errorf("they took the connections %d", ids)
		}
	})
}
