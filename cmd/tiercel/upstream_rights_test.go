package main

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestDocumentedUpstreamRights(t *testing.T) {
	t.Parallel()
	db, server := shopDatabase(t), testenv.StartRedis(t, testenv.Redis)
	db.Exec("CREATE TABLE item (id INT PRIMARY KEY, name TEXT); INSERT INTO item VALUES (1, 'old')")
	settings := []string{"TIERCEL_UPSTREAM_TIMEOUT=30s", "TIERCEL_MYSQL_QUERY_TIMEOUT=30s", "--mysql", db.URL(), "--upstream", "redis://tiercel:hush@" + server.Addr,
		"--config", writeFile(t, `
max_lag: 5s
policies:
  - {key: "item:<id>", table: item, load: hash, publish: changes}
  - {key: "aside:<id>:*", table: item}`)}
	check := func(status int) string {
		t.Helper()
		report, _ := run(t, status, slices.Insert(slices.Clone(settings), 2, "check")...)
		return report
	}
	grant := func(rules ...string) { server.Do(append([]string{"ACL", "SETUSER", "tiercel"}, rules...)...) }

	grant("on", ">hush", "~*", "&*", "+@all", "-time")
	contains(t, check(1), "PROBLEM  the upstream refuses TIME", "+time")

	page, err := os.ReadFile("../../docs/upstream.md")
	if err != nil {
		t.Fatal(err)
	}
	documented := strings.Fields(regexp.MustCompile("(?s)ACL SETUSER tiercel on >PASSWORD([^`]*)").FindStringSubmatch(string(page))[1])
	rights := slices.Concat(documented, []string{"~item:*", "~aside:*:*", "+publish", "&changes"})

	// From nothing, the fixes that check prints add up to those rights.
	grant("reset", "on", ">hush", "+ping")
	advised := []string{"+ping"}
	for range 3 { // transactions, then commands, then keys and channels
		for _, fix := range regexp.MustCompile(`ACL SETUSER tiercel ([^,]+)`).FindAllStringSubmatch(check(1), -1) {
			grant(strings.Fields(fix[1])...)
			advised = append(advised, strings.Fields(fix[1])...)
		}
	}
	slices.Sort(advised)
	if slices.Sort(rights); !slices.Equal(advised, rights) {
		t.Errorf("check asks for\n%s\nand the page for\n%s", advised, rights)
	}
	if report := check(0); strings.Contains(report, "the upstream refuses") || server.Do("DBSIZE") != "0" {
		t.Errorf("check wrote a key, or its fixes left:\n%s", report)
	}

	// A fleet needs no more.
	server.Do("ACL", "LOG", "RESET")
	c := resptest.Dial(t, start(t, settings...).addr)
	c.Play(`AUTH tiercel hush => OK`)
	c.Await("CACHE.SYNC 60000", "OK")
	await(t, `"state" "cached"`, func() string { return c.Do("HGET item:1 name") + c.Do("CACHE.EXPLAIN item:1") })
	c.Play(`
		CLIENT SETNAME worker => OK
		CLIENT LIST           => "id=...
		SET aside:1:a old     => OK
		MULTI                 => OK
		HGET item:1 name      => QUEUED
		GET aside:1:a         => QUEUED
		EXEC                  => ["old" "old"]`)
	db.Exec("UPDATE item SET name = 'new'")
	c.Play(`
		CACHE.SYNC 60000 => OK
		HGET item:1 name => "new"
		GET aside:1:a    => nil
		DEL item:1       => ...`)
	if refusals := server.Do("ACL", "LOG"); refusals != "[]" {
		t.Errorf("the upstream refused %s", refusals)
	}
}

func TestCheckNeedsAReplicationID(t *testing.T) {
	t.Parallel()
	addr := hideReplicationID(t, testenv.StartRedis(t, testenv.Redis).Addr)
	report, _ := run(t, 1, "TIERCEL_UPSTREAM_TIMEOUT=30s", "check", "--mysql", shopDatabase(t).URL(), "--upstream", "redis://"+addr)
	contains(t, report, "PROBLEM  the upstream answers INFO without master_replid")
}

// hideReplicationID returns the address of a proxy that renames that field of INFO.
func hideReplicationID(t *testing.T, target string) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	forward := func(client net.Conn) {
		defer client.Close()
		server, err := new(net.Dialer).DialContext(t.Context(), "tcp", target)
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(server, client)
			_ = server.Close()
		}()
		for replies := bufio.NewReader(server); err == nil; {
			var line []byte
			if line, err = replies.ReadBytes('\n'); err == nil {
				_, err = client.Write(bytes.Replace(line, []byte("master_replid:"), []byte("something_new:"), 1))
			}
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go forward(client)
		}
	}()
	return listener.Addr().String()
}
