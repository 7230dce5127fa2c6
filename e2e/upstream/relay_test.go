package upstream

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestPassThrough(t *testing.T) {
	t.Parallel()
	standaloneAndCluster(t, func(t *testing.T, url string, direct *testenv.RedisServer) {
		s := start(t, url, nearKeys)
		for name, check := range map[string]func(*testing.T, sidecar, *testenv.RedisServer){
			"foreign commands": foreignCommands, "blocking": blocking, "watch": watching, "messages": messages,
			"notifications": notifications, "tracking": tracking, "scripts": scripts, "large values": largeValues,
		} {
			t.Run(name, func(t *testing.T) {
				s := sidecar{s.Tiercel, t}
				s.dial().Play(`FLUSHALL => OK`)
				check(t, s, direct)
			})
		}
	})
}

func foreignCommands(_ *testing.T, s sidecar, _ *testenv.RedisServer) {
	s.dial().Play(`
		PFADD h a                 => 1
		PFDEBUG ENCODING h        => sparse
		PFDEBUG                   => -ERR wrong number of arguments for 'pfdebug' command
		NOSUCH a                  => -ERR unknown command 'NOSUCH'...
		MODULE UNLOAD nosuch      => -ERR ...
		OBJECT NOSUCH             => -ERR unknown subcommand 'NOSUCH'...
		CLIENT NOSUCH             => -ERR unknown subcommand 'NOSUCH'...
		PSYNC ? -1                => -ERR unknown command 'PSYNC'...
		SYNC                      => -ERR unknown command 'SYNC'...
		REPLCONF capa eof         => -ERR unknown command 'REPLCONF'...
		CONFIG SET slowlog-log-slower-than 0 => OK
		SLOWLOG GET 1             => [[...
		CONFIG SET slowlog-log-slower-than -1 => OK
		CLUSTER INFO              => -ERR This instance has cluster support disabled
		READONLY                  => -ERR This instance has cluster support disabled
		CONFIG SET maxmemory 1gb  => OK
		CONFIG GET maxmemory      => ["maxmemory" "1073741824"]
		MULTI                     => OK
		PFDEBUG ENCODING h        => QUEUED
		ECHO here                 => QUEUED
		PFCOUNT h                 => QUEUED
		EXEC                      => [sparse "here" 1]
		MULTI                     => OK
		CLUSTER INFO              => QUEUED
		PFCOUNT h                 => QUEUED
		EXEC                      => [-ERR This instance has cluster support disabled 1]`)
}

func blocking(_ *testing.T, s sidecar, direct *testenv.RedisServer) {
	waiter, other := s.dial(), s.dial()
	id := waiter.Do("CLIENT ID")
	waiter.Send("SET before 1", "BLPOP k 0", "GET before")
	waiter.Expect("OK")
	direct.Await("blocked_clients:1", "INFO", "clients")
	other.Play(`
		GET before => "1"
		RPUSH k a  => 1`)
	waiter.Expect(`["k" "a"]`, `"1"`)

	waiter.Send("BLPOP k 0")
	direct.Await("blocked_clients:1", "INFO", "clients")
	other.Await("CLIENT UNBLOCK "+id+" ERROR", "1")
	waiter.Expect("-UNBLOCKED ...")

	waiter.Send("BLPOP k 0")
	direct.Await("blocked_clients:1", "INFO", "clients")
	waiter.Close()
	direct.Await("blocked_clients:0", "INFO", "clients")
	other.Play(`
		RPUSH k kept => 1
		LLEN k       => 1`)
}

func watching(_ *testing.T, s sidecar, _ *testenv.RedisServer) {
	a, b := s.dial(), s.dial()
	a.Play(`WATCH k => OK`)
	b.Play(`
		MULTI   => OK
		SET k 1 => QUEUED
		EXEC    => [OK]`)
	a.Play(`
		MULTI   => OK
		SET k 2 => QUEUED
		EXEC    => nil
		WATCH k => OK
		UNWATCH => OK`)
	// The link that a has given back must not bring b its watch.
	b.Play(`
		WATCH {k}other => OK
		SET k 3        => OK
		MULTI          => OK
		INCR k         => QUEUED
		EXEC           => [4]`)
}

