package upstream

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// renamed gives a server commands that Tiercel does not know, from pairs of an old name and a new one.
func renamed(names ...string) (flags []string) {
	for i := 0; i < len(names); i += 2 {
		flags = append(flags, "--rename-command", names[i], names[i+1])
	}
	return flags
}

func TestForeignCommandsOverACluster(t *testing.T) {
	t.Parallel()
	cluster := testenv.StartCluster(t, testenv.Valkey, renamed("DBSIZE", "X.COUNT", "KEYS", "X.KEYS", "SORT", "X.SORT", "XREAD", "X.READ")...)
	s := start(t, cluster.URL(), nearKeys)
	c, reader := s.dial(), s.dial()
	s.warm(reader, "GET k", "nil")
	c.Play(`
		MSETEX 1 qux v EX 99          => 1
		GET qux                       => "v"
		MSETEX 2 a 1 b 2              => -CROSSSLOT ...
		MSETEX 2 k 1 {k}b 2           => 1
		MSETEX 9 k 1                  => -ERR ...
		MULTI                         => OK
		MSETEX 1 a queued             => QUEUED
		GET a                         => QUEUED
		EXEC                          => [1 "queued"]
		RPUSH {a}list 2 1             => 2
		X.SORT {a}list STORE {a}sort  => 2
		X.SORT {a}list STORE b        => -CROSSSLOT ...
		XADD b 1-1 f v                => "1-1"
		X.READ COUNT 1 STREAMS b 0    => [["b" [["1-1" ["f" "v"]]]]]
		X.COUNT                       => 7
		X.KEYS [ab]                   => ["b" "a"]`)
	reader.Play(`GET k => "1"`)

	for _, shard := range cluster.Shards {
		shard.Primary.Do("ACL", "SETUSER", "default", "-command")
	}
	start(t, cluster.URL(), "").dial().Play(`MSETEX 1 qux lost => -ERR the keys of MSETEX are not known...`)
}

func TestPoliciesApplyToForeignCommands(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Valkey, append(renamed("SORT", "X.SORT"), "--databases", "2")...)
	f := newShops(t, testenv.MariaDB, server.URL())
	const policies = `
  - {key: "shop:<id>", table: shop, load: value, columns: [name]}
  - {key: "aside:<id>", table: shop}`
	c := f.join(policies).dial()
	c.Play(`
		MSETEX 2 mine 1 shop:1 forged => -ERR the key is loaded from MySQL...
		RPUSH list 1                  => 1
		X.SORT list STORE shop:1      => -ERR the key is loaded from MySQL...
		MSETEX 1 mine shop:1          => 1
		MSETEX 1 aside:2 old2 EX 99   => 1
		GET aside:2                   => "old2"`)
	f.rename(2, "new2", c)
	c.Play(`GET aside:2 => nil`)

	// The transactions that guard such keys do not end a watch on the client's own connection.
	c.Play(`
		WATCH mine         => OK
		GET aside:3        => nil
		MSETEX 1 aside:3 v => 1`)
	server.Do("SET", "mine", "changed")
	c.Play(`
		MULTI              => OK
		MSETEX 1 mine late => QUEUED
		EXEC               => nil`)

	// A SELECT that fails does not take the commands behind it out of their policies' database.
	c.Play(`
		MULTI             => OK
		SELECT 2          => QUEUED
		SET shop:1 forged => QUEUED
		EXEC              => -EXECABORT Transaction discarded because of: DB index is out of range
		MULTI             => OK
		SELECT 1          => QUEUED
		SET shop:1 mine   => QUEUED
		SELECT 0          => QUEUED
		EXEC              => [OK OK OK]`)

	server.Do("ACL", "SETUSER", "default", "-command|getkeys")
	c.Play(`
		X.SORT list STORE shop:1 => -ERR the keys of X.SORT are not known...
		X.SORT list STORE mine   => 1`)
	server.Do("ACL", "SETUSER", "default", "-command")
	c.Play(`
		DELIFEQ shop:1 old1 => -ERR the keys of DELIFEQ are not known...
		DELIFEQ other 1     => 0`)
}

