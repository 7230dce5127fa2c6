package dashboard_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// fetch takes a request as "METHOD /path [user:password [host]]".
func fetch(t *testing.T, tiercel *apptest.Tiercel, line string, status int) string {
	t.Helper()
	words := strings.Fields(line)
	request, err := http.NewRequestWithContext(t.Context(), words[0], "http://"+tiercel.AdminAddr+words[1], nil)
	check(t, err)
	if len(words) > 2 {
		user, password, _ := strings.Cut(words[2], ":")
		request.SetBasicAuth(user, password)
	}
	if len(words) > 3 {
		request.Host = words[3]
	}
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if check(t, err); response.StatusCode != status {
		t.Errorf("%s: got %s, want %d: %.200s", line, response.Status, status, body)
	}
	return string(body)
}

func TestWhoMaySeeWhat(t *testing.T) {
	t.Parallel()
	tiercel := apptest.Start(t, `
password: pw
pprof: true
admin_hosts: [Cache.Example]
users: [{name: shop, password: own, rules: "~shop:* +@all -@dangerous"}, {name: watcher, password: eye, rules: +info}]`, "--admin", "127.0.0.1:0")
	for line, status := range map[string]int{
		"GET /healthz : other.example":          http.StatusOK,
		"GET /readyz : other.example":           http.StatusOK,
		"GET /metrics : other.example":          http.StatusOK,
		"GET /":                                 http.StatusOK,
		"GET / : other.example":                 http.StatusMisdirectedRequest,
		"GET /api/overview":                     http.StatusUnauthorized,
		"GET /api/big":                          http.StatusUnauthorized,
		"GET /api/key?db=0&name=k":              http.StatusUnauthorized,
		"GET /debug/pprof/heap":                 http.StatusUnauthorized,
		"GET /debug/pprof/heap :pw":             http.StatusOK,
		"GET /debug/pprof/cmdline :pw":          http.StatusNotFound,
		"GET /api/overview :pw cache.example":   http.StatusOK,
		"GET /api/overview :pw other.example":   http.StatusMisdirectedRequest,
		"POST /api/overview :pw":                http.StatusMethodNotAllowed,
		"GET /api/key?db=16&name=k :pw":         http.StatusBadRequest,
		"GET /api/key?db=0&name= :pw":           http.StatusOK,
		"GET /api/overview shop:own":            http.StatusUnauthorized,
		"GET /api/key?db=0&name=k shop:own":     http.StatusUnauthorized,
		"GET /api/key?db=0&name=shop: shop:own": http.StatusOK,
	} {
		fetch(t, tiercel, line, status)
	}
	if seen := fetch(t, tiercel, "GET /api/overview watcher:eye", http.StatusOK); !strings.Contains(seen, `"hot":null,"slow":null`) {
		t.Errorf("a user with only INFO sees %s", seen)
	}
	resptest.Dial(t, tiercel.Addr).Play("AUTH pw => OK\nACL SETUSER default resetpass >new => OK")
	fetch(t, tiercel, "GET /api/overview :pw", http.StatusUnauthorized)
	fetch(t, tiercel, "GET /api/overview :new", http.StatusOK)
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { testMetrics(t, `keys{db="0"}`) })
	t.Run("upstream", func(t *testing.T) {
		server := testenv.StartRedis(t, testenv.Redis)
		resptest.Dial(t, server.Addr).Play("GET by-another-client => nil")
		testMetrics(t, "upstream_ready", "--upstream", server.URL())
	})
}

