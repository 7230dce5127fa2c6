package readthrough

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/sync/readthrough"
)

const (
	null     = "(nil)"
	patience = 30 * time.Second

	shopTable = `CREATE TABLE shop (id INT PRIMARY KEY, name VARCHAR(40), type_id INT, KEY (type_id));
		INSERT INTO shop VALUES (1, 'tea', 10), (2, 'rice', 10), (3, 'salt', 20);`
	// shopNames is a policy that tests may add settings to.
	shopNames = `
policies:
  - key: "shop:<id>"
    table: shop
    load: value
    columns: [name]
`
)

// A rig is a Tiercel before a database, and a client of it.
type rig struct {
	*apptest.Tiercel
	t      *testing.T
	db     *testenv.Database
	client *redis.Client
	// relay is before the database, if the test asked for one.
	relay *testenv.Relay
}

// each runs a test on MySQL and on MariaDB, with the given tables and settings.
func each(t *testing.T, tables, settings string, body func(*rig)) {
	t.Helper()
	eachDatabase(t, tables, func(t *testing.T, db *testenv.Database) { body(start(t, db, db.URL(), settings)) })
}

// eachRelayed is each with a relay before the database.
func eachRelayed(t *testing.T, tables, settings string, body func(*rig)) {
	t.Helper()
	eachDatabase(t, tables, func(t *testing.T, db *testenv.Database) {
		relay := testenv.StartRelay(t, db.Addr)
		r := start(t, db, db.URLVia(relay.Addr), settings)
		r.relay = relay
		body(r)
	})
}

func eachDatabase(t *testing.T, tables string, body func(*testing.T, *testenv.Database)) {
	t.Helper()
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		t.Parallel() // with the other server's; a test that is not parallel still has each to itself
		db.Exec(tables)
		body(t, db)
	})
}

// start returns once the cache is ready.
func start(t *testing.T, db *testenv.Database, url, settings string) *rig {
	t.Helper()
	r := launch(t, db, url, settings)
	r.await("readiness", func() bool { return r.ReadThrough.Ready() == nil })
	r.sync()
	return r
}

func launch(t *testing.T, db *testenv.Database, url, settings string) *rig {
	t.Helper()
	r := &rig{Tiercel: apptest.Start(t, patient(settings), "--mysql", url), t: t, db: db}
	r.client = r.connect()
	return r
}

// patient keeps a busy machine from looking like a fault, unless a test sets the limits itself.
func patient(settings string) string {
	if !strings.Contains(settings, "max_lag:") {
		settings = "max_lag: 1m\n" + settings
	}
	if !strings.Contains(settings, "mysql:") {
		settings = "mysql: {query_timeout: 1m}\n" + settings
	}
	return settings
}

func (r *rig) connect() *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: r.Addr, Protocol: 2, MaxRetries: -1, DialTimeout: patience, ReadTimeout: patience, PoolSize: 1000})
	r.t.Cleanup(func() { client.Close() })
	return client
}

// show writes a reply or an error as tests expect it.
func show(reply any, err error) string {
	if errors.Is(err, redis.Nil) || err == nil && reply == nil {
		return null
	}
	if err != nil {
		return err.Error()
	}
	list, isList := reply.([]any)
	if !isList {
		return fmt.Sprint(reply)
	}
	items := make([]string, len(list))
	for i, item := range list {
		items[i] = show(item, nil)
	}
	return "[" + strings.Join(items, " ") + "]"
}

// words splits a command at its spaces. A ~ stands for a space within a word.
func words(line string) (args []any) {
	for word := range strings.FieldsSeq(line) {
		args = append(args, strings.ReplaceAll(word, "~", " "))
	}
	return args
}

func (r *rig) do(line string) string {
	return show(r.client.Do(r.t.Context(), words(line)...).Result())
}

// pipeline sends commands in one write, and shows their replies as a list.
func (r *rig) pipeline(lines ...string) string {
	pipe := r.client.Pipeline()
	commands := make([]*redis.Cmd, len(lines))
	for i, line := range lines {
		commands[i] = pipe.Do(r.t.Context(), words(line)...)
	}
	_, _ = pipe.Exec(r.t.Context()) // each command has its own error
	replies := make([]any, len(lines))
	for i, command := range commands {
		replies[i] = show(command.Result())
	}
	return show(replies, nil)
}

