// Demo starts a throwaway database with a small shop schema and Tiercel before
// it, and shows a miss, a hit, an UPDATE in SQL and the new value.
//
// It talks to Tiercel through an ordinary Redis client, checks each step, and
// leaves no server running.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

var (
	//go:embed shop.sql
	schema string
	//go:embed tiercel.yaml
	policies string
)

// slack is the demo's max_lag and its other deadlines, long enough that a busy machine turns no hit into a miss.
const slack = 30 * time.Second

func main() {
	binary := flag.String("tiercel", "bin/tiercel", "the Tiercel `binary`")
	flag.Parse()
	flavor := testenv.MariaDB
	if !flavor.Installed() {
		flavor = testenv.MySQL
	}
	if err := testenv.Run(func(t testenv.T) { start(t, os.Stdout, flavor, *binary).show() }); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

type demo struct {
	t     testenv.T
	out   io.Writer
	db    *testenv.Database
	cache *redis.Client
}

func start(t testenv.T, out io.Writer, flavor testenv.Flavor, binary string) *demo {
	d := &demo{t: t, out: out}
	binary, err := filepath.Abs(binary)
	d.check(err)

	fmt.Fprintf(out, "Starting a throwaway %s, and Tiercel with:\n\n%s", flavor, policies)
	// The server logs each statement to a table, as a witness to hits and misses.
	d.db = testenv.StartDatabase(t, flavor, "--general-log", "--log-output=TABLE")
	d.db.Exec(schema)
	tiercel := testenv.Start(t, testenv.Spec{
		Prepare: func(dir string) error {
			config := fmt.Appendf(nil, "max_lag: %v\nmysql:\n  url: %s\n  query_timeout: %[1]v\n%[3]s", slack, d.db.URL(), policies)
			return os.WriteFile(filepath.Join(dir, "tiercel.yaml"), config, 0o600)
		},
		Command: func(s *testenv.Server) []string {
			return []string{binary, "--config", "tiercel.yaml", "--listen", s.Addr, "--admin", "off"}
		},
	})
	d.cache = redis.NewClient(&redis.Options{Addr: tiercel.Addr, ReadTimeout: slack})
	t.Cleanup(func() { _ = d.cache.Close() })
	d.awaitCaching()
	return d
}

// awaitCaching returns once Tiercel follows the binlog. Until then it answers
// every read from the database.
func (d *demo) awaitCaching() {
	var err error
	ctx := context.Background()
	for deadline := time.Now().Add(slack); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		before := d.queries()
		err = errors.Join(d.cache.Get(ctx, "shop:3").Err(), d.cache.HLen(ctx, "item:2").Err())
		if err == nil && d.queries() == before {
			return
		}
	}
	d.t.Fatalf("Tiercel did not start caching; last error: %v", err)
}

func (d *demo) show() {
	d.say("The first read misses, and Tiercel loads the row. The second is a hit.")
	d.read("GET shop:1", "Corner Bakery", 1)
	d.read("GET shop:1", "Corner Bakery", 0)

	d.say("The row changes in SQL. Nobody tells the cache: it follows the binlog.")
	d.write("UPDATE shop SET name = 'Sunrise Bakery' WHERE id = 1")
	d.awaitValue("GET shop:1", "Sunrise Bakery")

	d.say("A missing row is remembered, until it is inserted.")
	d.read("GET shop:4", "(nil)", 1)
	d.read("GET shop:4", "(nil)", 0)
	d.write("INSERT INTO shop VALUES (4, 'Tea Garden', 'Kyoto', 4.9)")
	d.awaitValue("GET shop:4", "Tea Garden")

	d.say("A row can be a hash, too.")
	d.read("HGET item:1 price", "1.40", 1)
	d.read("HGET item:1 name", "Custard tart", 0)

	d.say("Done. Removing the database.")
}

func (d *demo) say(text string) { fmt.Fprintf(d.out, "\n%s\n", text) }

func (d *demo) step(prompt, command, reply string, took time.Duration, note string) {
	fmt.Fprintf(d.out, "  %s> %s\n  %7.2f ms  %-13s %s\n", prompt, command, took.Seconds()*1000, note, reply)
}

// read runs a command, and checks its reply and how many queries it caused.
func (d *demo) read(command, want string, wantQueries int) {
	before, start := d.queries(), time.Now()
	reply := d.do(command)
	took, queries := time.Since(start), d.queries()-before
	note := "hit, no query"
	if queries > 0 {
		note = fmt.Sprintf("miss, %d query", queries)
	}
	d.step("redis", command, reply, took, note)
	if !strings.Contains(reply, want) || queries != wantQueries {
		d.t.Fatalf("%s: want %s after %d queries", command, want, wantQueries)
	}
}

// awaitValue repeats a read until it is fresh, which is promised within max_lag.
func (d *demo) awaitValue(command, want string) {
	for committed := time.Now(); ; {
		late := time.Since(committed) > slack
		reply := d.do(command)
		if strings.Contains(reply, want) {
			d.step("redis", command, reply, time.Since(committed), "after commit")
			return
		}
		if late {
			d.t.Fatalf("%s still gives %s", command, reply)
		}
	}
}

func (d *demo) write(statement string) {
	start := time.Now()
	d.db.Exec(statement)
	d.step("sql", statement, "OK", time.Since(start), "committed")
}

func (d *demo) do(command string) string {
	var args []any
	for word := range strings.FieldsSeq(command) {
		args = append(args, word)
	}
	reply, err := d.cache.Do(context.Background(), args...).Text()
	if errors.Is(err, redis.Nil) {
		return "(nil)"
	}
	d.check(err)
	return reply
}

// queries counts Tiercel's reads of the two tables, by the database's own log.
func (d *demo) queries() (n int) {
	d.check(d.db.DB.QueryRow(`SELECT COUNT(*) FROM mysql.general_log
		WHERE user_host LIKE CONCAT(?, '[%') AND command_type IN ('Query', 'Execute')
		AND CONVERT(argument USING utf8mb4) REGEXP ?`,
		d.db.User, "^SELECT .* FROM [^ ]*`(shop|item)` .*WHERE").Scan(&n))
	return n
}

func (d *demo) check(err error) {
	if err != nil {
		d.t.Fatalf("%v", err)
	}
}
