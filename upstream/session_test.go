package upstream

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tiercel-cache/tiercel/e2e/fakeredis"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/policy"
)

// In a Cluster of two, the keys b and c are on the first shard and the key a on the second.
func TestPlansOverACluster(t *testing.T) {
	answers := map[string]string{
		"MGET a": "*1\r\n+A\r\n", "MGET b b": "*2\r\n+B\r\n+B\r\n", "DEL a": ":1\r\n", "DEL b": ":1\r\n", "DEL c": ":0\r\n", "DBSIZE": ":2\r\n",
		"MULTI": "+OK\r\n", "INCR a": "+QUEUED\r\n", "EXEC": "*1\r\n:1\r\n", "PUBLISH news x": ":5\r\n",
	}
	for _, test := range []struct{ lines, want, first, second string }{
		{"MGET b a b", "*3\r\n+B\r\n+A\r\n+B\r\n", "MGET b b", "MGET a"},
		{"DEL a b c", ":2\r\n", "DEL b,DEL c", "DEL a"},
		{"DBSIZE", ":4\r\n", "DBSIZE", "DBSIZE"},
		{"EXEC,PUBLISH news x,INCR a", "*2\r\n:5\r\n:1\r\n", "PUBLISH news x", "MULTI,INCR a,EXEC"},
		{"EXEC,INCR a,INCR b", "-" + string(errCrossSlot) + "\r\n", "", ""},
		{"CONFIG SET dir /", "-ERR CONFIG SET DIR is not relayed; it needs a direct connection to the upstream\r\n", "", ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			var network fakeredis.Network
			network.SetShards("first:1", "second:1")
			first, second := network.Server("first:1"), network.Server("second:1")
			first.Handle(func(_ *fakeredis.Conn, line string) string { return answers[line] })
			second.Handle(func(_ *fakeredis.Conn, line string) string { return answers[line] })
			s := New(Options{Options: network.Options(t, "redis://first:1"), Policies: new(policy.Set)})
			defer s.Close()
			s.allowsMulti.Store(true)
			conn := s.Open(new(fakeredis.Host).Client(1))
			defer conn.Close()

			lines := strings.Split(test.lines, ",")
			calls := []store.Call{*fakeredis.Call(lines[0])}
			for _, line := range lines[1:] {
				calls[0].Queued = append(calls[0].Queued, *fakeredis.Call(line))
			}
			var out resp.Writer
			for done := 0; done == 0; synctest.Wait() {
				done, _ = conn.Do(calls, &out)
			}
			atFirst, atSecond := strings.Join(first.Commands(), ","), strings.Join(second.Commands(), ",")
			if string(out.Buf) != test.want || atFirst != test.first || atSecond != test.second {
				t.Errorf("%s: got %q, and the shards %q and %q", test.lines, out.Buf, atFirst, atSecond)
			}
		})
	}
}
