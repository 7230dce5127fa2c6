package upstream

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// nearKeys lets the keys that start with k into L1.
const nearKeys = "policies: [{key: 'k*'}]\n"

type sidecar struct {
	*apptest.Tiercel
	t *testing.T
}

func start(t *testing.T, url, yaml string) sidecar {
	t.Helper()
	if !strings.Contains(yaml, "upstream:") {
		yaml += "\nupstream: {timeout: 30s}" // a busy machine must not look like a silent server
	}
	return sidecar{apptest.Start(t, yaml, "--upstream", url), t}
}

func (s sidecar) dial() *resptest.Client { return resptest.Dial(s.t, s.Addr) }

// figure returns a number from INFO.
func figure(t *testing.T, info, name string) int {
	t.Helper()
	found := regexp.MustCompile(`(?:\\n|\n|,|:)` + name + `[:=](\d+)`).FindStringSubmatch(info)
	if found == nil {
		t.Fatalf("no %s in %s", name, info)
	}
	n, _ := strconv.Atoi(found[1])
	return n
}

func (s sidecar) figure(name string) int {
	s.t.Helper()
	c := s.dial()
	defer c.Close()
	return figure(s.t, c.Do("INFO"), name)
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

// awaitProblem waits until the sidecar gives a reason for not being ready, and returns the whole of it.
func (s sidecar) awaitProblem(part string) (problem string) {
	s.t.Helper()
	await(s.t, "a problem with "+part, func() bool {
		problem = fmt.Sprint(s.Ready())
		return strings.Contains(problem, part)
	})
	return problem
}

// warm repeats a read until L1 answers it as wanted.
func (s sidecar) warm(c *resptest.Client, command, want string) {
	s.t.Helper()
	await(s.t, "L1 to answer "+command+" with "+want, func() bool {
		before := s.figure("l1_hits")
		return c.Do(command) == want && s.figure("l1_hits") > before
	})
}

// standaloneAndCluster runs body before each, with the server that has key k.
func standaloneAndCluster(t *testing.T, body func(t *testing.T, url string, direct *testenv.RedisServer)) {
	t.Run("standalone", func(t *testing.T) {
		t.Parallel()
		server := testenv.StartRedis(t, testenv.Valkey)
		body(t, server.URL(), server)
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		cluster := testenv.StartCluster(t, testenv.Redis)
		shard, _ := cluster.ShardOf("k")
		body(t, cluster.URL(), shard.Primary)
	})
}
