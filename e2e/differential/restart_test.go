package differential

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// After random requests of each family, the same keyspace must come back from the log alone, from a
// snapshot that was taken in the middle of them, and from a journey through Redis.
func TestRestartsKeepTheKeyspace(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t, testenv.Redis)
	v := startReference(t).version
	for _, f := range families {
		t.Run(f.name, func(t *testing.T) {
			g := newGenerator(f, v)
			for seed := range seeds(t.Name(), 1) {
				t.Run("", func(t *testing.T) {
					t.Logf("replay with -run 'TestRestarts/%s' -seed %d", f.name, seed)
					checkRestarts(t, g.round(seed), g.round(seed+1), redis, !v.before("7.4"))
				})
			}
		})
	}
}

func checkRestarts(t *testing.T, first, second []step, redis *testenv.RedisServer, throughRedis bool) {
	dir := t.TempDir()
	original := apptest.Start(t, "", "--dir", dir)
	c := dial(original.Addr)
	defer c.close()
	expectKept := func(dir string) {
		t.Helper()
		image := filepath.Join(t.TempDir(), "data") // what a kill would leave
		if err := os.CopyFS(image, os.DirFS(dir)); err != nil {
			t.Fatal(err)
		}
		restarted := apptest.Start(t, "", "--dir", image)
		defer restarted.Close()
		resptest.ExpectSameKeyspace(t, original.Addr, restarted.Addr)
	}

	play(c, first)
	expectKept(dir)

	operator := resptest.Dial(t, original.Addr)
	operator.Send("SAVE")
	play(c, second)
	operator.Expect("OK")
	expectKept(dir)

	if !throughRedis {
		return
	}
	operator.Play("SAVE => OK")
	redis.Kill()
	moveSnapshot(t, dir, redis.Dir)
	redis.Restart()
	resptest.ExpectSameKeyspace(t, original.Addr, redis.Addr)
	resptest.Dial(t, redis.Addr).Play("SAVE => OK")
	imported := t.TempDir()
	moveSnapshot(t, redis.Dir, imported)
	expectKept(imported)
}

func play(c *client, steps []step) {
	for _, step := range steps {
		if !slices.ContainsFunc(step.requests, request.isPause) {
			c.send(step.requests...)
			for range step.requests {
				c.receive()
			}
			continue
		}
		for _, r := range step.requests {
			if r.isPause() {
				time.Sleep(pauseLength)
			} else {
				c.do(r.args...)
			}
		}
	}
}

func moveSnapshot(t *testing.T, from, to string) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(from, "dump.rdb"))
	if err == nil {
		err = os.WriteFile(filepath.Join(to, "dump.rdb"), data, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}
