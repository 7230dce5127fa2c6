package upstream

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// amidBystanders sends a request several times. Until each is answered, other clients write and read, and must get every reply.
func amidBystanders(t *testing.T, s sidecar, request, reply string) {
	t.Helper()
	sender, writer, reader, mixed := s.dial(), s.dial(), s.dial(), s.dial()
	writer.Play("MSET n 0 m 0 small v => OK")
	for n, round := 0, 0; round < 3 && !t.Failed(); round++ {
		answered := make(chan struct{})
		go func() {
			defer close(answered)
			sender.SendRaw(request)
			sender.Expect(reply)
		}()
		for waiting := true; waiting && !t.Failed(); {
			n++
			writer.Send("INCR n")
			reader.Send("GET small")
			mixed.Send("GET small", "INCR m", "GET m")
			writer.Expect(strconv.Itoa(n))
			reader.Expect(`"v"`)
			mixed.Expect(`"v"`, strconv.Itoa(n), fmt.Sprintf(`"%d"`, n))
			select {
			case <-answered:
				waiting = false
			default:
			}
		}
		<-answered
	}
	sender.Play(`GET small => "v"`)
}

const oneConnection = "upstream: {connections: 1, timeout: 30s}"

func TestReplyOverTheUpstreamsLimitCostsOnlyItsSender(t *testing.T) {
	t.Parallel()
	for _, right := range []string{"+config|get", "-config|get"} {
		t.Run(right, func(t *testing.T) {
			t.Parallel()
			testReplyOverTheLimit(t, right)
		})
	}
}

func testReplyOverTheLimit(t *testing.T, right string) {
	server := testenv.StartRedis(t, testenv.Redis, "--client-output-buffer-limit", "normal 8mb 0 0", "--user", "default", "on", "nopass", "~*", "&*", "+@all", right)
	s, direct := start(t, server.URL(), oneConnection), resptest.Dial(t, server.Addr)
	direct.Play("SETRANGE huge 10000000 v => 10000001")
	await(t, "the first heartbeat", func() bool { return s.Ready() == nil })
	amidBystanders(t, s, "GET huge\r\n", "-ERR the connection to the upstream was lost on each of 4 tries...")
	if closed := figure(t, direct.Do("INFO stats"), "client_output_buffer_limit_disconnections"); closed != 3*4 {
		t.Errorf("three reads closed %d connections", closed)
	}
	amidBystanders(t, s, `EVAL "redis.call('INCR', 'runs') return redis.call('GET', 'huge')" 0`+"\r\n", "-ERR the connection to the upstream was lost, and the command may...")
	direct.Play(`GET runs => "3"`)
}

func TestRequestOverTheUpstreamsLimitCostsOnlyItsSender(t *testing.T) {
	t.Parallel()
	set := fmt.Sprintf("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n%s\r\n", 2<<20, strings.Repeat("v", 2<<20))
	for setting, reply := range map[string]string{
		"proto-max-bulk-len":        "-ERR Protocol error: invalid bulk length",
		"client-query-buffer-limit": "-ERR the connection to the upstream was lost...",
	} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			s := start(t, testenv.StartRedis(t, testenv.Redis, "--"+setting, "1mb", "--user", "default", "on", "nopass", "~*", "+@all", "-config|get").URL(), oneConnection)
			amidBystanders(t, s, set, reply)
		})
	}
}
