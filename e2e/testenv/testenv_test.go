package testenv

import (
	"bufio"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func dial(t *testing.T, addr string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func pong(conn net.Conn, wait time.Duration) error {
	_ = conn.SetDeadline(time.Now().Add(wait))
	_, err := io.ReadFull(conn, make([]byte, len("+PONG\r\n")))
	return err
}

func ping(conn net.Conn, wait time.Duration) error {
	_ = conn.SetDeadline(time.Time{})
	if _, err := io.WriteString(conn, "PING\r\n"); err != nil {
		return err
	}
	return pong(conn, wait)
}

func TestRedisRestartsOnItsPort(t *testing.T) {
	EachRedis(t, func(t *testing.T, r *RedisServer) {
		old := dial(t, r.Addr)
		must(t, ping(old, patience))
		r.Kill()
		if ping(old, patience) == nil {
			t.Error("a killed server answered")
		}
		r.Restart()
		must(t, ping(dial(t, r.Addr), patience))
	})
}

func TestRelay(t *testing.T) {
	relay := StartRelay(t, StartRedis(t, Redis).Addr)
	expect := func(state string, err error, silent bool) {
		t.Helper()
		if err == nil || errors.Is(err, os.ErrDeadlineExceeded) != silent {
			t.Fatalf("%s: got %v", state, err)
		}
	}
	conn := dial(t, relay.Addr)
	relay.Stall()
	expect("stalled", ping(conn, 50*time.Millisecond), true)
	relay.Resume()
	must(t, pong(conn, patience))

	relay.Swallow()
	expect("swallowed", ping(conn, 50*time.Millisecond), true)
	conn = dial(t, relay.Addr)
	must(t, ping(conn, patience))

	relay.Cut()
	expect("cut", ping(conn, patience), false)
	relay.Refuse()
	expect("refusing", ping(dial(t, relay.Addr), patience), false)
	relay.Resume()
	must(t, ping(dial(t, relay.Addr), patience))
}

func TestUserOnlyReads(t *testing.T) {
	EachDatabase(t, func(t *testing.T, db *Database) {
		db.Exec("CREATE TABLE item (n INT); INSERT INTO item VALUES (1)")
		SharedDatabase(t, db.Flavor).Exec("CREATE TABLE item (n INT)")
		reader, err := sql.Open("mysql", db.DSN())
		must(t, err)
		defer reader.Close()
		var format string
		must(t, reader.QueryRow("SELECT @@binlog_format FROM item WHERE @@log_bin").Scan(&format))
		if format != "ROW" {
			t.Errorf("binlog_format = %s", format)
		}
		if _, err := reader.Exec("DELETE FROM item"); err == nil {
			t.Error("the read-only user deleted rows")
		}
	})
}

func TestCommitsAreHeldAfterARestart(t *testing.T) {
	EachOwnDatabase(t, func(t *testing.T, db *Database) {
		db.Exec("CREATE TABLE item (n INT); INSERT INTO item VALUES (0)")
		db.Server().Kill()
		db.Server().Restart()
		const hold = 300 * time.Millisecond
		for range 2 {
			db.HoldNextCommit(hold)
			start := time.Now()
			db.Exec("UPDATE item SET n = n + 1")
			if took := time.Since(start); took < hold*9/10 {
				t.Errorf("the commit returned after %v", took)
			}
		}
	})
}

func TestMissingServer(t *testing.T) {
	t.Setenv(requireVariable, "")
	announced.Store("absent (redis) is not installed; `make servers` installs it", true)
	err := Run(func(t T) { Redis.Program(t, "absent") })
	if err == nil || !strings.Contains(err.Error(), "absent (redis) is not installed") {
		t.Errorf("got %v", err)
	}
}

func TestServersDieWithTheProcess(t *testing.T) {
	if os.Getenv("TESTENV_CHILD") != "" {
		r := StartRedis(t, Redis)
		fmt.Println(r.Addr, r.Dir)
		time.Sleep(patience)
		return
	}
	Redis.Program(t, "redis-server")
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "TESTENV_CHILD=1")
	output, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	must(t, err)
	addr, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
	conn := dial(t, addr)
	must(t, ping(conn, patience))
	must(t, child.Process.Kill())
	_ = child.Wait()

	if err := pong(conn, patience); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the server outlived its parent")
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if _, err := os.Stat(dir); err != nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s was left behind", dir)
		}
	}
}
