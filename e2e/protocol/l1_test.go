package protocol

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
)

var padding = strings.Repeat("p", 200) // makes a reply worth keeping

// warm repeats a read until L1 answers it.
func warm(c *resptest.Client, read string) {
	for c.Play("CONFIG RESETSTAT => OK"); strings.Contains(c.Do("INFO stats"), `l1_hits:0\r`); {
		c.Do(read)
	}
}

func TestEveryKindOfChangeReachesL1(t *testing.T) {
	c := start(t, "")()
	for _, change := range [][]string{
		{"HSET h f new"}, {"DEL h"}, {"RENAME h g"}, {"SET g 1", "RENAME g h"}, {"MOVE h 1"}, {"SWAPDB 0 1"}, {"FLUSHDB"},
		{"SELECT 1"}, {"HELLO 3"}, {"MULTI", "HDEL h f", "EXEC"}, {"HGETDEL h FIELDS 1 f"}, {"PEXPIRE h 0"},
	} {
		c.Play("RESET => RESET\nFLUSHALL => OK\nHSET h f " + padding + " => 1")
		warm(c, "HGETALL h")
		// Once with a hit at the head of the pipeline, and once with it behind the change.
		c.Send(append(append([]string{"HGETALL h"}, change...), "HGETALL h")...)
		old := c.ReadRaw()
		for range change {
			c.Next()
		}
		if c.ReadRaw() == old || c.Do("HGETALL h") == `["f" "`+padding+`"]` {
			t.Errorf("the old reply outlived %v", change)
		}
	}
}

func TestL1HonoursDeadlines(t *testing.T) {
	c := start(t, "")()
	for _, expire := range []string{"PEXPIRE h 300", "HPEXPIRE h 300 FIELDS 1 f"} {
		c.Do("HSET h f " + padding)
		warm(c, "HGETALL h")
		c.Do(expire)
		set := time.Now()
		for c.Do("HGETALL h") != "[]" && time.Since(set) < 302*time.Millisecond {
			time.Sleep(time.Millisecond)
		}
		c.Play("HGETALL h => []")
	}
}

func TestAReadNeverPrecedesAnAcknowledgedWrite(t *testing.T) {
	client := redis.NewClient(&redis.Options{Addr: apptest.Start(t, "").Addr, ReadTimeout: time.Minute})
	defer client.Close()
	ctx := t.Context()
	client.HSet(ctx, "h", "pad", padding)
	var workers sync.WaitGroup
	for worker := range 4 {
		workers.Go(func() {
			field := fmt.Sprint(worker)
			for n := range 40 {
				client.HSet(ctx, "h", field, n)
				for range 30 {
					if got := client.HGetAll(ctx, "h").Val()[field]; got != fmt.Sprint(n) {
						t.Errorf("read %q after writing %d", got, n)
						return
					}
				}
			}
		})
	}
	if workers.Wait(); strings.Contains(client.Info(ctx, "stats").Val(), "l1_hits:0\r") {
		t.Fatal("L1 answered nothing")
	}
}
