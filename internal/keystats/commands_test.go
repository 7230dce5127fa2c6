package keystats_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func eachMode(t *testing.T, body func(*testing.T, *resptest.Client)) {
	t.Run("embedded", func(t *testing.T) { body(t, resptest.Dial(t, apptest.Start(t, "").Addr)) })
	t.Run("upstream", func(t *testing.T) {
		body(t, resptest.Dial(t, apptest.Start(t, "", "--upstream", testenv.StartRedis(t, testenv.Redis).URL()).Addr))
	})
}

// expectList ignores the figures that depend on the clock or on the store's layout.
func expectList(t *testing.T, client *resptest.Client, command, want string) {
	t.Helper()
	got := regexp.MustCompile(` "(per_second|bytes)" [^ ]+|"`).ReplaceAllString(client.Do(command), "")
	if got != want {
		t.Errorf("%s: got %s, want %s", command, got, want)
	}
}

func TestHotKeys(t *testing.T) {
	eachMode(t, func(t *testing.T, client *resptest.Client) {
		client.Play("CACHE.HOTKEYS => []")
		client.Send("GET a", "MGET a {a}b", "GET", "MULTI", "INCR a", "EXEC", "SELECT 2", "EVAL 'return 1' 1 a", "GET a")
		client.Expect("nil", "[nil nil]", "-ERR wrong...", "OK", "QUEUED", "[1]", "OK", "1", "nil")
		expectList(t, client, "CACHE.HOTKEYS 2", "[[key a db 0 reads 2 writes 1] [key a db 2 reads 2 writes 0]]")
		client.Play(`
			CACHE.HOTKEYS 0   => -ERR count must be from 1 to 100
			CACHE.BIGKEYS 1 2 => -ERR syntax error`)
	})
	resptest.Dial(t, apptest.Start(t, "").Addr).Play("GET a => nil\nCONFIG RESETSTAT => OK\nCACHE.HOTKEYS => []")
}

func TestBigKeys(t *testing.T) {
	eachMode(t, func(t *testing.T, client *resptest.Client) {
		client.Play("CACHE.BIGKEYS => []")
		// Too many keys for the scan to find the others. One is written whole, and one grows unseen by size.
		var writes []string
		for i := range 5000 {
			writes = append(writes, fmt.Sprintf("SET small:%d x", i), fmt.Sprintf("SADD grown member-%d", i))
		}
		writes = slices.Insert(writes, 9000, "SET whole "+strings.Repeat("x", 20_000))
		client.Send(writes...)
		for range writes {
			client.Next()
		}
		expectList(t, client, "CACHE.BIGKEYS 2", "[[key grown db 0 type set length 5000] [key whole db 0 type string length 20000]]")

		// Nothing in the traffic shows that this one is large.
		client.Play(`
			DEL grown                  => 1
			SELECT 3                   => OK
			SETRANGE sparse 100000 x   => 100001
			CONFIG RESETSTAT           => OK`)
		expectList(t, client, "CACHE.BIGKEYS 2", "[[key sparse db 3 type string length 100001] [key whole db 0 type string length 20000]]")
	})
}
