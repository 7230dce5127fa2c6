package proxy_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// advance moves the fake clock.
func advance(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

func TestPauseHoldsRequestsUntilItEnds(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		c, admin := r.dial(), r.dial()
		admin.do("CLIENT PAUSE 10000", "+OK")
		c.do("NOPE, GET a, PING", "-ERR unknown command 'NOPE'")
		advance(10*time.Second - time.Millisecond)
		c.expect("")
		if !r.store.expiryPaused.Load() {
			t.Error("keys expire during the pause")
		}
		advance(time.Millisecond)
		c.expect("$-1 +PONG")
		if r.store.expiryPaused.Load() {
			t.Error("expiry stays paused")
		}
	})
}

func TestPauseOfWritesLetsReadsThrough(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		c, tx, admin := r.dial(), r.dial(), r.dial()
		tx.do("MULTI, SET b 1", "+OK +QUEUED")
		admin.do("CLIENT PAUSE 60000 WRITE, CLIENT PAUSE 1 WRITE", "+OK +OK")
		c.do("GET a, SET a 1, GET a", "$-1")
		tx.do("EXEC", "")
		advance(time.Second) // a shorter pause does not cut a longer one short
		r.expectBatches("GET a")
		admin.do("CLIENT UNPAUSE", "+OK")
		c.expect("+OK $1 1")
		tx.expect("*1 +OK")
	})
}

func TestIdleTimeoutSparesClientsThatWait(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		idle, active, blocked, subscriber := r.dial(), r.dial(), r.dial(), r.dial()
		idle.do("CONFIG SET timeout 10", "+OK")
		blocked.do("BLPOP q 0", "")
		subscriber.do("SUBSCRIBE news", "+OK")
		advance(10 * time.Second)
		idle.expect("")
		active.do("PING", "+PONG")
		advance(time.Second)
		idle.expect("EOF")
		active.expect("")
		advance(time.Minute)
		active.expect("EOF")
		blocked.expect("")
		subscriber.expect("")
	})
}

func TestHardOutputLimit(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.store.values["a"] = strings.Repeat("v", 40_000)
		if err := r.Configure("client-output-buffer-limit", "normal 100000 0 0"); err != nil {
			t.Fatal(err)
		}
		c := r.dialStalled()
		for sent, wantOpen := range []int64{1, 1, 0} {
			c.send("GET a")
			if open := r.Stats().Connected.Load(); open != wantOpen {
				t.Fatalf("%d connections are open after %d unread replies", open, sent+1)
			}
		}
		if s := r.Stats(); s.OutputOverruns.Load() != 1 || s.Buffered.Load() != 0 {
			t.Errorf("%d overruns, and %d bytes are still charged", s.OutputOverruns.Load(), s.Buffered.Load())
		}
	})
}

func TestSoftOutputLimitClosesOnlyAClientThatStaysOverIt(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.store.values["a"] = strings.Repeat("v", 40_000)
		if err := r.Configure("client-output-buffer-limit", "normal 0 10000 5"); err != nil {
			t.Fatal(err)
		}
		slow, stalled := r.dialStalled(), r.dialStalled()
		slow.send("GET a")
		stalled.send("GET a")
		advance(5 * time.Second)
		if open := r.Stats().Connected.Load(); open != 2 {
			t.Fatalf("%d connections are open within the period", open)
		}
		go slow.read()
		advance(2 * time.Second)
		slow.expect("$40000 " + r.store.values["a"])
		go stalled.read()
		stalled.expect("EOF")
	})
}

func TestTheLargestBuffersAreEvictedFirst(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.store.values["small"], r.store.values["large"] = strings.Repeat("v", 40_000), strings.Repeat("v", 70_000)
		if err := r.Configure("maxmemory-clients", "100000"); err != nil {
			t.Fatal(err)
		}
		large, small := r.dialStalled(), r.dialStalled()
		large.send("GET large")
		small.send("GET small")
		go large.read()
		go small.read()
		large.expect("EOF")
		small.expect("$40000 " + r.store.values["small"])
	})
}

func TestMaxClientsCountsOnlyOpenConnections(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		first := r.dial()
		first.do("CONFIG SET maxclients 1", "+OK")
		r.dial().expect("-ERR max number of clients reached EOF")
		first.do("QUIT", "+OK EOF")
		r.dial().do("PING", "+PONG")
	})
}
