package dashboard_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/internal/app/apptest"
	"github.com/tiercel-cache/tiercel/internal/resptest"
	"github.com/tiercel-cache/tiercel/internal/testenv"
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
	t.Run("embedded", func(t *testing.T) { testMetrics(t, `keys{db="0"} 1`) })
	t.Run("upstream", func(t *testing.T) {
		server := testenv.StartRedis(t, testenv.Redis)
		resptest.Dial(t, server.Addr).Play("GET by-another-client => nil")
		testMetrics(t, "upstream_ready 1", "--upstream", server.URL())
	})
}

func testMetrics(t *testing.T, own string, flags ...string) {
	db := testenv.SharedDatabase(t, testenv.MariaDB)
	db.Exec("CREATE TABLE shop (id INT PRIMARY KEY); INSERT INTO shop VALUES (4711)")
	tiercel := apptest.Start(t, "max_lag: 1m\nl1: {max_memory: 0}\npolicies: [{key: 'shop:<id>', table: shop, load: value, columns: [id]}]",
		append(flags, "--admin", "127.0.0.1:0", "--mysql", db.URL())...)
	for tiercel.Ready() != nil {
		time.Sleep(5 * time.Millisecond)
	}
	resptest.Dial(t, tiercel.Addr).Play(`
		CACHE.SYNC 30000 => OK
		GET shop:4711    => "4711"
		GET shop:4711    => "4711"
		GET private      => nil
		CACHE.BIGKEYS    => [["key" ...
		PING             => PONG
		INFO server      => "# Server...`)
	fetch(t, tiercel, "GET /debug/pprof/heap", http.StatusNotFound)
	metrics := fetch(t, tiercel, "GET /metrics", http.StatusOK)
	for _, want := range []string{
		`hits_total{tier="l2"} 2`, `misses_total{tier="l2"} 1`, `loaded_reads_total 1`, `commands_total{command="get"} 3`, own,
		`policy_hits_total{db="0",policy="shop:<id>"} 1`, `mysql_queries_total 1`, `binlog_fresh 1`, `latency_seconds_bucket{le="+Inf"} `,
	} {
		if !strings.Contains(metrics, "\ntiercel_"+want) {
			t.Errorf("want tiercel_%s in:\n%s", want, metrics)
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
	relay.Stall()
	client.Send("GET waited")
	time.Sleep(500 * time.Millisecond)
	relay.Resume()
	client.Expect("nil")
	if log, page := client.Do("SLOWLOG GET"), fetch(t, tiercel, "GET /api/overview", http.StatusOK); !strings.Contains(log, "waited") || !strings.Contains(page, "GET waited") {
		t.Errorf("want the wait in %s and in %s", log, page)
	}
}
