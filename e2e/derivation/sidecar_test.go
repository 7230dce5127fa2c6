package derivation

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// A deployment is the embedded engine or a fleet.
type deployment struct {
	name     string
	sidecars []*redis.Client
}

// deploy starts both. They leave out the rule that `without` names, if any.
func deploy(t *testing.T, config, without string) []*deployment {
	upstream := fmt.Sprintf("upstream: {url: %q, timeout: 30s}\n", testenv.StartRedis(t, testenv.Valkey).URL())
	return []*deployment{
		{"embedded", []*redis.Client{startSidecar(t, config+"engine: {persistence: none}\n", without)}},
		{"fleet", []*redis.Client{startSidecar(t, config+upstream, without), startSidecar(t, config+upstream, without)}},
	}
}

func startSidecar(t *testing.T, config, without string) *redis.Client {
	server := testenv.Start(t, testenv.Spec{
		Prepare: func(dir string) error { return os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(config), 0o600) },
		Command: func(s *testenv.Server) []string {
			return []string{"env", "WITHOUT=" + without, program, "--config", "config.yaml", "--listen", s.Addr, "--admin", "off"}
		},
	})
	c := redis.NewClient(&redis.Options{Addr: server.Addr, ReadTimeout: time.Minute, MaxRetries: -1})
	t.Cleanup(func() { c.Close() })
	return c
}

func (d *deployment) sync(t *testing.T) {
	for _, c := range d.sidecars {
		if err := c.Do(t.Context(), "CACHE.SYNC", 0).Err(); err != nil {
			t.Fatalf("%s: CACHE.SYNC: %v", d.name, err)
		}
	}
}

// readAll reads each policy's keys through one of the sidecars. Errors are in the replies.
func (d *deployment) readAll(ctx context.Context, sidecar int, policies []*policy) map[*key]redis.Cmder {
	replies := map[*key]redis.Cmder{}
	pipe := d.sidecars[sidecar%len(d.sidecars)].Pipeline()
	for _, p := range policies {
		for _, k := range p.keys {
			replies[k] = p.read(ctx, pipe, k.name)
		}
	}
	_, _ = pipe.Exec(ctx)
	return replies
}

var missCount = regexp.MustCompile(`,misses=(\d+),`)

// misses returns how many reads have found no copy.
func (d *deployment) misses(t *testing.T) (sum int) {
	for _, c := range d.sidecars {
		for _, match := range missCount.FindAllStringSubmatch(c.Info(t.Context(), "cache").Val(), -1) {
			n, _ := strconv.Atoi(match[1])
			sum += n
		}
	}
	return sum
}
