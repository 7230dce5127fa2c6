package freshness

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// sidecar is a Tiercel process.
type sidecar struct {
	*testenv.Server
	t      testing.TB
	relay  *testenv.Relay // its way to the database
	config string         // the file

	lives    atomic.Int64 // changes at each restart, and is odd during one
	syncedAt atomic.Int64 // when the latest CACHE.SYNC that succeeded was sent
}

func startSidecar(t testing.TB, command []string, settings string, flags ...string) *sidecar {
	s := &sidecar{t: t, config: filepath.Join(t.TempDir(), "config.yaml")}
	s.configure(t, settings)
	s.Server = testenv.Start(t, testenv.Spec{Command: func(server *testenv.Server) []string {
		return slices.Concat(command, []string{"--config", s.config, "--listen", server.Addr, "--admin", "off"}, flags)
	}})
	t.Cleanup(s.reportRaces)
	return s
}

// reportRaces must come before a restart, which empties the log.
func (s *sidecar) reportRaces() {
	if _, report, found := bytes.Cut(s.Log(), []byte("WARNING: DATA RACE")); found {
		s.t.Errorf("Tiercel has a data race:%.6000s", report)
	}
}

func (s *sidecar) restart(end func()) {
	s.lives.Add(1)
	end()
	s.reportRaces()
	s.Restart()
	s.lives.Add(1)
}

func (s *sidecar) configure(t testing.TB, text string) {
	must(t, os.WriteFile(s.config+".new", []byte(text), 0o600))
	must(t, os.Rename(s.config+".new", s.config))
}

var policyCounts = regexp.MustCompile(`,hits=(\d+),misses=(\d+),.*,filtered=(\d+)`)

// counts returns the hits and misses of all its policies. A read that a Bloom filter answers needs no query, so it is a hit.
func (s *sidecar) counts() (hits, misses int64, err error) {
	c := client{sidecar: s}
	defer c.close()
	reply, err := c.call("INFO", "cache")
	for _, match := range policyCounts.FindAllSubmatch(reply, -1) {
		h, _ := strconv.ParseInt(string(match[1]), 10, 64)
		m, _ := strconv.ParseInt(string(match[2]), 10, 64)
		filtered, _ := strconv.ParseInt(string(match[3]), 10, 64)
		hits, misses = hits+h+filtered, misses+m-filtered
	}
	return hits, misses, err
}
