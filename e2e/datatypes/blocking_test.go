package datatypes

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// A stage is an empty server, with a client that never blocks.
type stage struct {
	*resptest.Client
	t    *testing.T
	addr string
}

// block sends commands from a new client, and returns once it waits behind those that already do.
func (s stage) block(commands ...string) *resptest.Client {
	s.t.Helper()
	_, count, _ := strings.Cut(s.Do("INFO clients"), "\\nblocked_clients:")
	var blocked int
	if _, err := fmt.Sscanf(count, "%d", &blocked); err != nil {
		s.t.Fatal(err)
	}
	c := resptest.Dial(s.t, s.addr)
	c.Send(commands...)
	s.awaitBlocked(blocked + 1)
	return c
}

func (s stage) awaitBlocked(clients int) {
	s.t.Helper()
	s.Await("INFO clients", fmt.Sprintf(`\nblocked_clients:%d\r`, clients))
}

var blockingScenes = map[string]func(s stage){
	"first come first served": func(s stage) {
		a, b, c := s.block("BLPOP q 0"), s.block("BLMPOP 0 2 other q LEFT COUNT 2"), s.block("BRPOP q q 0")
		s.Play("RPUSH q 1 2 => 2")
		a.Expect(`["q" "1"]`)
		b.Expect(`["q" ["2"]]`)
		s.Play("RPUSH q 3 4 => 2\nLRANGE q 0 -1 => [\"3\"]")
		c.Expect(`["q" "4"]`)
	},
	"a waiter comes before the pusher's next command": func(s stage) {
		a := s.block("BLPOP q 0")
		s.Send("RPUSH q 1", "LPOP q")
		s.Expect("1", "nil")
		a.Expect(`["q" "1"]`)
	},
	"a transaction ends before anyone is served": func(s stage) {
		a := s.block("BLPOP q 0")
		s.Send("MULTI", "RPUSH q 1", "DEL q", "RPUSH q 2 3", "LPOP q", "BLPOP none 0", "EXEC")
		s.Expect("OK", "QUEUED", "QUEUED", "QUEUED", "QUEUED", "QUEUED", `[1 1 2 "2" nil]`)
		a.Expect(`["q" "3"]`)
	},
	"commands behind a waiter wait too": func(s stage) {
		a := s.block("BLPOP q 0", "SET after 1")
		s.Play("GET after => nil\nRPUSH q 1 => 1")
		a.Expect(`["q" "1"]`, "OK")
	},
	"one move wakes the next": func(s stage) {
		last, middle, first := s.block("BLPOP c 0"), s.block("BLMOVE b c LEFT LEFT 0"), s.block("BRPOPLPUSH a b 0")
		s.Play("RPUSH a 1 => 1\nEXISTS a b c => 0")
		first.Expect(`"1"`)
		middle.Expect(`"1"`)
		last.Expect(`["c" "1"]`)
	},
	"a move to another type pops nothing": func(s stage) {
		a, b := s.block("BRPOPLPUSH q text 0"), s.block("BLPOP q 0")
		s.Play("SET text x => OK\nRPUSH q 1 => 1")
		a.Expect("-WRONGTYPE...")
		b.Expect(`["q" "1"]`)
	},
	"a list that arrives whole": func(s stage) {
		a, b, c := s.block("BLPOP renamed 0"), s.block("BLPOP sorted 0"), s.block("BLPOP swapped 0")
		s.Play(`
			SET renamed x => OK
			RPUSH q 2 1 3 => 3
			SORT q STORE sorted => 3
			RENAME q renamed => OK
			SELECT 1 => OK
			RPUSH swapped 4 => 1
			SWAPDB 0 1 => OK`)
		a.Expect(`["renamed" "2"]`)
		b.Expect(`["sorted" "1"]`)
		c.Expect(`["swapped" "4"]`)
	},
	"nothing is taken for a client that has gone": func(s stage) {
		s.Play("XGROUP CREATE x g $ MKSTREAM => OK")
		gone := []*resptest.Client{s.block("BLPOP q 0"), s.block("BLMOVE q to LEFT LEFT 0"), s.block("XREADGROUP GROUP g c BLOCK 0 STREAMS x >")}
		stays := s.block("BLPOP q 0")
		for _, c := range gone {
			_ = c.Close()
		}
		s.awaitBlocked(1)
		s.Play("RPUSH q 1 2 => 2\nLLEN q => 1\nXADD x 1 f v => \"1-0\"\nXPENDING x g => [0 nil nil nil]")
		stays.Expect(`["q" "1"]`)
	},
	"timeouts": func(s stage) {
		for _, command := range []string{"BLPOP q 0.02", "BLMOVE q to LEFT LEFT 0.02", "BLMPOP 0.02 1 q LEFT", "XREAD BLOCK 20 STREAMS x $"} {
			began := time.Now()
			s.Send(command, "PING")
			if s.Expect("nil", "PONG"); time.Since(began) < 19*time.Millisecond {
				s.t.Errorf("%s gave up after %v", command, time.Since(began))
			}
		}
		s.Play("RPUSH q 1 => 1\nLLEN q => 1")
	},
	"every reader gets an entry, and one of each group": func(s stage) {
		s.Play("XADD x 1 f old => \"1-0\"\nXGROUP CREATE x g $ => OK")
		first, second := s.block("XREADGROUP GROUP g a BLOCK 0 STREAMS x >"), s.block("XREADGROUP GROUP g b BLOCK 0 STREAMS x >")
		plain, ahead := s.block("XREAD BLOCK 0 STREAMS none x $ $"), s.block("XREAD BLOCK 0 STREAMS x 2")
		s.Play("XADD x 2 f v => \"2-0\"\nXADD x 3 f v => \"3-0\"")
		for c, id := range map[*resptest.Client]int{first: 2, second: 3, plain: 2, ahead: 3} {
			c.Expect(fmt.Sprintf(`[["x" [["%d-0" ["f" "v"]]]]]`, id))
		}
	},
	"a group's reader behind a list's": func(s stage) {
		list := s.block("BLPOP x 0")
		s.Play("XGROUP CREATE x g $ MKSTREAM => OK")
		reader := s.block("XREADGROUP GROUP g a BLOCK 0 STREAMS x >")
		s.Play("DEL x => 1")
		reader.Expect("-NOGROUP...")
		s.Play("RPUSH x 1 => 1")
		list.Expect(`["x" "1"]`)
	},
	"a group's readers hear of its end": func(s stage) {
		s.Play("XGROUP CREATE x g $ MKSTREAM => OK\nXGROUP CREATE x h $ => OK")
		a, b := s.block("XREADGROUP GROUP g a BLOCK 0 STREAMS x >"), s.block("XREADGROUP GROUP h b BLOCK 0 STREAMS x >")
		s.Play("XGROUP DESTROY x g => 1")
		a.Expect("-NOGROUP...")
		s.Play("PEXPIRE x 1 => 1")
		b.Expect("-NOGROUP...")
	},
}