func TestForeignCommandsKeepTheirConnection(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Redis, renamed("CLIENT", "X.CONN", "BLPOP", "X.POP")...)
	s := start(t, server.URL(), "upstream: {connections: 1, timeout: 30s}")
	a, b := s.dial(), s.dial()
	a.Send("SET n 1", "X.CONN SETNAME ann", "INCR n")
	a.Expect("OK", "OK", "2")
	b.Play(`
		X.CONN GETNAME => "tiercel"
		WATCH n        => OK`)
	a.Play(`
		SELECT 1       => OK
		HELLO 3        => {...
		HSET h f v     => 1
		HGETALL h      => {"f" "v"}
		X.CONN GETNAME => "ann"`)

	a.Send("X.POP list 0", "X.CONN GETNAME")
	server.Await("name=ann", "X.CONN", "LIST")
	server.Await("blocked_clients:1", "INFO", "clients")
	s.dial().Play(`
		SELECT 1     => OK
		RPUSH list x => 1`)
	a.Expect(`["list" "x"]`, `"ann"`)

	// The connection that holds a watch becomes the client's own.
	watcher := s.dial()
	watcher.Play(`
		WATCH n            => OK
		X.CONN SETNAME wes => OK
		MULTI              => OK
		X.CONN GETNAME     => QUEUED
		EXEC               => ["wes"]
		X.CONN GETNAME     => "wes"
		RESET              => RESET
		WATCH n            => OK
		MULTI              => OK
		X.CONN GETNAME     => QUEUED
		EXEC               => ["tiercel"]`)

	// A client whose state is lost must know it.
	server.Do("X.CONN", "KILL", "ID", a.Do("X.CONN ID"))
	a.ExpectClosed()

	// One that has only read and written keys has none to lose.
	plain := s.dial()
	plain.Play(`MSETEX 1 n 7 => 1`)
	server.Do("X.CONN", "KILL", "TYPE", "normal")
	plain.Play(`GET n => "7"`)
	plain.Play(`X.CONN SETNAME pat => OK`)
	plain.Close()
	await(t, "its connection to close", func() bool { return !strings.Contains(server.Do("X.CONN", "LIST"), "name=pat") })
}

func TestForeignStateBesideL1AndTracking(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Redis, renamed("WATCH", "X.WATCH")...)
	s := start(t, server.URL(), nearKeys+"upstream: {connections: 1, timeout: 30s}")
	a, b := s.dial(), s.dial()
	a.Play(`X.WATCH n => OK`)
	s.warm(a, "GET k", "nil")
	b.Play(`
		SET n 1 => OK
		MULTI   => OK
		INCR n  => QUEUED
		EXEC    => [2]`)
	a.Play(`
		HELLO 3             => {...
		CLIENT TRACKING ON  => OK
		GET tracked         => nil`)
	b.Play(`SET tracked 1 => OK`)
	a.Play(`
		                    => >["invalidate" ["tracked"]]
		CLIENT TRACKING OFF => OK
		MULTI               => OK
		INCR n              => QUEUED
		EXEC                => nil`)
}

func TestUpstreamsRoleAndFilesAreOutOfReach(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Redis, append(renamed("SLAVEOF", "X.FOLLOW"),
		"--enable-protected-configs", "yes", "--enable-debug-command", "yes", "--enable-module-command", "yes")...)
	c := start(t, server.URL(), "").dial()
	for _, request := range []string{
		"CONFIG SET dbfilename x", "CONFIG SET maxmemory 1gb DIR .", "CONFIG SET appendfilename x", "CONFIG SET replica-priority 0",
		"CONFIG SET requirepass x", "CONFIG REWRITE", "REPLICAOF NO ONE", "X.FOLLOW NO ONE", "FAILOVER ABORT", "MODULE LOAD nosuch.so", "DEBUG RELOAD",
	} {
		if got := c.Do(request); !strings.HasPrefix(got, "-ERR ") || !strings.Contains(got, "direct connection") {
			t.Errorf("%s gave %s", request, got)
		}
		c.Send("MULTI", "SET ran 1", request, "EXEC")
		c.Expect("OK", "QUEUED", "...", "-EXECABORT ...")
	}
	c.Play(`
		EXISTS ran               => 0
		CONFIG GET dbfilename    => ["dbfilename" "dump.rdb"]
		CONFIG GET maxmemory     => ["maxmemory" "0"]
		CONFIG SET maxmemory 1gb => OK`)
}

func TestForeignCommandsCanBeDisabled(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Valkey, renamed("FLUSHALL", "X.WIPE")...)
	start(t, server.URL(), "disable_commands: [REPLICAOF, MSETEX, SCRIPT SHOW, commandlog|reset, FLUSHALL]").dial().Play(`
		REPLICAOF NO ONE      => -ERR unknown command 'REPLICAOF'...
		MsetEx 1 a b          => -ERR unknown command 'MsetEx'...
		SCRIPT SHOW 0         => -ERR unknown subcommand 'SHOW'...
		COMMANDLOG RESET slow => -ERR unknown ...
		COMMANDLOG LEN slow   => 0
		X.WIPE                => -ERR unknown command 'X.WIPE'...
		DELIFEQ a b           => 0`)
	for _, slip := range []string{"FLUSHAL", "CONFIG SETT", "COMMANDLOG REST", "GET a"} {
		_, err := apptest.TryStart(t, fmt.Sprintf("disable_commands: [%s]\nupstream: {timeout: 30s}", slip), "--upstream", server.URL())
		if err == nil || !strings.Contains(err.Error(), "disable_commands[0]") {
			t.Errorf("disabling %s gave %v", slip, err)
		}
	}
}
