package main

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const shopPolicy = `
mysql: {query_timeout: 30s}
policies: [{key: "shop:<id>", table: shop, load: json}]`

func shopDatabase(t *testing.T) *testenv.Database {
	t.Helper()
	db := testenv.SharedDatabase(t, testenv.MariaDB)
	db.Exec("CREATE TABLE shop (id INT PRIMARY KEY); INSERT INTO shop VALUES (1)")
	return db
}

func TestStartsBeforeItsDatabase(t *testing.T) {
	t.Parallel()
	db := shopDatabase(t)
	relay := testenv.StartRelay(t, db.Addr)
	relay.Refuse()
	p := start(t, "--config", writeFile(t, shopPolicy), "--mysql", db.URLVia(relay.Addr))
	client := resptest.Dial(t, p.addr)
	client.Play(`
		SET own 1  => OK
		GET shop:1 => -TRYAGAIN ...`)
	p.expectNotReady("")
	relay.Resume()
	run(t, 0, "ready", "--admin", p.admin, "--wait", "30s")
	client.Play(`GET shop:1 => "{\"id\":1}"`)
}

func TestStartsBeforeItsUpstreamAndDatabase(t *testing.T) {
	t.Parallel()
	db := shopDatabase(t)
	toDatabase, toUpstream := testenv.StartRelay(t, db.Addr), testenv.StartRelay(t, testenv.StartRedis(t, testenv.Redis).Addr)
	toDatabase.Refuse()
	toUpstream.Refuse()
	p := start(t, patient, "TIERCEL_UPSTREAM_TIMEOUT=30s", "--config", writeFile(t, shopPolicy),
		"--mysql", db.URLVia(toDatabase.Addr), "--upstream", "redis://"+toUpstream.Addr)
	client := resptest.Dial(t, p.addr)
	client.Play("PING => PONG")
	p.expectNotReady("upstream.*shop:<id>")
	toUpstream.Resume()
	client.Await("SET own 1", "OK")
	run(t, 1, "ready", "--admin", p.admin)
	toDatabase.Resume()
	run(t, 0, "ready", "--admin", p.admin, "--wait", "30s")
	client.Play(`GET shop:1 => "{\"id\":1}"`)

	toUpstream.Stall()
	client.Send("INCR own")
	p.signal(syscall.SIGTERM)
	time.Sleep(50 * time.Millisecond)
	toUpstream.Resume()
	client.Expect("2")
	p.expectCleanExit()
}

func TestStopsAfterTheDrain(t *testing.T) {
	t.Parallel()
	const drain = 2 * time.Second
	p := start(t, patient, "--drain", drain.String(), "--log-format", "json")
	run(t, 0, "TIERCEL_ADMIN="+p.admin, "ready", "--wait", "30s")
	client := resptest.Dial(t, p.addr)
	client.Play("SET k v => OK")
	signalled := time.Now()
	p.signal(syscall.SIGTERM)
	if client.ExpectClosed(); time.Since(signalled) < drain {
		t.Errorf("stopped after %v", time.Since(signalled))
	}
	p.expectCleanExit()
	var messages []string
	for line := range strings.Lines(p.log()) {
		var record struct{ Level, Msg string }
		if err := json.Unmarshal([]byte(line), &record); err != nil || record.Level != "INFO" {
			t.Errorf("want only JSON at INFO, got %s", line)
		}
		messages = append(messages, record.Msg)
	}
	messages = slices.DeleteFunc(messages, func(m string) bool { return strings.Contains(m, "ready") || m == "memory is limited" }) // a slow start says when it is ready
	if want := []string{"serving", "draining", "stopped"}; !slices.Equal(messages, want) {
		t.Errorf("logged %q, want %q", messages, want)
	}
}

func TestServesThroughTheDrainUntilASecondSignal(t *testing.T) {
	t.Parallel()
	p := start(t, "--drain", "1h")
	p.signal(syscall.SIGTERM)
	p.awaitLog("draining")
	p.expectNotReady("stopping")
	time.Sleep(2 * time.Second)
	resptest.Dial(t, p.addr).Play("SET k v => OK")
	p.signal(syscall.SIGTERM)
	p.expectCleanExit()
}

func TestFinishesWhatIsInFlight(t *testing.T) {
	t.Parallel()
	db := shopDatabase(t)
	relay := testenv.StartRelay(t, db.Addr)
	p := start(t, patient, "--config", writeFile(t, shopPolicy), "--mysql", db.URLVia(relay.Addr))
	run(t, 0, "ready", "--admin", p.admin, "--wait", "30s")
	loading, blocked, slowReader := resptest.Dial(t, p.addr), resptest.Dial(t, p.addr), resptest.Dial(t, p.addr)
	slowReader.Play("SETRANGE big 8000000 x => 8000001")
	slowReader.Send("GET big", "PING")
	blocked.Send("BLPOP nothing 0")
	relay.Stall()
	loading.Send("GET shop:1", "INCR after")
	resptest.Dial(t, p.addr).Await("INFO clients", "blocked_clients:1")

	p.signal(syscall.SIGTERM)
	blocked.ExpectClosed()
	relay.Resume()
	loading.Expect(`"{\"id\":1}"`, "1")
	loading.ExpectClosed()
	if reply := slowReader.ReadRaw(); len(reply) < 8000001 {
		t.Errorf("got %d bytes", len(reply))
	}
	slowReader.Expect("PONG")
	if p.expectCleanExit(); strings.Contains(p.log(), "did not finish") {
		t.Errorf("waited for a connection with nothing to do:\n%s", p.log())
	}
	resptest.Dial(t, start(t, "--dir", filepath.Join(p.Dir, "data")).addr).Play(`GET after => "1"`)
}