// Redis plays the scenes too, which shows that they expect the right things.
func TestBlocking(t *testing.T) {
	for name, start := range map[string]func(*testing.T) string{
		"tiercel": startTiercel,
		"redis":   func(t *testing.T) string { return testenv.StartRedis(t, testenv.Redis).Addr },
	} {
		t.Run(name, func(t *testing.T) {
			addr := start(t)
			for name, play := range blockingScenes {
				t.Run(name, func(t *testing.T) {
					s := stage{resptest.Dial(t, addr), t, addr}
					s.awaitBlocked(0)
					s.Play("FLUSHALL => OK")
					play(s)
				})
			}
		})
	}
}

// Here the push does not wait until the server has noticed the hang-up.
func TestPushRightAfterHangUpIsKept(t *testing.T) {
	addr := startTiercel(t)
	s := stage{resptest.Dial(t, addr), t, addr}
	for range 30 {
		_ = s.block("BLPOP q 0").Close()
		s.Send("RPUSH q 1", "LPOP q")
		s.Expect("1", `"1"`)
		s.awaitBlocked(0)
	}
}

// Whether a timeout or a push comes first, the element is delivered exactly once.
func TestTimeoutRacingWithPush(t *testing.T) {
	addr := startTiercel(t)
	pusher, waiter := resptest.Dial(t, addr), resptest.Dial(t, addr)
	for i := range 100 {
		waiter.Send("BLPOP q 0.001")
		time.Sleep(time.Duration(i) * 20 * time.Microsecond)
		pusher.Play("RPUSH q 1 => 1")
		if got := waiter.Next() + " " + pusher.Do("LPOP q"); got != `["q" "1"] nil` && got != `nil "1"` {
			t.Fatalf("the waiter and then the pusher got %s", got)
		}
	}
}
