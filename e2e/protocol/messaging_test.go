package protocol

import (
	"fmt"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// onBoth runs a scenario on Tiercel and on real Redis, which so vouches for the transcript.
func onBoth(t *testing.T, scenario func(t *testing.T, a, b *resptest.Client)) {
	t.Helper()
	for name, serve := range map[string]func(*testing.T) string{
		"tiercel": func(t *testing.T) string { t.Helper(); return apptest.Start(t, "").Addr },
		"redis":   func(t *testing.T) string { t.Helper(); return testenv.StartRedis(t, testenv.Redis).Addr },
	} {
		t.Run(name, func(t *testing.T) {
			addr := serve(t)
			scenario(t, resptest.Dial(t, addr), resptest.Dial(t, addr))
		})
	}
}

func TestPublishAndSubscribe(t *testing.T) {
	onBoth(t, func(_ *testing.T, sub, pub *resptest.Client) {
		sub.Play(`
			SUBSCRIBE r => ["subscribe" "r" 1]
			PSUBSCRIBE r* => ["psubscribe" "r*" 2]
			SSUBSCRIBE r => ["ssubscribe" "r" 1]
			GET k => -ERR Can't execute 'get'...
			PING => ["pong" ""]`)
		pub.Send("MULTI", "SETEX r 60 done", "PUBLISH r done", "EXEC", "SPUBLISH r s", "PUBSUB CHANNELS", "PUBSUB NUMSUB r x", "PUBSUB NUMPAT")
		pub.Expect("OK", "QUEUED", "QUEUED", "[OK 2]", "1", `["r"]`, `["r" 1 "x" 0]`, "1")
		sub.Play(`
			=> ["message" "r" "done"]
			=> ["pmessage" "r*" "r" "done"]
			=> ["smessage" "r" "s"]
			UNSUBSCRIBE => ["unsubscribe" "r" 1]
			UNSUBSCRIBE => ["unsubscribe" nil 1]
			RESET => RESET
			HELLO 3 => {...
			SUBSCRIBE own => >["subscribe" "own" 1]
			GET k => nil`)
		pub.Play("PUBLISH r x => 0\nPUBLISH own x => 1")
		sub.Expect(`>["message" "own" "x"]`)
		_ = sub.Close()
		pub.Await("PUBLISH own x", "0")
	})
}

func TestExpiryIsAnnouncedThoughNobodyReads(t *testing.T) {
	onBoth(t, func(_ *testing.T, sub, c *resptest.Client) {
		sub.Play(`
			CONFIG SET notify-keyspace-events Egx => OK
			SUBSCRIBE __keyevent@0__:expired => ["subscribe"...`)
		c.Play("SET s 1 PX 100 => OK")
		sub.Expect(`["message" "__keyevent@0__:expired" "s"]`)
	})
}

func TestFieldsExpireThoughNobodyReads(t *testing.T) {
	c := start(t, "")()
	// Time stands still in a transaction.
	c.Send("MULTI", "HSET h a 1 b 2", "HPEXPIRE h 50 FIELDS 2 a b", "RENAME h g", "MOVE g 1", "SWAPDB 0 1", "DBSIZE", "EXEC")
	c.Expect("OK", "QUEUED", "QUEUED", "QUEUED", "QUEUED", "QUEUED", "QUEUED", "[2 [1 1] OK 1 OK 1]")
	c.Await("DBSIZE", "0")
}

func TestWatch(t *testing.T) {
	onBoth(t, func(_ *testing.T, a, b *resptest.Client) {
		for change, want := range map[string]string{"SET k 2": "nil", "DEL k": "nil", "FLUSHALL": "nil", "GET k": "[PONG]", "SETNX k 3": "[PONG]"} {
			a.Play("SET k 1 => OK\nWATCH k => OK")
			b.Do(change)
			a.Play("MULTI => OK\nPING => QUEUED\nEXEC => " + want)
		}
	})
}

func TestTracking(t *testing.T) {
	onBoth(t, func(_ *testing.T, cache, other *resptest.Client) {
		cache.Play(`
			HELLO 3 => {...
			CLIENT TRACKING ON OPTIN => OK
			GET ignored => nil
			CLIENT CACHING YES => OK
			MULTI => OK
			PTTL k => QUEUED
			GET k => QUEUED
			EXEC => [-2 nil]`)
		other.Play("MSET ignored 1 k 1 => OK\nSET k 2 => OK")
		cache.Play(`
			=> >["invalidate" ["k"]]
			CLIENT TRACKING OFF => OK
			CLIENT TRACKING ON BCAST PREFIX p: NOLOOP => OK
			SET p:own 1 => OK`)
		other.Play("SET p:1 1 => OK")
		cache.Expect(`>["invalidate" ["p:1"]]`)
		other.Play("FLUSHALL => OK")
		cache.Expect(`>["invalidate" nil]`)
	})
}

func TestTrackingSeesReadsThatL1CouldAnswer(t *testing.T) {
	dial := start(t, "")
	c, listener := dial(), dial()
	id := listener.Do("CLIENT ID")
	listener.Play(`SUBSCRIBE __redis__:invalidate => ["subscribe"...`)
	c.Do("HSET h f " + padding)
	warm(c, "HGETALL h")
	c.Play(fmt.Sprintf("CLIENT TRACKING ON REDIRECT %s => OK\nHGETALL h => [...\nDEL h => 1", id))
	listener.Expect(`["message" "__redis__:invalidate" ["h"]]`)
}