func messages(_ *testing.T, s sidecar, _ *testenv.RedisServer) {
	old, modern, sender := s.dial(), s.dial(), s.dial()
	old.Play(`
		SUBSCRIBE r s => ["subscribe" "r" 1]
		              => ["subscribe" "s" 2]
		PSUBSCRIBE p* => ["psubscribe" "p*" 3]
		SSUBSCRIBE x  => ["ssubscribe" "x" 1]
		GET k         => -ERR Can't execute 'get'...
		PING          => ["pong" ""]`)
	modern.Play(`
		HELLO 3     => {...
		SUBSCRIBE s => >["subscribe" "s" 1]
		GET k       => nil`)
	sender.Play(`
		MULTI            => OK
		SETEX r 60 done  => QUEUED
		PUBLISH r done   => QUEUED
		EXEC             => [OK ...`)
	old.Expect(`["message" "r" "done"]`)
	sender.Play(`PUBLISH s both => 2`)
	old.Expect(`["message" "s" "both"]`)
	modern.Expect(`>["message" "s" "both"]`)
	sender.Play(`PUBLISH pq hi => 1`)
	old.Expect(`["pmessage" "p*" "pq" "hi"]`)
	sender.Play(`
		SPUBLISH x shard       => 1
		PUBSUB SHARDNUMSUB x y => ["x" 1 "y" 0]`)
	old.Play(`
		             => ["smessage" "x" "shard"]
		UNSUBSCRIBE  => ["unsubscribe" "r" 2]
		             => ["unsubscribe" "s" 1]
		UNSUBSCRIBE  => ["unsubscribe" nil 1]
		SUNSUBSCRIBE => ["sunsubscribe" "x" 0]
		RESET        => RESET
		GET k        => nil`)
}

func notifications(_ *testing.T, s sidecar, _ *testenv.RedisServer) {
	c := s.dial()
	c.Play(`
		CONFIG SET notify-keyspace-events Egx => OK
		SUBSCRIBE __keyevent@0__:expired      => ["subscribe" "__keyevent@0__:expired" 1]`)
	for _, key := range []string{"a", "b", "c"} { // one for each shard
		s.dial().Play("SET " + key + " 1 PX 10 => OK")
		c.Expect(fmt.Sprintf(`["message" "__keyevent@0__:expired" %q]`, key))
	}
}

func tracking(_ *testing.T, s sidecar, direct *testenv.RedisServer) {
	c, writer := s.dial(), s.dial()
	s.warm(writer, "GET k", "nil")
	c.Play(`
		HELLO 3             => {...
		CLIENT TRACKING ON  => OK
		CLIENT TRACKINGINFO => {"flags" ["on"] "redirect" 0 "prefixes" []}
		GET k               => nil
		GET b               => nil`)
	direct.Do("SET", "k", "1")
	c.Expect(`>["invalidate" ["k"]]`)
	writer.Play(`
		GET a   => nil
		SET a 1 => OK
		SET b 1 => OK`)
	c.Play(`
		                         => >["invalidate" ["b"]]
		CLIENT TRACKING OFF      => OK
		CLIENT TRACKING ON OPTIN => OK
		GET a                    => "1"
		CLIENT CACHING YES       => OK
		GET b                    => "1"`)
	writer.Play(`MSET a 2 b 2 => OK`)
	c.Expect(`>["invalidate" ["b"]]`)

	listener, reader := s.dial(), s.dial()
	id := listener.Do("CLIENT ID")
	listener.Play(`SUBSCRIBE __redis__:invalidate => ["subscribe" "__redis__:invalidate" 1]`)
	reader.Play(`
		CLIENT TRACKING ON REDIRECT 99999                 => -ERR The client ID you want redirect to does not exist
		CLIENT TRACKING ON BCAST PREFIX c REDIRECT ` + id + ` => OK
		CLIENT GETREDIR                                   => ` + id)
	writer.Play(`SET c 1 => OK`)
	listener.Expect(`["message" "__redis__:invalidate" ["c"]]`)
}

func scripts(_ *testing.T, s sidecar, _ *testenv.RedisServer) {
	c := s.dial()
	hash := strings.Trim(c.Do(`SCRIPT LOAD "return redis.call('INCR', KEYS[1])"`), `"`)
	for _, key := range []string{"a", "b", "c"} {
		c.Play("EVALSHA " + hash + " 1 " + key + " => 1")
	}
	c.Play(`
		SCRIPT EXISTS ` + hash + ` none  => [1 0]
		SCRIPT FLUSH                     => OK
		EVALSHA ` + hash + ` 1 a         => -NOSCRIPT ...
		FCALL mine 0                     => -ERR Function not found
		FCALL tiercel_nosuch 0           => -ERR Function not found`)
	for _, key := range []string{"{a}limit", "{b}limit", "{c}limit"} {
		c.Play("FCALL tiercel_fixed_window 1 " + key + " 5 60000 => [1 ...")
	}
}

