package database

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/app/check"
	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const (
	shopTable = `CREATE TABLE shop (id INT PRIMARY KEY, name VARCHAR(40)); INSERT INTO shop VALUES (1, 'tea'), (2, 'rice');`
	// shopNames can be followed by more policies.
	shopNames = `
policies:
  - {key: "shop:<id>", table: shop, load: value, columns: [name]}
`
	// A fleet stores nothing while its proofs take longer than max_lag, as they may on a busy machine.
	// So it is short only where a test waits for it to pass, and then no shorter than need be.
	patientNames = "\nmax_lag: 1m" + shopNames
	briskNames   = "\nmax_lag: 4s" + shopNames
)

type sidecar struct {
	*resptest.Client
	tiercel *apptest.Tiercel
	t       *testing.T
	flags   []string
}

// start runs a Tiercel. The settings are added to those under mysql.
func start(t *testing.T, url, settings, yaml string, flags ...string) sidecar {
	t.Helper()
	if !strings.Contains(yaml, "max_lag:") {
		yaml = "max_lag: 1s\n" + yaml
	}
	yaml = fmt.Sprintf("mysql: {url: %q, query_timeout: 1m, %s}\n%s", url, settings, yaml)
	running := apptest.Start(t, yaml, flags...)
	return sidecar{resptest.Dial(t, running.Addr), running, t, flags}
}

// startBothModes returns a sidecar with the embedded engine, and a fleet of two.
func startBothModes(t *testing.T, url, settings, yaml string) []sidecar {
	t.Helper()
	upstream, patient := testenv.StartRedis(t, testenv.Valkey).URL(), "upstream: {timeout: 30s}\n"+yaml
	return []sidecar{
		start(t, url, settings, yaml),
		start(t, url, settings, patient, "--upstream", upstream),
		start(t, url, settings, patient, "--upstream", upstream),
	}
}

// awaitCached waits until a key has a value, and is kept.
func (s sidecar) awaitCached(key, value string) {
	s.t.Helper()
	s.Play("CACHE.SYNC 25000 => OK")
	s.await(key+" to be cached as "+value, func() (string, bool) {
		got, explained := s.Do("GET "+key), s.Do("CACHE.EXPLAIN "+key)
		return fmt.Sprintf("%s %s %+v", got, explained, s.tiercel.ReadThrough.Stats()), got == `"`+value+`"` && strings.Contains(explained, `"cached"`)
	})
}

// awaitRefusal waits until all that a user can ask names the cause.
func (s sidecar) awaitRefusal(cause string) {
	s.t.Helper()
	for _, command := range []string{"GET shop:1", "GET shop:2", "CACHE.SYNC 20", "INFO cache"} {
		s.Await(command, cause)
	}
	s.Await("INFO cache", "binlog_fresh:0")
	s.Play("SET own 1 => OK")
}

func (s sidecar) await(what string, done func() (string, bool)) {
	s.t.Helper()
	for end := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		if last, ok := done(); ok {
			return
		} else if time.Now().After(end) {
			s.t.Fatalf("still waiting for %s: %s", what, last)
		}
	}
}

// check returns what tiercel check says of the sidecar's settings.
func (s sidecar) check() string {
	s.t.Helper()
	flags := pflag.NewFlagSet("tiercel", pflag.ContinueOnError)
	config.RegisterFlags(flags)
	must(s.t, flags.Parse(append([]string{"--config", s.tiercel.ConfigFile, "--dir", s.t.TempDir()}, s.flags...)))
	cfg, err := config.Load(flags)
	must(s.t, err)
	report, err := check.Check(s.t.Context(), cfg)
	must(s.t, err)
	return fmt.Sprint(report)
}

func (s sidecar) checkPasses() {
	s.t.Helper()
	if report := s.check(); strings.Contains(report, "PROBLEM") {
		s.t.Errorf("check said:\n%s", report)
	}
}

func contains(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("got %q, want %q in it", got, part)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// replication runs statements in MariaDB's words on either server.
func replication(db *testenv.Database, statements string) {
	if db.Flavor == testenv.MySQL {
		statements = strings.NewReplacer("CHANGE MASTER", "CHANGE REPLICATION SOURCE", "MASTER", "SOURCE", "SLAVE", "REPLICA").Replace(statements)
	}
	db.Exec(statements)
}

// unreachableSource gives a server a channel that never brings it a change, as if it lagged without end.
func unreachableSource(t *testing.T, db *testenv.Database, connection string) {
	source := testenv.StartRelay(t, db.Addr)
	source.Refuse()
	host, port, _ := net.SplitHostPort(source.Addr)
	replication(db, fmt.Sprintf("CHANGE MASTER %s TO MASTER_HOST = '%s', MASTER_PORT = %s, MASTER_USER = 'nobody'", connection, host, port))
}
