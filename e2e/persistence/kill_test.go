package persistence

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
)

var rounds = flag.Int("rounds", 6, "how often TestKillsLoseNothing kills the process in each mode")

// A witness is a client that repeats a step, and remembers the highest count that it was shown.
// After a kill, the keys that make up its count must agree, and be no lower.
type witness struct {
	name string
	step func(context.Context, *redis.Client) (count int64, err error)
	// parts are commands that each give the count.
	parts []string
	shown atomic.Int64
}

func witnesses() []*witness {
	transaction := []string{"GET tx:count", "LLEN tx:list", "HGET tx:hash n", "ZSCORE tx:ranks n", "XLEN tx:stream"}
	return []*witness{
		{name: "pipeline", parts: []string{"GET plain"}, step: func(ctx context.Context, c *redis.Client) (int64, error) {
			return lastCount(c.Pipelined(ctx, func(p redis.Pipeliner) error {
				for range 8 {
					p.Set(ctx, fmt.Sprint("ballast:", rand.IntN(ballast)), "changed", time.Hour)
					p.HSet(ctx, "ballast", fmt.Sprint("f", rand.IntN(ballast)), "changed")
					p.Incr(ctx, "plain")
				}
				return nil
			}))
		}},
		{name: "transaction", parts: transaction, step: func(ctx context.Context, c *redis.Client) (int64, error) {
			return lastCount(c.TxPipelined(ctx, func(p redis.Pipeliner) error {
				p.Incr(ctx, "tx:count")
				p.HIncrBy(ctx, "tx:hash", "n", 1)
				p.ZIncrBy(ctx, "tx:ranks", 1, "n")
				p.XAdd(ctx, &redis.XAddArgs{Stream: "tx:stream", Values: []string{"a", "b"}})
				p.RPush(ctx, "tx:list", "x")
				return nil
			}))
		}},
		{name: "reader", parts: transaction, step: func(ctx context.Context, c *redis.Client) (int64, error) {
			return c.LLen(ctx, "tx:list").Result()
		}},
		{name: "script", parts: []string{"GET script:count", "SCARD script:set", "STRLEN script:text"}, step: func(ctx context.Context, c *redis.Client) (int64, error) {
			return c.Eval(ctx, `local n = redis.call('INCR', 'script:count') redis.call('PUBLISH', 'counts', n)
				redis.call('SADD', 'script:set', n) redis.call('RPUSH', 'jobs', n) return redis.call('APPEND', 'script:text', 'x')`, nil).Int64()
		}},
		{name: "subscriber", parts: []string{"GET script:count"}, step: subscriber()},
		{name: "blocked", parts: []string{"LLEN done", "LINDEX done -1"}, step: func(ctx context.Context, c *redis.Client) (int64, error) {
			return c.BLMove(ctx, "jobs", "done", "LEFT", "RIGHT", 0).Int64()
		}},
	}
}

func lastCount(commands []redis.Cmder, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	last, _ := commands[len(commands)-1].(*redis.IntCmd)
	return last.Result()
}

func subscriber() func(context.Context, *redis.Client) (int64, error) {
	var subscription *redis.PubSub
	return func(ctx context.Context, c *redis.Client) (int64, error) {
		if subscription == nil {
			subscription = c.Subscribe(ctx, "counts")
		}
		message, err := subscription.ReceiveMessage(ctx)
		if err != nil {
			_ = subscription.Close()
			subscription = nil
			return 0, err
		}
		return strconv.ParseInt(message.Payload, 10, 64)
	}
}

// ballast makes a snapshot last long enough to be killed in.
const ballast = 5000

type quiet struct{}

func (quiet) Printf(context.Context, string, ...any) {}

