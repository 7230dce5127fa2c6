package operations

import (
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
)

func TestMaxClients(t *testing.T) {
	onBoth(t, func(_ *testing.T, dial dialer) {
		c := dial()
		c.Await("INFO clients", `connected_clients:1\r`)
		c.Play("CONFIG SET maxclients 2 => OK")
		second := dial()
		second.Play("PING => PONG")
		dial().Expect("-ERR max number of clients reached")
		second.Close()
		c.Await("INFO clients", `connected_clients:1\r`)
		dial().Play("PING => PONG")
	})
}

func TestIdleTimeoutSparesThoseWhoWait(t *testing.T) {
	t.Parallel()
	dial := start(t, "")
	subscriber, waiter := dial(), dial()
	subscriber.Play("HELLO 3 => {...\n" + `SUBSCRIBE news => >["subscribe" "news" 1]`)
	waiter.Send("BLPOP q 0")
	awaitBlocked(subscriber, 1)
	subscriber.Play("CONFIG SET timeout 1 => OK")
	dial().ExpectClosed()
	subscriber.Play("CONFIG SET timeout 0 => OK")
	dial().Play("RPUSH q x => 1\n PUBLISH news hi => 1")
	waiter.Expect(`["q" "x"]`)
}

// sendUntilClosed fails if the server takes it all and stays open.
func sendUntilClosed(t *testing.T, c *resptest.Client, request string) {
	t.Helper()
	_ = c.SetDeadline(time.Now().Add(30 * time.Second))
	_, _ = io.WriteString(c, request)
	awaitClosed(t, c)
}

func awaitClosed(t *testing.T, c *resptest.Client) {
	t.Helper()
	_ = c.SetDeadline(time.Now().Add(30 * time.Second))
	if _, err := io.Copy(io.Discard, c); os.IsTimeout(err) {
		t.Fatal("the connection is still open")
	}
}

func setRequest(size int) string {
	return fmt.Sprintf("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n%s\r\n", size, strings.Repeat("v", size))
}

func TestLimitsOnInput(t *testing.T) {
	t.Parallel()
	dial := start(t, "redis_conf: [proto-max-bulk-len 3mb, client-query-buffer-limit 2mb]")
	for request, reply := range map[string]string{"*1\r\n$3145729\r\n": "invalid bulk length", "*32769\r\n": "invalid multibulk length"} {
		c := dial()
		c.SendRaw(request)
		c.Expect("-ERR Protocol error: " + reply)
		c.ExpectClosed()
	}
	sendUntilClosed(t, dial(), setRequest(2<<20))
	sendUntilClosed(t, dial(), "MULTI\r\n"+strings.Repeat(setRequest(100<<10), 25))
	sendUntilClosed(t, dial(), "BLPOP q 0\r\n"+strings.Repeat("PING\r\n", 400_000))
	c := dial()
	c.Play("EXISTS k => 0")
	c.SendRaw(strings.Repeat(setRequest(1<<20), 4))
	c.Expect("OK", "OK", "OK", "OK")
	c.Await("INFO stats", `client_query_buffer_limit_disconnections:3\r`)
}

func TestASubscriberThatNeverReadsIsClosed(t *testing.T) {
	t.Parallel()
	dial := start(t, "")
	c, deaf, reader := dial(), dial(), dial()
	deaf.Play(`SUBSCRIBE news => ["subscribe" "news" 1]`)
	reader.Play(`SUBSCRIBE news => ["subscribe" "news" 1]`)
	payload := strings.Repeat("m", 1<<20)
	publish := fmt.Sprintf("*3\r\n$7\r\nPUBLISH\r\n$4\r\nnews\r\n$%d\r\n%s\r\n", len(payload), payload)
	heard := ""
	for range 100 {
		c.SendRaw(publish)
		if heard = c.Next(); !strings.HasSuffix(reader.ReadRaw(), payload+"\r\n") {
			t.Fatal("the reader missed a message")
		}
	}
	if heard != "1" || info(t, c, "client_output_buffer_limit_disconnections") != 1 {
		t.Fatalf("%s subscribers are left, want 1", heard)
	}
	awaitClosed(t, deaf)
	c.Await("INFO memory", `mem_clients_normal:0\r`)
}

func TestSoftLimitOnOutput(t *testing.T) {
	t.Parallel()
	dial := start(t, "redis_conf: [client-output-buffer-limit normal 0 1mb 0]")
	c, deaf := dial(), dial()
	c.Play("SETRANGE k 1048575 x => 1048576")
	deaf.SendRaw(strings.Repeat("GET k\r\n", 30))
	c.Await("INFO stats", "client_output_buffer_limit_disconnections:1")
}

func TestTheLargestHoldersAreEvicted(t *testing.T) {
	t.Parallel()
	dial := start(t, "redis_conf: [maxmemory-clients 40mb]")
	c, spared, small, large := dial(), dial(), dial(), dial()
	c.Play("SETRANGE k 1048575 x => 1048576")
	spared.Play("CLIENT NO-EVICT on => OK")
	spared.SendRaw(strings.Repeat("GET k\r\n", 30))
	small.SendRaw("ECHO ")
	c.Await("INFO commandstats", "cmdstat_get:calls=30,")
	large.SendRaw(strings.Repeat("GET k\r\n", 60))
	c.Await("INFO stats", "evicted_clients:1")
	awaitClosed(t, large)
	small.SendRaw("alive\r\n")
	small.Expect(`"alive"`)
	for range 30 {
		spared.ReadRaw()
	}
}

var idleConnections = flag.Int("idle", 500, "how many idle connections to measure")

// The figure includes the test's own end of each connection. The test is not parallel, so nothing else allocates.
func TestIdleConnectionsAreSmall(t *testing.T) {
	inUse := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the pools
		runtime.ReadMemStats(&m)
		return int(m.HeapInuse + m.StackInuse)
	}
	addr := apptest.Start(t, "").Addr
	before, reply := inUse(), make([]byte, len("+OK\r\n"))
	for range *idleConnections {
		c := resptest.Dial(t, addr)
		c.SendRaw(setRequest(20 << 10))
		if _, err := io.ReadFull(c, reply); err != nil || string(reply) != "+OK\r\n" {
			t.Fatalf("got %q, %v", reply, err)
		}
	}
	each := (inUse() - before) / *idleConnections
	if t.Logf("%d bytes each", each); each > 20_000 {
		t.Error("want 20 KB at most")
	}
}

func TestRaisingMaxMemoryLetsTransactionsQueueAgain(t *testing.T) {
	onBoth(t, func(_ *testing.T, dial dialer) {
		dial().Play(`
			CONFIG SET maxmemory 1 => OK
			SET k v => -OOM...
			CONFIG SET maxmemory 0 => OK
			MULTI => OK
			SET k v => QUEUED
			EXEC => [OK]`)
	})
}
