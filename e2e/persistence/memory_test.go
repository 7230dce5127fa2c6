package persistence

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/engine/persist"
	"github.com/tiercel-cache/tiercel/internal/memory"
)

func usageOf(t *testing.T, c *resptest.Client, key string) int {
	t.Helper()
	bytes, err := strconv.Atoi(regexp.MustCompile(`\d+`).FindString(c.Do("MEMORY USAGE " + key)))
	must(t, err)
	return bytes
}

func TestSnapshotParksWhatMemoryCannotHold(t *testing.T) {
	store := startBare(t, engine.Options{Memory: memory.New(64 << 20)}, persist.Options{})
	c := resptest.Dial(t, store.addr)
	run(t, c, `
		SETRANGE long 3000000 end
		SETRANGE long 1500000 middle
		PEXPIREAT long `+farOff+`
		SET alike "\x00tiercel-dump\x00"
		SETRANGE alike 2000000 end
		BF.RESERVE filter 0.01 2000000
		BF.MADD filter a b c
		`+each(100, "SETRANGE s# 40000 #\n"))
	want := resptest.ReadKeyspace(t, store.addr)
	file := &meddler{meddle: sync.OnceFunc(func() { run(t, c, "DEL long alike filter "+each(100, "s# ")) })}
	must(t, store.Snapshots().Write(t.Context(), file))
	loaded, _ := start(t, withSnapshot(t, file.Bytes()))
	if differences := want.Differences(resptest.ReadKeyspace(t, loaded.Addr)); differences != "" {
		t.Fatalf("%.500s", differences)
	}

	run(t, c, "SETRANGE long 3000000 end")
	t.Setenv("TMPDIR", t.TempDir()+"/missing")
	file = &meddler{meddle: sync.OnceFunc(func() { run(t, c, "BITOP NOT long long") })}
	if err := store.Snapshots().Write(t.Context(), file); err == nil {
		t.Error("a snapshot succeeded with nowhere to park a long string")
	}
}

func TestLoadedDataTakesNoMoreRoom(t *testing.T) {
	t.Parallel()
	const settings = `redis_conf: ["list-compress-depth 1"]`
	dir := t.TempDir()
	c := resptest.Dial(t, apptest.Start(t, settings, "--dir", dir).Addr)
	run(t, c, "ZADD ranks "+each(10_000, "# # ")+"\nRPUSH list "+each(2000, strings.Repeat("x", 100)+" ")+"\nSAVE")
	loaded := resptest.Dial(t, apptest.Start(t, settings, "--dir", imageOf(t, dir)).Addr)
	for _, key := range []string{"ranks", "list"} {
		if before, after := usageOf(t, c, key), usageOf(t, loaded, key); after > before+before/30 {
			t.Errorf("%s took %d bytes, and takes %d once loaded", key, before, after)
		}
	}
}

func TestFullEngineRestartsAfterALargeWrite(t *testing.T) {
	t.Parallel()
	server := startProcess(t, "--max-memory", "128mb")
	c := resptest.Dial(t, server.Addr)
	run(t, c, "CONFIG SET auto-aof-rewrite-percentage 0")
	run(t, c, `EVAL "for i = 1, 160 do redis.call('SET', 'k', ARGV[1]) end" 0 `+strings.Repeat("v", 100_000))
	// A second start has only the log's buffers on its heap, and is filled to the brim.
	server.Kill()
	server.Restart()
	c, keys := resptest.Dial(t, server.Addr), 0
	for !strings.Contains(c.Do(fmt.Sprintf("SETRANGE k%d 500000 v", keys)), "OOM") {
		keys++
	}
	want := c.Do("DBSIZE")
	server.Kill()
	server.Restart()
	if got := resptest.Dial(t, server.Addr).Do("DBSIZE"); got != want || keys < 50 {
		t.Errorf("%d keys fitted; there were %s before the restart, and are %s after it", keys, want, got)
	}
}
