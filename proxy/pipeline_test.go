package proxy_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
)

func TestRepliesKeepTheOrderOfRequests(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.dial().do("SET a 1, GET a, ECHO x, GET, NOPE, GET b, PING",
			"+OK $1 1 $1 x -ERR wrong number of arguments for 'get' command -ERR unknown command 'NOPE' $-1 +PONG")
		r.expectBatches("SET a 1, GET a | GET b")
	})
}

func TestABlockedCommandHoldsBackThoseBehindIt(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		c := r.dial()
		c.do("PING, BLPOP q 0, SET a 1", "+PONG")
		r.dial().do("GET a, SET q v", "$-1 +OK")
		if blocked := r.Stats().Blocked.Load(); blocked != 1 {
			t.Errorf("%d clients count as blocked", blocked)
		}
		r.store.clients[0].Host.Wake()
		c.expect("$1 v +OK")
	})
}

func TestQuitDropsTheRequestsBehindIt(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.dial().do("SET a 1, QUIT, SET b 1", "+OK +OK EOF")
		r.expectBatches("SET a 1")
	})
}

func TestMultiReachesTheStoreWhole(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		c := r.dial()
		c.do("MULTI, SET a 1, ECHO x", "+OK +QUEUED +QUEUED")
		c.do("GET a, MULTI", "+QUEUED -ERR MULTI calls can not be nested")
		r.expectBatches("")
		c.do("EXEC, EXEC", "*3 +OK $1 x $1 1 -ERR EXEC without MULTI")
		r.expectBatches("EXEC")
	})
}

func TestMultiIsDiscarded(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		c := r.dial()
		c.do("MULTI, SET a 1, DISCARD, GET a", "+OK +QUEUED +OK $-1")
		c.do("MULTI, SET a 1, NOPE, EXEC, GET a",
			"+OK +QUEUED -ERR unknown command 'NOPE' -EXECABORT Transaction discarded because of previous errors. $-1")
		c.do("MULTI, SET a 1, EXEC now, GET a",
			"+OK +QUEUED -EXECABORT Transaction discarded because of: wrong number of arguments for 'exec' command $-1")
	})
}

func TestExecChecksRightsAgain(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		c := r.dial()
		c.do("MULTI, SET a 1, GET a", "+OK +QUEUED +QUEUED")
		r.dial().do("ACL SETUSER default -set", "+OK")
		c.do("EXEC", "*2 -NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. "+
			"This command is no longer allowed for the following reason: no permission to execute the command or subcommand $-1")
	})
}

func TestReplyModes(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		c := r.dial()
		c.do("CLIENT REPLY SKIP, SET a 1, GET a", "$1 1")
		c.do("CLIENT REPLY SKIP, ECHO x, ECHO y", "$1 y")
		c.do("CLIENT REPLY OFF, SET a 2, NOPE, PING, CLIENT REPLY SKIP, GET a, GET a", "")
		c.do("CLIENT REPLY ON, GET a", "+OK $1 2")
		c.do("CLIENT REPLY OFF, RESET, PING", "+RESET +PONG")
	})
}

func TestMonitorShowsExecAfterItsCommands(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		monitor := r.dial()
		monitor.do("MONITOR", "+OK")
		r.dial().send("GET a, MULTI, SET a 1, EXEC, PING, AUTH secret")
		got := strings.ReplaceAll(monitor.received(), fmt.Sprintf("+%d.000000 [0 pipe] ", time.Now().Unix()), "")
		if want := `"GET" "a" "MULTI" "SET" "a" "1" "EXEC" "PING" "AUTH" "(redacted)"`; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestFinishEndsAWaitWithoutAReply(t *testing.T) {
	for value, want := range map[string]string{"": "+PONG EOF", "popped": "+PONG $6 popped EOF"} {
		withRig(t, nil, func(r *rig) {
			c := r.dial()
			c.send("PING, BLPOP q 0, SET a 1")
			r.store.answerOnAbort = value
			if open := r.Finish(time.Second); open != 0 {
				t.Errorf("%d connections are open", open)
			}
			c.expect(want)
			r.expectBatches("BLPOP q 0")
		})
	}
}

// Alternating the case of the names takes the same requests the general way, since no two in a row then open alike.
func TestRepeatsAreAnsweredAsAnyOtherRequests(t *testing.T) {
	requests := []string{
		"GET k%d", "GET row%d", "GET secret%d", "GET", "SET k%d v", "SET ignored%d GET", "SET refused%d v", "DEL row%d", "ECHO %d", "PING",
		"NOPE %d", "MULTI", "EXEC", "EXEC", "DISCARD", "CLIENT ID", "CLIENT NO", "CLIENT REPLY SKIP", "AUTH limited pw", "RESET",
	}
	for seed := range uint64(40) {
		var outcomes [2]string
		for way := range outcomes {
			random := rand.New(rand.NewPCG(seed, 0))
			var stream []string
			for range 40 {
				pick := random.IntN(len(requests))
				for range 1 + random.IntN(5) + 150*(random.IntN(40)/39) { // now and then more than a batch
					pick = (pick + random.IntN(4)/3) % len(requests) // a neighbour may have the same name
					name, rest, _ := strings.Cut(strings.ReplaceAll(requests[pick], "%d", fmt.Sprint(random.IntN(12))), " ")
					if way == 1 && len(stream)%2 == 1 && name != "NOPE" { // whose error quotes it
						name = strings.ToLower(name)
					}
					stream = append(stream, name+" "+rest)
				}
			}
			withRig(t, &fakeReadThrough{immediate: true}, func(r *rig) {
				c := r.dial()
				c.do("ACL SETUSER limited on >pw +@all ~k* ~row*", "+OK")
				c.send(strings.Join(stream, ", "))
				ran := strings.ReplaceAll(r.store.takeBatches(), " | ", ", ") // where batches end depends on the pooled buffer's size
				outcomes[way] = strings.Join([]string{c.received(), strings.ToLower(ran), r.counts()}, "\n")
				if r.Stats().TotalCommands() < 20 || r.Stats().Commands[command.ACLSetUser.ID].Calls.Load() != 1 {
					t.Errorf("seed %d: too little ran: %s", seed, r.counts())
				}
			})
		}
		if outcomes[0] != outcomes[1] {
			t.Fatalf("seed %d: repeats gave\n%s\nand the general way\n%s", seed, outcomes[0], outcomes[1])
		}
	}
}
