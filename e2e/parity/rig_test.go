package parity

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

var flavor = flag.String("database", string(testenv.MariaDB), "mysql or mariadb")

const patience = 20 * time.Second

const tables = `
	CREATE TABLE item (id INT PRIMARY KEY, kind INT NOT NULL, stock INT, KEY (kind));
	CREATE TABLE person (name VARCHAR(20) CHARSET utf8mb4 COLLATE utf8mb4_general_ci PRIMARY KEY, age INT NOT NULL)`

// Nothing expires or falls into doubt by itself, however slow the machine is.
const timeless = `
max_lag: 10m
fill_window: 1ms
policies:
  - {key: "json:<id>", table: item, load: json, null_ttl: 1h}
  - {key: "hash:<id>", table: item, load: hash, null_ttl: 1h, writes: ignore}
  - {key: "stock:<id>", table: item, load: value, columns: [stock], null_ttl: 1h, writes: ignore}
  - {key: "rare:<id>", table: item, load: value, columns: [kind], null_ttl: 0}
  - {key: "sure:<id>", table: item, load: value, columns: [kind], bloom: true}
  - {key: "kind:<kind>", table: item, load: rows, null_ttl: 1h}
  - {key: "total:<kind>", load: value, query: "SELECT SUM(stock) FROM item WHERE kind = <kind>", invalidate_on: [{table: item}], null_ttl: 1h}
  - {key: "age:<name>", table: person, load: value, columns: [age], null_ttl: 1h}
  - {key: "aside:<id>", table: item}
  - {key: "pages:<kind>:*", table: item}
  - {key: "profile:<name>", table: person}
  - {key: "near:*"}
`

// A deployment is the embedded engine or a fleet.
type deployment struct {
	name     string
	sidecars []*apptest.Tiercel
	admins   []*resptest.Client // one for each sidecar
}

// A rig is both deployments over one database.
type rig struct {
	db            *testenv.Database
	relay         *testenv.Relay // between them and the database
	upstream      *testenv.RedisServer
	engine, fleet *deployment
}

func newRig(t *testing.T, settings string) *rig {
	return newRigOn(t, testenv.SharedDatabase(t, testenv.Flavor(*flavor)), settings)
}

func newRigOn(t *testing.T, db *testenv.Database, settings string) *rig {
	r := &rig{db: db, upstream: testenv.StartRedis(t, testenv.Redis)}
	r.db.Exec(tables)
	r.relay = testenv.StartRelay(t, r.db.Addr)
	settings = fmt.Sprintf("mysql: {url: %q, query_timeout: 30s}\n%s", r.db.URLVia(r.relay.Addr), settings)
	r.engine = deploy(t, "engine", 1, settings)
	r.fleet = deploy(t, "fleet", 2, fmt.Sprintf("upstream: {url: %q, timeout: 30s}\n%s", r.upstream.URL(), settings))
	r.sync()
	return r
}

func deploy(t *testing.T, name string, sidecars int, settings string) *deployment {
	d := &deployment{name: name}
	for range sidecars {
		s := apptest.Start(t, settings)
		await(t, "readiness", func() bool { return s.Ready() == nil })
		d.sidecars, d.admins = append(d.sidecars, s), append(d.admins, resptest.Dial(t, s.Addr))
	}
	return d
}

func (r *rig) deployments() []*deployment { return []*deployment{r.engine, r.fleet} }

func (r *rig) each(t *testing.T, body func(*testing.T, *deployment)) {
	for _, d := range r.deployments() {
		t.Run(d.name, func(t *testing.T) { body(t, d) })
	}
}

// commit returns once every sidecar has heard of some changes.
func (r *rig) commit(statements string) {
	r.db.Exec(statements)
	r.sync()
	time.Sleep(2 * time.Millisecond) // for the fill window to pass in the upstream
}

func (r *rig) sync() {
	for _, d := range r.deployments() {
		for _, admin := range d.admins {
			admin.Send("CACHE.SYNC 0")
		}
	}
	for _, d := range r.deployments() {
		for _, admin := range d.admins {
			admin.Expect("OK")
		}
	}
}

// reset leaves the same few rows, and no copies of them.
func (r *rig) reset() {
	r.commit(`TRUNCATE item; TRUNCATE person;
		INSERT INTO item VALUES (1, 1, 10), (2, 1, 20), (3, 2, NULL); INSERT INTO person VALUES ('ann', 30)`)
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	if !eventually(done) {
		t.Fatalf("still waiting for %s", what)
	}
}

func eventually(done func() bool) bool {
	for end := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(end) {
			return false
		}
	}
	return true
}

// A client can keep replies until it is told to forget them, as a client-side cache does.
type client struct {
	conn  *resptest.Client
	inbox *resptest.Client // gets the invalidations under REDIRECT
	mode  string
	// held has, for each key, the replies to the reads of it.
	held  map[string]map[string]string
	heard []string
}

// trackingModes are options of CLIENT TRACKING. With REDIRECT the client speaks RESP2.
var trackingModes = []string{"", "OPTIN", "OPTOUT", "BCAST", "REDIRECT", "OPTIN REDIRECT", "BCAST REDIRECT"}

// dial connects to a sidecar. The engine stands in for each of them.
func (d *deployment) dial(t *testing.T, sidecar int) *client {
	return &client{conn: resptest.Dial(t, d.sidecars[sidecar%len(d.sidecars)].Addr), held: map[string]map[string]string{}}
}

func (d *deployment) track(t *testing.T, sidecar int, mode string) *client {
	c := d.dial(t, sidecar)
	if c.mode = mode; strings.HasSuffix(mode, "REDIRECT") {
		c.inbox = d.dial(t, sidecar).conn
		mode += " " + c.inbox.Do("CLIENT ID")
		c.inbox.Do("SUBSCRIBE __redis__:invalidate")
	} else {
		c.do("HELLO 3")
	}
	c.conn.Play("CLIENT TRACKING ON " + mode + " => OK")
	return c
}

// do returns the reply to a command, and takes the invalidations that come before it.
func (c *client) do(command string) string {
	c.conn.Send(command)
	return c.next()
}

func (c *client) next() string {
	for {
		reply := c.conn.Next()
		if keys, pushed := strings.CutPrefix(reply, `>["invalidate" `); pushed {
			c.forget(keys)
		} else {
			return reply
		}
	}
}

func (c *client) forget(keys string) {
	for key := range strings.FieldsSeq(strings.Trim(keys, "[]")) {
		if key == "nil" {
			clear(c.held)
		}
		delete(c.held, strings.Trim(key, `"`))
		c.heard = append(c.heard, strings.Trim(key, `"`))
	}
}

// listen takes the invalidations that have been sent.
func (c *client) listen() {
	if c.do("PING"); c.inbox == nil {
		return
	}
	for c.inbox.Send("PING"); ; {
		keys, pushed := strings.CutPrefix(c.inbox.Next(), `["message" "__redis__:invalidate" `)
		if !pushed {
			return
		}
		c.forget(keys)
	}
}

// keep runs a read of one key, and holds the reply.
func (c *client) keep(key, read string) string {
	if c.listen(); strings.HasPrefix(c.mode, "OPTIN") {
		c.do("CLIENT CACHING YES")
	}
	reply := c.do(read)
	if c.held[key] == nil {
		c.held[key] = map[string]string{}
	}
	c.held[key][read] = reply
	return reply
}

func (c *client) holds(key string) bool {
	c.listen()
	return c.held[key] != nil
}
