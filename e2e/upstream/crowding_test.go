package upstream

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// Together the requests are twice the limit on clients' buffers.
func TestLargeWritersTakeTurnsAndLoseNothing(t *testing.T) {
	t.Parallel()
	const writers, requests, size = 16, 4, 250_000
	server := testenv.StartRedis(t, testenv.Valkey)
	s, direct := start(t, server.URL(), "redis_conf: [maxmemory-clients 8mb]"), resptest.Dial(t, server.Addr)
	s.dial().Await("SET k v", "OK")
	direct.Play("CLIENT PAUSE 100 WRITE => OK")

	var sending sync.WaitGroup
	defer sending.Wait()
	clients := make([]*resptest.Client, writers)
	for i := range clients {
		clients[i] = s.dial()
		clients[i].Play("CLIENT NO-EVICT on => OK") // it may borrow a large buffer that another test has left
		sending.Go(func() {
			request := fmt.Sprintf("*3\r\n$6\r\nAPPEND\r\n$2\r\n%02d\r\n$%d\r\n%s\r\n", i, size, strings.Repeat(fmt.Sprintf("%02d", i), size/2))
			if _, err := clients[i].Write([]byte(strings.Repeat(request, requests))); err != nil {
				t.Error(err)
			}
		})
	}
	for i, c := range clients {
		for n := range requests {
			c.Expect(fmt.Sprint((n + 1) * size))
		}
		direct.Play(fmt.Sprintf(`EVAL "return redis.call('GET', KEYS[1]) == KEYS[1]:rep(%d)" 1 %02d => 1`, requests*size/2, i))
	}
}
