package upstream

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestStartsBeforeTheUpstream(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Redis)
	server.Stop()
	s := start(t, server.URL(), "upstream: {timeout: 200ms}")
	c := s.dial()
	c.Play(`
		PING    => PONG
		SET a 1 => -TRYAGAIN the upstream cannot be reached: ...`)
	s.awaitProblem("connection refused")
	server.Restart()
	c.Await("SET a 1", "OK")
	await(t, "readiness", func() bool { return s.Ready() == nil })
}

func TestLostRepliesAndWrites(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Redis)
	relay := testenv.StartRelay(t, server.Addr)
	s := start(t, "redis://"+relay.Addr, "")
	c, subscriber, watcher := s.dial(), s.dial(), s.dial()
	c.Play(`MSET n 987654320 a text => OK`)
	subscriber.Play(`SUBSCRIBE x => ["subscribe" "x" 1]`)
	watcher.Play(`WATCH a => OK`)

	release := relay.HoldReplyWith(":987654321") // which no heartbeat has
	c.Send("INCR n", "GET a")
	await(t, "the reply to be held", relay.IsHolding)
	relay.Cut()
	release()
	c.Expect("-ERR the connection to the upstream was lost, and the command may or may not have run...", `"text"`)
	c.Play(`GET n => "987654321"`)
	subscriber.ExpectClosed()
	watcher.Send("MULTI", "SET a unwatched", "EXEC", "GET a")
	watcher.Expect("OK", "QUEUED")
	if got := watcher.Next(); got != "nil" && !strings.Contains(got, "connection to the upstream was lost") {
		t.Errorf("EXEC gave %s after its watch was lost", got)
	}
	watcher.Expect(`"text"`)
	if n := s.figure("upstream_errors"); n == 0 {
		t.Error("INFO counts no error")
	}
}

func TestSilentLinkIsDroppedWithL1(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Redis)
	relay := testenv.StartRelay(t, server.Addr)
	s := start(t, "redis://"+relay.Addr, nearKeys+"max_lag: 200ms\nupstream: {timeout: 1s}")
	c := s.dial()
	s.warm(c, "GET k", "nil")
	relay.Swallow()
	server.Do("SET", "k", "new")
	time.Sleep(210 * time.Millisecond)
	if got := c.Do("GET k"); got == "nil" {
		t.Fatal("L1 answered after max_lag")
	}
	s.warm(c, "GET k", `"new"`)
}

func TestSlowUpstreamSlowsReading(t *testing.T) {
	t.Parallel()
	relay := testenv.StartRelay(t, testenv.StartRedis(t, testenv.Redis).Addr)
	c := start(t, "redis://"+relay.Addr, "upstream: {timeout: 1m}").dial()
	c.Play(`SET a 1 => OK`)
	relay.Stall()
	const limit = 128 << 20
	request := fmt.Appendf(nil, "*3\r\n$3\r\nSET\r\n$1\r\na\r\n$65536\r\n%s\r\n", strings.Repeat("v", 65536))
	sent := 0
	for err := error(nil); !errors.Is(err, os.ErrDeadlineExceeded); {
		_ = c.SetWriteDeadline(time.Now().Add(300 * time.Millisecond))
		var n int
		if n, err = c.Write(request[sent%len(request):]); sent > limit || err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("the sidecar took %d bytes that it could not pass on: %v", sent, err)
		}
		sent += n
	}
	relay.Resume()
	for range sent / len(request) {
		c.Expect("OK")
	}
}

func TestDemotedPrimary(t *testing.T) {
	t.Parallel()
	pair := testenv.StartPair(t, testenv.Valkey)
	name := testenv.StartRelay(t, pair.Primary.Addr)
	s := start(t, "redis://"+name.Addr, nearKeys+"upstream: {timeout: 30s}")
	c := s.dial()
	c.Play(`
		SET k 1  => OK
		WAIT 1 0 => 1`)
	s.warm(c, "GET k", `"1"`)
	name.Retarget(pair.Replica.Addr)
	pair.Promote()
	c.Play(`INCR k => 2`)
	pair.Primary.Do("INCR", "k")
	s.warm(c, "GET k", `"3"`)
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	sentinels := testenv.StartSentinels(t, testenv.Redis)
	sentinels.Watchers[2].Kill()
	a, b := start(t, sentinels.URL(), nearKeys), start(t, sentinels.URL(), nearKeys)
	writer, reader := a.dial(), b.dial()
	writer.Play(`
		SET k 1  => OK
		WAIT 1 0 => 1`)
	b.warm(reader, "GET k", `"1"`)
	sentinels.Failover()
	writer.Await("INFO upstream", "addr="+sentinels.Primary.Addr+",up=1")
	writer.Play(`INCR k => 2`)
	b.warm(reader, "GET k", `"2"`)
	if got := sentinels.Primary.Do("GET", "k"); got != "2" {
		t.Errorf("the new primary has %s", got)
	}

	start(t, strings.Replace(sentinels.URL(), "/cache", "/other", 1), "").awaitProblem("Sentinel")
}

func TestScriptKill(t *testing.T) {
	t.Parallel()
	s := start(t, testenv.StartRedis(t, testenv.Redis, "--busy-reply-threshold", "10").URL(), "upstream: {connections: 1, timeout: 1m}")
	stuck := s.dial()
	stuck.Send(`EVAL "while true do end" 0`)
	s.dial().Await("SCRIPT KILL", "OK")
	stuck.Expect("-ERR Script killed by user...")
}
