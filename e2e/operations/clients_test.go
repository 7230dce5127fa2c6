package operations

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
)

func TestClientListAndKill(t *testing.T) {
	onBoth(t, func(t *testing.T, dial dialer) {
		c, other, subscriber := dial(), dial(), dial()
		id := other.Do("CLIENT ID")
		other.Send("CLIENT SETNAME other", "CLIENT NO-EVICT on", "SELECT 2", "MULTI", "GET k")
		other.Expect("OK", "OK", "OK", "OK", "QUEUED")
		subscriber.Play(`PSUBSCRIBE a* => ["psubscribe" "a*" 1]`)
		match(t, c.Do("CLIENT LIST ID "+id), `"id=`+id+` addr=`+other.LocalAddr().String()+` laddr=`+other.RemoteAddr().String()+
			` fd=* name=other age=* idle=* flags=xe db=2 sub=0 psub=0 ssub=0 multi=1 *qbuf=* omem=0 *events=r cmd=get user=default redir=-1 resp=2*`)
		match(t, c.Do("CLIENT LIST TYPE pubsub"), `* flags=P db=0 sub=0 psub=1 *`)
		c.Play(`
			CLIENT KILL TYPE x => -ERR Unknown client type 'x'
			CLIENT KILL ID 0 => -ERR client-id should be greater than 0
			CLIENT KILL 127.0.0.1:0 => -ERR No such client
			CLIENT KILL TYPE pubsub ID ` + id + ` => 0
			CLIENT KILL TYPE pubsub => 1
			CLIENT KILL ` + other.LocalAddr().String() + ` => OK
			CLIENT KILL USER default => 0
			CLIENT KILL USER default SKIPME no => 1`)
		for _, killed := range []*resptest.Client{c, other, subscriber} {
			killed.ExpectClosed()
		}
	})
}

func TestUnblock(t *testing.T) {
	onBoth(t, func(_ *testing.T, dial dialer) {
		c, waiter := dial(), dial()
		unblock := "CLIENT UNBLOCK " + waiter.Do("CLIENT ID")
		c.Play(unblock + " => 0")
		waiter.Send("BLPOP q 0", "WAIT 1 0", "XREAD BLOCK 0 STREAMS s $")
		for _, step := range [][2]string{{"", "nil"}, {" TIMEOUT", "0"}, {" ERROR", "-UNBLOCKED client unblocked via CLIENT UNBLOCK"}} {
			c.Await(unblock+step[0], "1")
			waiter.Expect(step[1])
		}
	})
}

func TestAnUnblockedReplyPrecedesItsInvalidation(t *testing.T) {
	onBoth(t, func(_ *testing.T, dial dialer) {
		c, waiter := dial(), dial()
		waiter.Send("HELLO 3", "CLIENT TRACKING on", "LLEN to", "BLMOVE from to LEFT LEFT 0")
		waiter.Expect("{...", "OK", "0")
		awaitBlocked(c, 1)
		c.Play("RPUSH from x => 1")
		waiter.Expect(`"x"`, `>["invalidate" ["to"]]`)
	})
}

func TestReplyModes(t *testing.T) {
	onBoth(t, func(_ *testing.T, dial dialer) {
		c := dial()
		c.Send("CLIENT REPLY SKIP", "INCR n", "INCR n", "CLIENT REPLY SKIP", "PING", "ECHO a",
			"CLIENT REPLY OFF", "INCR n", "NOSUCH", "CLIENT REPLY SKIP", "INCR n", "INCR n", "CLIENT REPLY ON", "GET n",
			"HELLO 3", "CLIENT REPLY OFF", "SUBSCRIBE news", "INCR n", "PUBLISH news hi", "INCR n", "CLIENT REPLY ON")
		c.Expect("2", `"a"`, "OK", `"5"`, "{...", `>["subscribe" "news" 1]`, `>["message" "news" "hi"]`, "OK")
	})
}

func TestNoTouch(t *testing.T) {
	t.Parallel()
	c := start(t, "")()
	c.Play("SET k v => OK\n CLIENT NO-TOUCH on => OK")
	for end := time.Now().Add(30 * time.Second); c.Do("OBJECT IDLETIME k") == "0" || c.Do("GET k") != "" && c.Do("OBJECT IDLETIME k") == "0"; {
		if time.Sleep(20 * time.Millisecond); time.Now().After(end) {
			t.Fatal("GET still marks the key as used")
		}
	}
}

