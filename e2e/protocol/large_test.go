package protocol

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// Large replies are sent from where they lie: in the engine, in L1, or as they came from an upstream.
func withEachStore(t *testing.T, scenario func(t *testing.T, a, b *resptest.Client)) {
	t.Helper()
	for name, serve := range map[string]func(*testing.T) string{
		"engine": func(t *testing.T) string { t.Helper(); return apptest.Start(t, "").Addr },
		"upstream": func(t *testing.T) string {
			t.Helper()
			return apptest.Start(t, `policies: [{key: "near:*"}]`, "--upstream", "redis://"+testenv.StartRedis(t, testenv.Redis).Addr).Addr
		},
	} {
		t.Run(name, func(t *testing.T) {
			addr := serve(t)
			scenario(t, resptest.Dial(t, addr), resptest.Dial(t, addr))
		})
	}
}

// numbered is a value in which a byte that is out of place shows.
func numbered(version, size int) string {
	var text strings.Builder
	for text.Len() < size {
		fmt.Fprintf(&text, "%d:%d%s", version, text.Len(), strings.Repeat(string(rune('a'+version%26)), 997))
	}
	return text.String()[:size]
}

func TestLargeRepliesKeepTheirPlaces(t *testing.T) {
	withEachStore(t, func(t *testing.T, c, _ *resptest.Client) {
		one, two := numbered(1, 20_000), numbered(2, 20_000)
		first, second := `"`+one+`"`, `"`+two+`"`
		c.Send("SET k "+one, "SET near:k "+two, "RPUSH list "+one)
		c.Expect("OK", "OK", "1")
		for range 12 { // until L1 has them
			c.Send("GET near:k", "PING", "LRANGE list 0 0", "GET k", "LRANGE list 0 0")
			c.Expect(second, "PONG", "["+first+"]", first, "["+first+"]")
		}
		c.Send("MGET k none near:k", "GETRANGE k 1 -2", "GETEX k EX 999", "GET k", "SET k "+two, "GET k", "DEL k", "SET k "+one)
		c.Expect("["+first+" nil "+second+"]", `"`+one[1:len(one)-1]+`"`, first, first, "OK", second, "1", "OK")
		c.Send("GET k", "CLIENT REPLY SKIP", "GET k", "GET near:k", "CLIENT REPLY OFF", "GET k", "GET near:k", "CLIENT REPLY ON", "GET k")
		c.Expect(first, second, "OK", first)
		c.Send("GET k", "MULTI", "GET k", "SET k "+two, "EXEC", `EVAL "return redis.call('GET', KEYS[1])" 1 k`, "GET list")
		c.Expect(first, "OK", "QUEUED", "QUEUED", "["+first+" OK]", second, "-WRONGTYPE...")
		c.Send("HELLO 3", "CLIENT TRACKING ON", "GET k", "DEL k")
		c.Expect("{...", "OK", second)
		if got := c.Next() + c.Next(); !strings.Contains(got, `>["invalidate" ["k"]]`) {
			t.Errorf("after the reply came %.100s", got)
		}
	})
}

func TestASlowReaderGetsWholeValuesWhileTheyChange(t *testing.T) {
	const size, reads = 600_000, 20 // more than the sockets hold
	withEachStore(t, func(t *testing.T, reader, writer *resptest.Client) {
		var sets [3]string
		replies := map[string]bool{}
		for i := range sets {
			var set, reply resp.Writer
			value := []byte(numbered(i, size+i/2*size/3)) // two are written in place of each other
			set.Command([]byte("SET"), []byte("k"), value)
			reply.Bulk(value)
			sets[i], replies[string(reply.Buf)] = string(set.Buf), true
		}
		for i := range reads {
			writer.SendRaw(sets[i%len(sets)])
			if i > 0 {
				reader.Send("GET k")
			}
			writer.Expect("OK")
		}
		for range reads - 1 {
			if got := reader.ReadRaw(); !replies[got] {
				t.Fatalf("a reply of %d bytes is none of the values: %.50q", len(got), got)
			}
		}
	})
}
