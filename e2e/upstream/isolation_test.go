package upstream

import (
	"strconv"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// startLimited starts a sidecar whose user on the upstream lacks some rights.
func startLimited(t *testing.T, rules ...string) sidecar {
	t.Helper()
	server := testenv.StartRedis(t, testenv.Redis, append([]string{"--user", "app", "on", ">pw", "~*", "&*", "+@all"}, rules...)...)
	return start(t, "redis://app:pw@"+server.Addr, "users: [{name: default, rules: 'nopass ~* &* +@all'}]\nupstream: {connections: 1}")
}

func TestSelectThatCannotBeUndoneStaysWithItsClient(t *testing.T) {
	t.Parallel()
	s := startLimited(t, "-select", "+select|1")
	other := s.dial()
	other.Play(`
		SET a zero => OK
		MULTI      => OK
		SELECT 1   => QUEUED
		EXEC       => -EXECABORT ...
		GET a      => "zero"`)
	for range 2 {
		s.dial().Play(`
			SELECT 1  => OK
			SET a one => OK
			SELECT x  => -...
			SELECT 0  => -NOPERM ...
			GET a     => "one"`)
		other.Play(`
			GET a      => "zero"
			WATCH a    => OK
			MULTI      => OK
			GET a      => QUEUED
			EXEC       => ["zero"]`)
	}
}

func TestRefusedTransactionDoesNotRun(t *testing.T) {
	t.Parallel()
	startLimited(t, "-@transaction").dial().Play(`
		MULTI  => OK
		INCR n => QUEUED
		EXEC   => -EXECABORT Transaction discarded because of: NOPERM ...
		GET n  => nil`)
}

func TestUpstreamPasswordsAreHidden(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Redis, "--requirepass", "theirs")
	start(t, "redis://:theirs@"+server.Addr, "password: own").dial().Play(`
		AUTH own               => OK
		CONFIG GET requirep*   => ["requirepass" "(redacted)"]
		CONFIG GET masterauth  => ["masterauth" ""]
		HELLO 3                => {...
		MULTI                  => OK
		CONFIG GET requirepass => QUEUED
		EXEC                   => [{"requirepass" "(redacted)"}]`)
}

func TestRulesHoldBeforeAnUpstream(t *testing.T) {
	t.Parallel()
	s := start(t, testenv.StartRedis(t, testenv.Redis).URL(), nearKeys+
		"users: [{name: default, rules: 'nopass ~* &* +@all'}, {name: shop, password: pw, rules: '~kshop:* +@all'}]")
	s.warm(s.dial(), "GET k", "nil")
	s.dial().Play(`
		AUTH shop pw              => OK
		GET k                     => -NOPERM ...
		MGET kshop:1 k            => -NOPERM ...
		VCARD kshop:1             => -NOPERM ...
		EVAL "return 1" 0         => -NOPERM ...
		SUBSCRIBE news            => -NOPERM ...
		SET kshop:1 v             => OK`)
}

func TestBusyServerIsNotTakenForAnother(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Redis, "--busy-reply-threshold", "10")
	s := start(t, server.URL(), nearKeys+"upstream: {timeout: 1m}")
	listener, waiter, stuck, c := s.dial(), s.dial(), s.dial(), s.dial()
	listener.Play(`SUBSCRIBE news => ["subscribe" "news" 1]`)
	waiter.Send("BLPOP q 0")
	server.Await("blocked_clients:1", "INFO", "clients")
	stuck.Send(`EVAL "while true do end" 0`)
	c.Play(`HELLO 3 => {...`)
	await(t, "the server to be busy", func() bool { return strings.Contains(s.dial().Do("INFO upstream"), "BUSY") })
	c.Play(`
		GET k           => -BUSY ...
		SCRIPT KILL     => OK`)
	stuck.Expect("-ERR Script killed by user...")
	s.warm(c, "GET k", "nil")
	c.Play(`
		PUBLISH news hi => 1
		RPUSH q v       => 1`)
	listener.Expect(`["message" "news" "hi"]`)
	waiter.Expect(`["q" "v"]`)
}

// A client counts as blocked before its request has reached the upstream.
func TestUnblockDoesNotOvertakeTheWait(t *testing.T) {
	t.Parallel()
	relay := testenv.StartRelay(t, testenv.StartRedis(t, testenv.Redis).Addr)
	s := start(t, "redis://"+relay.Addr, "upstream: {timeout: 1m}")
	admin, observer, waiter := s.dial(), s.dial(), s.dial()
	adminID, id := admin.Do("CLIENT ID"), waiter.Do("CLIENT ID")
	admin.Play(`DBSIZE => 0`)
	relay.Stall()
	waiter.Send("BLPOP q 0")
	observer.Await("CLIENT LIST ID "+id, "flags=b")
	admin.Send("CLIENT UNBLOCK " + id)
	observer.Await("CLIENT LIST ID "+adminID, "cmd=client|unblock")
	relay.Resume()
	admin.Expect("1")
	waiter.Expect("nil")
}

// What docs/security.md prescribes for disabled commands.
func TestUpstreamRulesHoldInScripts(t *testing.T) {
	t.Parallel()
	startLimited(t, "-flushall").dial().Play(`
		SET a 1                                => OK
		EVAL "return redis.call('FLUSHALL')" 0 => -ERR ...
		GET a                                  => "1"`)
}

func TestLoadingTheLibraryKeepsTheOrder(t *testing.T) {
	t.Parallel()
	const lock = "FCALL tiercel_lock 2 lock counter me 60000"
	c := start(t, testenv.StartRedis(t, testenv.Redis).URL(), "").dial()
	c.Send(lock, "DEL lock")
	c.Expect("...", "1")
	c.Play(`FUNCTION FLUSH => OK`)
	c.Send(lock, "DEL lock")
	c.Expect("...", "...")
	c.Play(`EXISTS lock => 0`)
	c.Send(lock, "DEL lock")
	c.Expect("...", "1")
}

func TestRequestsOfClosedClientsDoNotPileUp(t *testing.T) {
	t.Parallel()
	const clients = 16
	relay := testenv.StartRelay(t, testenv.StartRedis(t, testenv.Redis).Addr)
	s := start(t, "redis://"+relay.Addr, "upstream: {connections: 1, timeout: 1m}")
	admin, value := s.dial(), strings.Repeat("v", 2<<20)
	admin.Play(`DBSIZE => 0`)
	relay.Stall()
	for i := range clients {
		c := s.dial()
		id, key := c.Do("CLIENT ID"), strconv.Itoa(i+100)
		c.SendRaw("*3\r\n$3\r\nSET\r\n$3\r\n" + key + "\r\n$" + strconv.Itoa(len(value)) + "\r\n" + value + "\r\n")
		admin.Await("CLIENT LIST ID "+id, "cmd=set")
		admin.Play("CLIENT KILL ID " + id + " => 1")
		c.ExpectClosed()
	}
	relay.Resume()
	if n, _ := strconv.Atoi(admin.Do("DBSIZE")); n == clients {
		t.Errorf("all %d requests were kept, far more than the sockets hold", n)
	}
}