// largeValues has sizes on both sides of each limit at which a value is copied, pooled or written another way.
func largeValues(t *testing.T, s sidecar, _ *testenv.RedisServer) {
	c, random := s.dial(), rand.NewChaCha8([32]byte{})
	bulk := func(size int) string {
		value := make([]byte, size)
		_, _ = random.Read(value) // never fails
		return fmt.Sprintf("$%d\r\n%s\r\n", size, value)
	}
	for _, size := range []int{20 << 10, 40 << 10, 300 << 10, 600 << 10, 3 << 20} {
		a, b := bulk(size), bulk(size/2)
		c.SendRaw("*5\r\n$4\r\nMSET\r\n$4\r\n{k}a\r\n" + a + "$4\r\n{k}b\r\n" + b)
		c.Send("GET {k}b", "STRLEN {k}a", "MGET {k}a {k}b")
		for _, want := range []string{"+OK\r\n", b, fmt.Sprintf(":%d\r\n", size), "*2\r\n" + a + b} {
			if got := c.ReadRaw(); got != want {
				t.Fatalf("got %.50q of %d bytes, want %.50q of %d", got, len(got), want, len(want))
			}
		}
	}
}

func TestDatabasesAndProtocolsStayApart(t *testing.T) {
	t.Parallel()
	s := start(t, testenv.StartRedis(t, testenv.Redis).URL(), nearKeys)
	a, b := s.dial(), s.dial()
	a.Play(`
		SELECT 99    => -ERR DB index is out of range
		HELLO 3      => {...
		MULTI        => OK
		SELECT 2     => QUEUED
		HSET k f two => QUEUED
		EXEC         => [OK 1]
		HGETALL k    => {"f" "two"}`)
	b.Play(`
		HELLO 3      => {...
		HGETALL k    => {}
		HELLO 2      => [...
		SELECT 2     => OK
		HGETALL k    => ["f" "two"]`)
}

func TestClientsShareFewConnections(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Redis)
	s := start(t, server.URL(), "upstream: {connections: 2}")
	for i := range 50 {
		s.dial().Play(fmt.Sprintf("INCR n => %d", i+1))
	}
	// Two shared, the heartbeat's and the test's own.
	server.Await("connected_clients:4\r", "INFO", "clients")
}

func TestWaitCoversTheClientsWrites(t *testing.T) {
	t.Parallel()
	pair := testenv.StartPair(t, testenv.Redis)
	c := start(t, pair.Primary.URL(), "").dial()
	c.Play(`
		SET a 1     => OK
		WAIT 1 0    => 1`)
	pair.Replica.Pause()
	c.Play(`
		SET a 2     => OK
		WAIT 1 100  => 0`)
	pair.Replica.Resume()
	c.Play(`WAIT 1 0 => 1`)
	if got := pair.Replica.Do("GET", "a"); got != "2" {
		t.Errorf("the replica has %s", got)
	}
	c.Play(`SET a 3 => OK`)
	pair.Primary.Restart()
	c.Await("GET a", "nil")
	c.Play(`WAIT 0 0 => -ERR the upstream has failed over or restarted...`)
}

func TestReadFromReplica(t *testing.T) {
	t.Parallel()
	primary := testenv.StartRedis(t, testenv.Redis, "--repl-diskless-sync-delay", "0")
	replica := testenv.StartRedis(t, testenv.Redis, "--replica-read-only", "no")
	replica.Follow(primary)
	s := start(t, primary.URL(), nearKeys+"upstream: {read_from: replica}")
	c := s.dial()
	c.Play(`
		MSET k new a new => OK
		WAIT 1 0         => 1`)
	replica.Do("MSET", "k", "old", "a", "old") // as if it lagged
	c.Await("GET a", "old")
	c.Play(`GET k => "new"`)
	s.warm(c, "GET k", `"new"`)
	c.Send("SET a newer", "GET a")
	c.Expect("OK", `"newer"`)
	replica.Kill()
	c.Play(`GET a => "newer"`)
}
