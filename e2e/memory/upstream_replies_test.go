package memory

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const noRoom = "-OOM the reply needs more memory..."

func keysUpTo(prefix string, n int) (keys string) {
	for i := range n {
		keys += fmt.Sprintf(" %s%d", prefix, i)
	}
	return keys
}

// startBeforeLargeValues has 60 values of 1 MB under a policy, from k0 on, and a list of as many.
func startBeforeLargeValues(t *testing.T) *process {
	upstream, config := testenv.StartRedis(t, testenv.Redis), filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(config, []byte("policies: [{key: 'k*'}]\nupstream: {timeout: 1m}"), 0o600); err != nil {
		t.Fatal(err)
	}
	upstream.Do("EVAL", "local v = string.rep('v', 2^20) for i = 0, 59 do redis.call('SET', 'k' .. i, v) redis.call('RPUSH', 'list', v) end return 1", "0")
	upstream.Do("SETRANGE", "huge", "150000000", "v")
	p := start(t, 128*megabyte, "--config", config, "--upstream", upstream.URL())
	p.Await("SET small v", "OK")
	return p
}

// expectValues reads a reply that holds so many values, or if it may, the OOM error.
func expectValues(t *testing.T, c *resptest.Client, values int, mayFail bool) {
	t.Helper()
	if reply := c.ReadRaw(); len(reply)/megabyte != values && (!mayFail || !strings.HasPrefix(reply, "-OOM the reply")) {
		t.Errorf("got %d bytes for %d values: %.80q", len(reply), values, reply)
	}
}

func TestUpstreamRepliesThatDoNotFitAreRefused(t *testing.T) {
	p := startBeforeLargeValues(t)
	for range 2 { // L1 has some the second time
		p.Send("MGET" + keysUpTo("k", 30))
		expectValues(t, p.Client, 30, true)
		p.Send("MGET" + keysUpTo("k", 8))
		expectValues(t, p.Client, 8, false)
	}
	p.Send("INCR n", "GET huge", "INCR n", "LRANGE list 0 -1", "MGET"+strings.Repeat(" k0", 200))
	p.Expect("1", noRoom, "2", noRoom, noRoom)
	p.Send("MULTI", "GET n", "LRANGE list 0 -1", "EXEC")
	p.Expect("OK", "QUEUED", "QUEUED", noRoom)
	p.Send("LRANGE list 1 16")
	expectValues(t, p.Client, 16, false)
	eventually(t, "all is given back", func() bool { return p.info("mem_clients_normal") < megabyte })
}

func TestManyLargeUpstreamRepliesCloseNoClient(t *testing.T) {
	p := startBeforeLargeValues(t)
	var reading sync.WaitGroup
	for i := range 12 {
		c := resptest.Dial(t, p.Addr)
		reading.Go(func() {
			for range 3 {
				c.Send(fmt.Sprint("LRANGE list 1 ", i+1), "MGET"+keysUpTo("k", i+1), "GET small")
				expectValues(t, c, i+1, true)
				expectValues(t, c, i+1, true)
				c.Expect(`"v"`)
			}
		})
	}
	reading.Wait()
}

func TestRowsThatDoNotFitAreRefusedBeforeAnUpstream(t *testing.T) {
	db, config := testenv.StartDatabase(t, testenv.MariaDB), filepath.Join(t.TempDir(), "config.yaml")
	db.Exec("CREATE TABLE item (id INT PRIMARY KEY, body LONGTEXT); INSERT INTO item SELECT seq, REPEAT('v', 1048576) FROM seq_0_to_29")
	const settings = "max_lag: 1m\npolicies: [{key: 'k:<id>', table: item, load: json}]\nupstream: {timeout: 1m}"
	if err := os.WriteFile(config, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	p := start(t, 128*megabyte, "--config", config, "--upstream", testenv.StartRedis(t, testenv.Redis).URL(), "--mysql", db.URL())
	p.Await("CACHE.SYNC 60000", "OK")
	var gets []string
	for i := range 30 {
		gets = append(gets, fmt.Sprint("GET k:", i))
		p.Send(gets[i])
		expectValues(t, p.Client, 1, false)
	}
	for range 2 {
		p.Send("MGET" + keysUpTo("k:", 30))
		expectValues(t, p.Client, 30, true)
	}
	p.Send(gets...)
	for i := range gets {
		expectValues(t, p.Client, 1, i > 0) // unread replies may crowd out later ones
	}
}

func TestStalledReadersGiveWayToAnUpstreamReply(t *testing.T) {
	p := startBeforeLargeValues(t)
	for range 3 {
		stalled := resptest.Dial(t, p.Addr)
		stalled.Send("LRANGE list 1 10")
		if _, err := stalled.Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
	}
	eventually(t, "a large reply fits", func() bool {
		p.Send("LRANGE list 1 14")
		return len(p.ReadRaw()) > 14*megabyte
	})
}
