package memory

import (
	"strconv"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
)

func TestTransactionsThatDoNotFitFailAndKeepTheirConnections(t *testing.T) {
	inBothModes(t, 96*megabyte, 0, func(t *testing.T, p *process) {
		value, clients := strings.Repeat("v", 100_000), make([]*resptest.Client, 8)
		for i := range clients {
			c := resptest.Dial(t, p.Addr)
			c.Play("MULTI => OK")
			for range p.largestValue(3) / (len(value) + 1000) {
				if got := c.Do("SET k " + value); got != "QUEUED" && !strings.Contains(got, "OOM") {
					t.Fatalf("client %d got %s", i, got)
				}
			}
			clients[i] = c
		}
		failed := 0
		for _, c := range clients {
			if strings.Contains(c.Do("EXEC"), "EXECABORT") {
				failed++
			}
			c.Play("PING => PONG")
		}
		if failed == 0 || failed == len(clients) {
			t.Errorf("%d of %d transactions failed", failed, len(clients))
		}
	})
}

func TestWaitingForVeryManyKeysStaysWithinTheLimit(t *testing.T) {
	p := start(t, small)
	request := []string{"BLPOP"}
	for i := range 60_000 {
		request = append(request, strconv.Itoa(i))
	}
	clients := make([]*resptest.Client, 4)
	for i := range clients {
		clients[i] = resptest.Dial(t, p.Addr)
		clients[i].SendRaw(encode(append(request, "0.3")...))
	}
	for _, c := range clients {
		if reply := c.ReadRaw(); reply != "*-1\r\n" && !strings.HasPrefix(reply, "-OOM") {
			t.Errorf("got %.80q", reply)
		}
		c.Play("PING => PONG")
	}
}

func TestATransactionPastTheDefaultInputLimitKeepsItsConnection(t *testing.T) {
	p := start(t, 64*megabyte)
	if _, errors := p.exchange(inTransaction(onEach(50_000, "SET", strings.Repeat("k", 50)))); len(errors) != 1 || !strings.Contains(errors[0], "OOM") {
		t.Errorf("%.300q", errors)
	}
	p.Play("DBSIZE => 0")
}

func TestLargeWritersTakeTurns(t *testing.T) {
	const writers = 60
	p, b := start(t, 128*megabyte), new(batch)
	b.add("SET", "one", strings.Repeat("v", 2*megabyte))
	if refusals := p.write(writers, 2*writers*2*megabyte, b); refusals > 0 {
		t.Errorf("%d writes were refused", refusals)
	}
}
