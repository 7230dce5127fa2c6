package operations

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
)

// Small replies and messages are sent for a crowd by one goroutine, and large ones by each connection.
func TestACrowdGetsAllItsOutputInOrder(t *testing.T) {
	t.Parallel()
	const clients, rounds = 24, 20
	dial, large := start(t, ""), strings.Repeat("v", 20_000)
	askers, subscribers := make([]*resptest.Client, clients), make([]*resptest.Client, clients)
	for i := range clients {
		askers[i], subscribers[i] = dial(), dial()
		subscribers[i].Do(fmt.Sprint("SUBSCRIBE ", i))
	}
	askers[0].Play("SET large " + large + " => OK")
	for round := range rounds {
		for i, c := range askers {
			c.Send(fmt.Sprint("PUBLISH ", i, " ", round))
		}
		for i, c := range askers {
			c.Send("GET large")
			if c.Send(fmt.Sprint("INCR n", i)); round == rounds-1 {
				c.Send("QUIT")
			}
		}
		for i, c := range askers {
			c.Expect("1", `"`+large+`"`, fmt.Sprint(round+1))
			subscribers[i].Send("PING")
		}
		for i, c := range subscribers {
			c.Expect(fmt.Sprintf(`["message" "%d" "%d"]`, i, round), `["pong" ""]`)
		}
	}
	for _, c := range askers {
		c.Expect("OK")
		c.ExpectClosed()
	}
}
