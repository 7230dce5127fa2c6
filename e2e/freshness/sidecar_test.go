package freshness

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/testenv"
)

// A mutation breaks Tiercel on purpose, in a build of its own.
type mutation struct{ file, old, new string }

// build makes Tiercel as it is shipped, or without one of the safeguards.
func build(t testing.TB, without string) (binary string) {
	t.Helper()
	root, err := filepath.Abs("../..")
	must(t, err)
	dir, replaced := t.TempDir(), map[string]string{}
	if without != "" {
		safeguard, known := safeguards[without]
		if !known {
			t.Fatalf("no safeguard is called %q", without)
		}
		m := safeguard.removal
		path := filepath.Join(root, m.file)
		source, err := os.ReadFile(path)
		must(t, err)
		if bytes.Count(source, []byte(m.old)) != 1 {
			t.Fatalf("%s no longer has exactly one %q: update the mutation", m.file, m.old)
		}
		replaced[path] = filepath.Join(dir, "mutated.go")
		must(t, os.WriteFile(replaced[path], bytes.Replace(source, []byte(m.old), []byte(m.new), 1), 0o600))
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replaced})
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
	binary = filepath.Join(dir, "tiercel")
	cmd := exec.Command("go", "build", "-trimpath", "-overlay", filepath.Join(dir, "overlay.json"), "-o", binary, "./cmd/tiercel")
	cmd.Dir, cmd.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building Tiercel: %v\n%s", err, output)
	}
	return binary
}

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// sidecar is a Tiercel process.
type sidecar struct {
	*testenv.Server
	relay  *testenv.Relay // its way to the database
	config string         // the file

	lives    atomic.Int64 // changes at each restart, and is odd during one
	syncedAt atomic.Int64 // when the latest CACHE.SYNC that succeeded was sent
}

func startSidecar(t testing.TB, binary, settings string, flags ...string) *sidecar {
	s := &sidecar{config: filepath.Join(t.TempDir(), "config.yaml")}
	s.configure(t, settings)
	s.Server = testenv.Start(t, testenv.Spec{Command: func(server *testenv.Server) []string {
		return append([]string{binary, "--config", s.config, "--listen", server.Addr, "--admin", "off"}, flags...)
	}})
	return s
}

func (s *sidecar) restart(end func()) {
	s.lives.Add(1)
	end()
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