func TestPause(t *testing.T) {
	onBoth(t, func(t *testing.T, dial dialer) {
		c, writer, transaction := dial(), dial(), dial()
		transaction.Play("MULTI => OK\n INCR n => QUEUED")
		c.Play("CLIENT PAUSE 100000 WRITE => OK\n CLIENT PAUSE 1 WRITE => OK")
		writer.Send("GET k", "SET k", "SET k v", "GET k")
		writer.Expect("nil", "-ERR wrong number...")
		transaction.Send("EXEC")
		awaitBlocked(c, 2)
		c.Play("MGET k n => [nil nil]\n CLIENT UNPAUSE => OK")
		writer.Expect("OK", `"v"`)
		transaction.Expect("[1]")

		began := time.Now()
		c.Play("CLIENT PAUSE 100 => OK")
		if writer.Play("PING => PONG"); time.Since(began) < 99*time.Millisecond {
			t.Fatal("PING ran during the pause")
		}
	})
}

func TestNothingExpiresDuringAPause(t *testing.T) {
	onBoth(t, func(_ *testing.T, dial dialer) {
		c := dial()
		c.Send("MULTI", "SET read v PX 1", "SET unread v PX 1", "CLIENT PAUSE 100000 WRITE", "EXEC")
		c.Expect("OK", "QUEUED", "QUEUED", "QUEUED", "[OK OK OK]")
		time.Sleep(150 * time.Millisecond) // for a round of background expiry
		c.Play(`
			GET read       => nil
			SCAN 0         => ["0" []]
			RANDOMKEY      => "...
			DBSIZE         => 2
			CLIENT UNPAUSE => OK
			SETNX read new => 1`)
		c.Await("DBSIZE", "1")
	})
}

func TestNoFieldExpiresDuringAPause(t *testing.T) {
	onBoth(t, func(_ *testing.T, dial dialer) {
		c := dial()
		long := strings.Repeat("v", 5000) // too long for a packed hash
		c.Send("MULTI", "HSET some kept v", "HSETEX some PX 1 FIELDS 1 f v", "HSETEX small PX 1 FIELDS 1 f v", "HSETEX large PX 1 FIELDS 1 f "+long,
			"CLIENT PAUSE 100000 WRITE", "EXEC")
		c.Expect("OK", "QUEUED", "QUEUED", "QUEUED", "QUEUED", "QUEUED", "[1 1 1 1 OK]")
		time.Sleep(5 * time.Millisecond)
		c.Play(`
			HGET small f   => nil
			HGETALL small  => []
			HGET large f   => nil
			HKEYS large    => []
			HGETALL some   => ["kept" "v"]
			HVALS some     => ["v"]
			HLEN some      => 2
			DBSIZE         => 3
			CLIENT UNPAUSE => OK`)
		c.Await("DBSIZE", "1")
	})
}

func TestNoWriteLandsAfterPauseIsAnswered(t *testing.T) {
	t.Parallel()
	addr := apptest.Start(t, "").Addr
	writers := redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: -1})
	var running sync.WaitGroup
	for range 4 {
		running.Go(func() {
			for writers.Incr(t.Context(), "n").Err() == nil { //nolint:revive // until it is closed
			}
		})
	}
	defer running.Wait()
	defer writers.Close()
	c := resptest.Dial(t, addr)
	c.Await("EXISTS n", "1")
	for range 50 {
		asked := time.Now()
		c.Send("CLIENT PAUSE 100000 WRITE", "GET n")
		c.Expect("OK")
		before := c.Next()
		gaveUp := time.Since(asked) >= time.Second // it waits no longer for the commands under way
		c.Await("INFO clients", "blocked_clients:4")
		if after := c.Do("GET n"); after != before && !gaveUp {
			t.Fatalf("n went from %s to %s during the pause", before, after)
		}
		c.Play("CLIENT UNPAUSE => OK")
	}
}

func TestCachingRequestEndsWithALocalCommand(t *testing.T) {
	onBoth(t, func(_ *testing.T, dial dialer) {
		c := dial()
		c.Send("HELLO 3", "CLIENT TRACKING on OPTIN", "CLIENT CACHING yes", "PING", "GET k", "SET k v", "ECHO end")
		c.Expect("{...", "OK", "OK", "PONG", "nil", "OK", `"end"`)
	})
}

func TestResetForgetsTheConnectionsModes(t *testing.T) {
	t.Parallel()
	c := start(t, "")()
	c.Send("CLIENT NO-EVICT on", "CLIENT NO-TOUCH on", "CLIENT REPLY OFF", "WATCH k", "RESET", "CLIENT INFO")
	c.Expect("OK", "OK", "RESET")
	if line := c.Next(); !strings.Contains(line, " flags=N ") || !strings.Contains(line, " watch=0 ") {
		t.Fatal(line)
	}
}
