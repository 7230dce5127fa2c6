package protocol

import (
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
)

// A run of one command takes a shorter way through the proxy and the engine, which nobody may notice.
func TestRunsOfOneCommand(t *testing.T) {
	c := resptest.Dial(t, apptest.Start(t, "").Addr)
	c.Send("MSET own:1 8 own:2 text other 1", "RPUSH list x", "CONFIG RESETSTAT")
	c.Expect("OK", "1", "OK")
	c.Send(slices.Repeat([]string{"PING"}, 200)...) // so that the arguments have room
	c.Expect(slices.Repeat([]string{"PONG"}, 200)...)

	c.Send("INCR own:1", "INCR own:1", "INCR list", "INCR own:1", "INCR own:2", "INCR own:1 2", "INCR own:1", "DECR own:1")
	c.Expect("9", "10", "-WRONGTYPE...", "11", "-ERR value is not an integer...", "-ERR wrong number of arguments...", "12", "11")
	stats := c.Do("INFO commandstats")
	if _, incr, _ := strings.Cut(stats, "cmdstat_incr:calls=6,"); !strings.Contains(incr[:min(len(incr), 80)], "rejected_calls=1,failed_calls=2") {
		t.Errorf("INCR ran six times, failed twice and was refused once, but INFO says %s", stats)
	}

	c.Send("MULTI", "INCR own:1", "INCR own:1", "INCR own:1", "DISCARD", "GET own:1")
	c.Expect("OK", "QUEUED", "QUEUED", "QUEUED", "OK", `"11"`)

	c.Send("ACL SETUSER tenant on nopass ~own:* +@all", "AUTH tenant any")
	c.Expect("OK", "OK")
	c.Send("GET own:1", "GET other", "GET own:1", "GET other", "GET own:2")
	c.Expect(`"11"`, "-NOPERM...", `"11"`, "-NOPERM...", `"text"`)
}
