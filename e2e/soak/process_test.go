package soak

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/internal/memory"
)

const megabyte = 1 << 20

// The table's rows up to each of these ids have 100 bytes, 32 KB, 1 MB and 4 MB.
const smallRows, mediumRows, largeRows, hugeRows = 5000, 5200, 5216, 5218

const settings = `
max_lag: 1m
policies:
  - {key: "row:<id>", table: item, load: json}
  - {key: "fields:<id>", table: item, load: hash}
  - key: "page:<page>"
    load: rows
    query: SELECT id, body FROM item WHERE page = <page> ORDER BY id
    invalidate_on: [{table: item}]
`

// A process is a Tiercel with its database and, if it has one, its upstream.
type process struct {
	*testenv.Server
	limit    int
	eviction string // from the next start on
	db       *testenv.Database
	upstream *testenv.RedisServer
}

func start(t *testing.T, limit int, hasUpstream bool) *process {
	p := &process{limit: limit, eviction: "allkeys-lru", db: testenv.SharedDatabase(t, testenv.MariaDB)}
	p.db.Exec(fmt.Sprintf(`CREATE TABLE item (id INT PRIMARY KEY, page INT, version INT, body LONGTEXT, KEY (page));
		INSERT INTO item SELECT seq, seq DIV 100, 0, REPEAT('v', CASE WHEN seq <= %d THEN 100 WHEN seq <= %d THEN 32768 WHEN seq <= %d THEN 1048576 ELSE 4194304 END)
		FROM seq_1_to_%d`, smallRows, mediumRows, largeRows, hugeRows))
	if hasUpstream {
		p.upstream = testenv.StartRedis(t, testenv.Redis, "--maxmemory", strconv.Itoa(2*limit), "--maxmemory-policy", "allkeys-lru")
	}
	p.Server = testenv.Start(t, testenv.Spec{
		Prepare: func(dir string) error { return os.WriteFile(filepath.Join(dir, "config.yaml"), nil, 0o600) },
		Command: func(s *testenv.Server) []string {
			store := fmt.Sprintf("engine: {eviction: %s}", p.eviction)
			if hasUpstream {
				store = fmt.Sprintf("upstream: {url: %q, timeout: 1m}", p.upstream.URL())
			}
			if err := os.WriteFile(filepath.Join(s.Dir, "config.yaml"), []byte(settings+store), 0o600); err != nil {
				t.Fatal(err)
			}
			return []string{*binary, "--config", "config.yaml", "--listen", s.Addr, "--admin", "off", "--max-memory", strconv.Itoa(limit), "--mysql", p.db.URL()}
		},
		Ready: regexp.MustCompile("msg=serving"),
	})
	p.awaitReady(t)
	return p
}

func (p *process) awaitReady(t *testing.T) {
	c := resptest.Dial(t, p.Addr)
	defer c.Close()
	c.Await("CACHE.SYNC 20000", "OK")
}

// largestRequest is a little under the limit on a client's input that docs/operations.md gives.
func (p *process) largestRequest() int {
	parts := 2
	if p.upstream != nil {
		parts = 3
	}
	return int(memory.ClientShare(int64(p.limit))) / parts / 16 * 15
}

var peakField = regexp.MustCompile(`VmHWM:\s*(\d+)`)

// peakOf returns the most that a process has had resident, or 0 if it has ended.
func peakOf(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	found := peakField.FindSubmatch(status)
	if found == nil {
		return 0
	}
	kilobytes, _ := strconv.Atoi(string(found[1]))
	return kilobytes << 10
}

// cpuTimeOf is exact to a tick of 10 ms.
func cpuTimeOf(pid int) (total time.Duration) {
	const userTime, systemTime = 11, 12 // among the fields after the program's name
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > systemTime {
		for _, field := range fields[userTime : systemTime+1] {
			ticks, _ := strconv.Atoi(field)
			total += time.Duration(ticks) * 10 * time.Millisecond
		}
	}
	return total
}

// cpuTime is that of the test and the servers, the database aside.
func (p *process) cpuTime() time.Duration {
	total := cpuTimeOf(os.Getpid()) + cpuTimeOf(p.PID())
	if p.upstream != nil {
		total += cpuTimeOf(p.upstream.PID())
	}
	return total
}

// stop returns the peak of resident memory, which it follows until the process has gone.
func (p *process) stop(kill bool) int {
	pid, peak := p.PID(), make(chan int)
	most := peakOf(pid)
	go func() {
		for now := most; now > 0; now = peakOf(pid) {
			most = max(most, now)
			time.Sleep(2 * time.Millisecond)
		}
		peak <- most
	}()
	if kill {
		p.Kill()
	} else {
		p.Stop()
	}
	return <-peak
}

// logOf returns the lines of the log that have a text.
func (p *process) logOf(text string) (lines string) {
	for line := range strings.Lines(string(p.Log())) {
		if strings.Contains(line, text) {
			lines += line
		}
	}
	return lines
}