func TestKillsLoseNothing(t *testing.T) {
	redis.SetLogger(quiet{})
	for mode, rounds := range map[string]int{"everysec": *rounds, "always": max(2, *rounds/4)} {
		t.Run(mode, func(t *testing.T) {
			server, all := startProcess(t, "--persistence", mode), witnesses()
			run(t, resptest.Dial(t, server.Addr), "MSET "+each(ballast, "ballast:# v ")+"\nHSET ballast "+each(ballast, "f# v "))
			inCompaction := 0
			for round := range rounds {
				load(t, server.Addr, all, round%3 > 0, server.Kill)
				if _, err := os.Stat(filepath.Join(server.Dir, "dump.rdb.partial")); err == nil {
					inCompaction++
				}
				server.Restart()
				c := resptest.Dial(t, server.Addr)
				for _, w := range all {
					w.check(t, c)
				}
				c.Play("EXISTS ballast:1 ballast:" + fmt.Sprint(ballast) + " ballast => 3")
				_ = c.Close()
			}
			t.Logf("%d kills, %d of them during a compaction", rounds, inCompaction)
			for _, w := range all {
				t.Logf("%s was shown %d", w.name, w.shown.Load())
			}
		})
	}
}

// load kills the server a moment after each witness has been shown something new.
func load(t *testing.T, addr string, all []*witness, compacting bool, kill func()) {
	client := redis.NewClient(&redis.Options{Addr: addr, MaxRetries: -1, DialerRetries: 1, PoolSize: 2 * len(all), ReadTimeout: time.Minute})
	defer client.Close()
	var started, running sync.WaitGroup
	var killed atomic.Bool
	for _, w := range all {
		started.Add(1)
		running.Go(func() {
			progressed := sync.OnceFunc(started.Done)
			defer progressed()
			for {
				count, err := w.step(t.Context(), client)
				if err != nil {
					if !killed.Load() {
						t.Errorf("%s: %v", w.name, err)
					}
					return
				}
				w.shown.Store(count)
				progressed()
			}
		})
	}
	running.Go(func() {
		for compacting && client.BgRewriteAOF(t.Context()).Err() == nil {
			time.Sleep(5 * time.Millisecond)
		}
	})
	started.Wait()
	time.Sleep(rand.N(80 * time.Millisecond))
	killed.Store(true)
	kill()
	running.Wait()
}

func (w *witness) check(t *testing.T, c *resptest.Client) {
	t.Helper()
	var first int64
	for i, part := range w.parts {
		reply := c.Do(part)
		if unquoted, err := strconv.Unquote(reply); err == nil {
			reply = unquoted
		}
		count, _ := strconv.ParseInt(reply, 10, 64)
		if i == 0 {
			first = count
		}
		if count != first || count < w.shown.Load() {
			t.Fatalf("%s was shown %d; now %s is %d, and %s is %s", w.name, w.shown.Load(), w.parts[0], first, part, reply)
		}
	}
}

func TestForcedShutdownWithNowhereToSave(t *testing.T) {
	c := resptest.Dial(t, startProcess(t, "--persistence", "none").Addr)
	c.Play(`SHUTDOWN SAVE => -ERR nothing is kept on disk...`)
	c.Send("SHUTDOWN SAVE FORCE")
	c.ExpectClosed()
}

func TestShutdown(t *testing.T) {
	server := startProcess(t)
	c := resptest.Dial(t, server.Addr)
	c.Play(`
		SHUTDOWN SAVE NOSAVE => -ERR syntax error
		SHUTDOWN ABORT => -ERR No shutdown in progress.
		SET a 1 => OK`)
	c.Send("SHUTDOWN SAVE")
	c.ExpectClosed()
	_, moved := start(t, withSnapshot(t, read(t, server.Dir, "dump.rdb")))
	moved.Play(`GET a => "1"`)

	server.Restart()
	c = resptest.Dial(t, server.Addr)
	c.Send("SET a 2", "SHUTDOWN NOSAVE", "SET a 3")
	c.Expect("OK")
	c.ExpectClosed()
	server.Restart()
	resptest.Dial(t, server.Addr).Play(`GET a => "2"`)
}