func testMetrics(t *testing.T, own string, flags ...string) {
	db := testenv.SharedDatabase(t, testenv.MariaDB)
	db.Exec("CREATE TABLE shop (id INT PRIMARY KEY); INSERT INTO shop VALUES (1), (4711)")
	tiercel := apptest.Start(t, "max_lag: 1m\nmysql: {query_timeout: 30s}\nl1: {max_memory: 0}\npolicies: [{key: 'shop:<id>', table: shop, load: value, columns: [id]}]",
		append(flags, "--admin", "127.0.0.1:0", "--mysql", db.URL())...)
	client := resptest.Dial(t, tiercel.Addr)
	eventually(t, "a row to be cached", func() bool {
		client.Do("GET shop:1")
		return strings.Contains(client.Do("CACHE.EXPLAIN shop:1"), `"state" "cached"`)
	})
	const flush = "PING => PONG\nINFO server => \"# Server..."
	client.Play(flush)
	before := fetch(t, tiercel, "GET /metrics", http.StatusOK)
	client.Play(`
		GET shop:4711 => "4711"
		GET shop:4711 => "4711"
		GET private   => nil
		CACHE.BIGKEYS => [["key" ...
		` + flush)
	fetch(t, tiercel, "GET /debug/pprof/heap", http.StatusNotFound)
	metrics := fetch(t, tiercel, "GET /metrics", http.StatusOK)
	for name, want := range map[string]float64{
		`hits_total{tier="l2"}`: 2, `misses_total{tier="l2"}`: 1, `loaded_reads_total`: 1, `commands_total{command="get"}`: 3,
		`policy_hits_total{db="0",policy="shop:<id>"}`: 1, `mysql_queries_total`: 1,
	} {
		if got := valueOf(t, metrics, name) - valueOf(t, before, name); got != want {
			t.Errorf("%s rose by %v, want %v", name, got, want)
		}
	}
	for _, name := range []string{own, "binlog_fresh", `latency_seconds_bucket{le="+Inf"}`} {
		if valueOf(t, metrics, name) == 0 {
			t.Errorf("%s is 0", name)
		}
	}
	if strings.Contains(metrics, "shop:4711") || strings.Contains(metrics, "private") {
		t.Errorf("a key is named in:\n%s", metrics)
	}
}

func TestSlowlogHasTheWaitForTheUpstream(t *testing.T) {
	t.Parallel()
	relay := testenv.StartRelay(t, testenv.StartRedis(t, testenv.Redis).Addr)
	tiercel := apptest.Start(t, "upstream: {timeout: 30s}", "--admin", "127.0.0.1:0", "--upstream", "redis://"+relay.Addr)
	client := resptest.Dial(t, tiercel.Addr)
	client.Await("SET k v", "OK")
	// Again if the request was so slow to leave that the relay did not hold it.
	eventually(t, "the wait to be logged", func() bool {
		relay.Stall()
		client.Send("GET waited")
		time.Sleep(100 * time.Millisecond)
		relay.Resume()
		client.Expect("nil")
		return strings.Contains(client.Do("SLOWLOG GET"), "waited")
	})
	if page := fetch(t, tiercel, "GET /api/overview", http.StatusOK); !strings.Contains(page, "GET waited") {
		t.Errorf("want the wait in %s", page)
	}
}

func TestThePortAnswersWhileAScriptHoldsTheEngine(t *testing.T) {
	t.Parallel()
	tiercel := apptest.Start(t, "redis_conf: [busy-reply-threshold 1]", "--admin", "127.0.0.1:0")
	runner, other := resptest.Dial(t, tiercel.Addr), resptest.Dial(t, tiercel.Addr)
	metric := func(name string) float64 { return valueOf(t, fetch(t, tiercel, "GET /metrics", http.StatusOK), name) }
	runner.Play("SET k v => OK")
	eventually(t, "the key to be counted", func() bool { return metric(`keys{db="0"}`) == 1 })
	runner.Send(`EVAL "while true do end" 0`)
	other.Await("GET k", "BUSY")

	if stalled, keys := metric("engine_stalled_seconds"), metric(`keys{db="0"}`); stalled < 1 || keys != 1 {
		t.Errorf("stalled for %v s, with %v keys", stalled, keys)
	}
	if page := fetch(t, tiercel, "GET /api/overview", http.StatusOK); !strings.Contains(page, "SCRIPT KILL") {
		t.Errorf("want the cause in %s", page)
	}
	fetch(t, tiercel, "GET /api/big", http.StatusServiceUnavailable)
	fetch(t, tiercel, "GET /api/key?db=0&name=k", http.StatusServiceUnavailable)

	other.Play("SCRIPT KILL => OK")
	eventually(t, "the engine to answer", func() bool { return metric("engine_stalled_seconds") == 0 })
}

func valueOf(t *testing.T, metrics, name string) float64 {
	t.Helper()
	_, rest, _ := strings.Cut(metrics, "\ntiercel_"+name+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		t.Fatalf("want tiercel_%s in:\n%s", name, metrics)
	}
	return value
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(waitTimeout); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("timed out waiting for " + what)
		}
	}
}
