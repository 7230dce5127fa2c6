package operations

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

type dialer func() *resptest.Client

func start(t *testing.T, yaml string) dialer {
	t.Helper()
	addr := apptest.Start(t, yaml).Addr
	return func() *resptest.Client { return resptest.Dial(t, addr) }
}

// onBoth runs a scenario on Tiercel and on real Redis, which so vouches for the transcript.
func onBoth(t *testing.T, scenario func(t *testing.T, dial dialer)) {
	t.Helper()
	t.Parallel()
	t.Run("tiercel", func(t *testing.T) { scenario(t, start(t, "")) })
	t.Run("redis", func(t *testing.T) {
		addr := testenv.StartRedis(t, testenv.Redis).Addr
		scenario(t, func() *resptest.Client { return resptest.Dial(t, addr) })
	})
}

// match checks text against a pattern in which * is any run of characters.
func match(t *testing.T, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`) + `$`).MatchString(got) {
		t.Fatalf("got  %.2000s\nwant %s", got, pattern)
	}
}

// info reads a number from INFO.
func info(t *testing.T, c *resptest.Client, field string) int {
	t.Helper()
	c.Send("INFO")
	_, rest, _ := strings.Cut(c.ReadRaw(), "\r\n"+field+":")
	text, _, _ := strings.Cut(rest, "\r\n")
	n, err := strconv.Atoi(text)
	if err != nil {
		t.Fatalf("INFO has no number %s: %v", field, err)
	}
	return n
}

func awaitBlocked(c *resptest.Client, count int) {
	c.Await("INFO clients", `blocked_clients:`+strconv.Itoa(count)+`\r`)
}
