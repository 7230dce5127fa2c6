package admin

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

func start(t *testing.T, collect func(Scrape)) *Server {
	t.Helper()
	s, err := Start("127.0.0.1:0", func() error { return nil }, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	s.ServeMetrics(collect)
	return s
}

func expect(t *testing.T, s *Server, method, path string, status int, lines ...string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+s.Addr().String()+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		t.Fatalf("%s %s: status %d, %v; want %d", method, path, response.StatusCode, err, status)
	}
	for _, line := range lines {
		if !strings.Contains("\n"+string(body), "\n"+line+"\n") {
			t.Errorf("%s lacks the line %s:\n%s", path, line, body)
		}
	}
}

func TestRoutes(t *testing.T) {
	s := start(t, func(Scrape) {})
	expect(t, s, "GET", "/healthz", http.StatusOK, "ok")
	expect(t, s, "GET", "/metrics", http.StatusOK, "# TYPE go_goroutines gauge", "# TYPE process_cpu_seconds_total counter")
	expect(t, s, "POST", "/metrics", http.StatusMethodNotAllowed)
	expect(t, s, "GET", "/debug/pprof/", http.StatusNotFound)
}

func TestPagesSayWhatTheStartWaitsFor(t *testing.T) {
	s, err := Start("127.0.0.1:0", func() error { return errors.New("loading") }, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	expect(t, s, "GET", "/healthz", http.StatusOK, "ok")
	expect(t, s, "GET", "/", http.StatusServiceUnavailable, "Tiercel is not ready: loading")
	s.ServeMetrics(func(Scrape) {})
	expect(t, s, "GET", "/metrics", http.StatusOK)
	expect(t, s, "GET", "/debug/pprof/", http.StatusNotFound)
}

func TestSamplesAreReadAtEachScrape(t *testing.T) {
	var reads atomic.Int64
	s := start(t, func(scrape Scrape) {
		scrape.Add(Counter, "tiercel_reads_total", "Reads.", float64(reads.Add(1)))
		scrape.Add(Counter, "", "A bad sample.", 0)
		scrape.Add(Gauge, "tiercel_keys", "", 3, "policy", "a")
		scrape.Add(Gauge, "tiercel_keys", "", 4, "policy", "\"}\n\xff")
	})
	expect(t, s, "GET", "/metrics", http.StatusOK,
		"# TYPE tiercel_reads_total counter", "tiercel_reads_total 1",
		"# TYPE tiercel_keys gauge", `tiercel_keys{policy="a"} 3`, `tiercel_keys{policy="\"}\n`+"\uFFFD"+`"} 4`)
	expect(t, s, "GET", "/metrics", http.StatusOK, "tiercel_reads_total 2")
}

func TestBusyPortNamesTheFix(t *testing.T) {
	_, err := Start(start(t, nil).Addr().String(), nil, slog.Default())
	if err == nil || !strings.Contains(err.Error(), "--admin off") {
		t.Errorf("got %v", err)
	}
}