// want takes commands and their replies in turn.
func (r *rig) want(transcript ...string) {
	r.t.Helper()
	for i := 0; i < len(transcript); i += 2 {
		r.equal(transcript[i], r.do(transcript[i]), transcript[i+1])
	}
}

func (r *rig) equal(what string, got, want any) {
	r.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Errorf("%.200s:\n got %.2000v\nwant %.2000v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (r *rig) wantWithin(line string, parts ...string) {
	r.t.Helper()
	contains(r.t, r.do(line), parts...)
}

func contains(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("got %q, want %q in it", got, part)
		}
	}
}

// wantCached is want for reads that must send no query.
func (r *rig) wantCached(transcript ...string) {
	r.t.Helper()
	r.equal("queries for "+transcript[0], r.queriesOf(func() { r.want(transcript...) }), 0)
}

// wantKept is want for reads that must be cached from then on.
func (r *rig) wantKept(transcript ...string) {
	r.t.Helper()
	if r.want(transcript...); !r.t.Failed() {
		r.wantCached(transcript...)
	}
}

func (r *rig) queriesOf(action func()) int64 {
	before := r.ReadThrough.Stats().Queries
	action()
	return r.ReadThrough.Stats().Queries - before
}

func (r *rig) stats() readthrough.PolicyStats { return r.ReadThrough.Stats().Policies[0] }

func (r *rig) sync() {
	r.t.Helper()
	r.want("CACHE.SYNC 30000", "OK")
}

// commit runs SQL and waits for the cache to follow.
func (r *rig) commit(statements string) {
	r.t.Helper()
	r.db.Exec(statements)
	r.sync()
}

// commitUnlogged changes rows behind the cache's back.
func (r *rig) commitUnlogged(statement string) {
	r.db.Exec("SET sql_log_bin = 0; " + statement + "; SET sql_log_bin = 1")
}

// lockTable makes queries of a table wait until the returned function is called.
func (r *rig) lockTable(name string) (unlock func()) {
	r.t.Helper()
	conn, err := r.db.DB.Conn(r.t.Context())
	r.check(err)
	_, err = conn.ExecContext(r.t.Context(), "LOCK TABLES "+name+" WRITE")
	r.check(err)
	unlock = sync.OnceFunc(func() {
		if _, err := conn.ExecContext(context.Background(), "UNLOCK TABLES"); err != nil {
			r.t.Error(err)
		}
		conn.Close()
	})
	r.t.Cleanup(unlock)
	return unlock
}

// serverRuns counts the server's sessions that meet a condition.
func (r *rig) serverRuns(condition string) (n int) {
	r.t.Helper()
	r.check(r.db.DB.QueryRow("SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE " + condition).Scan(&n))
	return n
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting for %s: %+v", what, r.ReadThrough.Stats())
		}
	}
}

func (r *rig) awaitReply(line, reply string) {
	r.t.Helper()
	r.await(line+" to give "+reply, func() bool { return r.do(line) == reply })
}

// later runs a command on another connection, and returns a function that waits for its reply.
func (r *rig) later(line string) (reply func() string) {
	replies := make(chan string, 1)
	go func() { replies <- r.do(line) }()
	return func() string { return <-replies }
}

// numbers is a query for the column n, from 1 to count.
func numbers(count int) string {
	const digits = "(SELECT 0 d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	sum, tables := "1", []string{}
	for weight := 1; weight < count; weight *= 10 {
		sum += fmt.Sprintf(" + %d * t%[1]d.d", weight)
		tables = append(tables, fmt.Sprintf("%s t%d", digits, weight))
	}
	return fmt.Sprintf("(SELECT %s n FROM %s HAVING n <= %d) numbers", sum, strings.Join(tables, ", "), count)
}

// keys lists prefix+n for each n from first to last.
func keys(prefix string, first, last int) (names []string) {
	for n := first; n <= last; n++ {
		names = append(names, fmt.Sprint(prefix, n))
	}
	return names
}

func (r *rig) getAll(names []string) []any {
	r.t.Helper()
	values, err := r.client.MGet(r.t.Context(), names...).Result()
	r.check(err)
	return values
}
