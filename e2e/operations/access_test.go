package operations

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestRulesAreEnforced(t *testing.T) {
	onBoth(t, func(t *testing.T, dial dialer) {
		admin, c := dial(), dial()
		admin.Play("ACL SETUSER app on >pw ~app:* %R~shared:* &news:* +@all -@dangerous +sort (+set ~drop) => OK")
		c.Play(`
			AUTH app wrong => -WRONGPASS invalid username-password pair or user is disabled.
			AUTH app pw => OK
			SET app:1 v => OK
			GET shared:1 => nil
			SET drop v => OK
			GET drop => -NOPERM No permissions to access a key
			SET shared:1 v => -NOPERM No permissions to access a key
			MGET app:1 other => -NOPERM No permissions to access a key
			SORT app:l STORE other => -NOPERM No permissions to access a key
			SORT app:l GET other:* => -ERR GET option of SORT denied due to insufficient ACL permissions.
			SORT app:l BY other:* => -ERR BY option of SORT denied due to insufficient ACL permissions.
			SORT app:l BY nosort => []
			FLUSHALL => -NOPERM User app has no permissions to run the 'flushall' command
			PUBLISH news:1 hi => 0
			PUBLISH other hi => -NOPERM No permissions to access a channel
			PSUBSCRIBE news:a* => -NOPERM No permissions to access a channel
			MULTI => OK
			GET other => -NOPERM...
			EXEC => -EXECABORT...`)
		match(t, admin.Do("ACL LOG 1"), `[["count" 1 "reason" "key" "context" "multi" "object" "other" "username" "app" *`)
	})
}

func TestLostRightsTakeEffectAtOnce(t *testing.T) {
	onBoth(t, func(_ *testing.T, dial dialer) {
		admin := dial()
		admin.Play("ACL SETUSER app on nopass ~* &a &b +@all => OK")
		logIn := func() *resptest.Client {
			c := dial()
			c.Play("AUTH app x => OK")
			return c
		}
		stays, goes, transaction := logIn(), logIn(), logIn()
		stays.Play(`SUBSCRIBE a b => ["subscribe" "a" 1]` + "\n => [...\n UNSUBSCRIBE b => [...")
		goes.Play(`SUBSCRIBE b => ["subscribe" "b" 1]`)
		transaction.Play("MULTI => OK\n SET k v => QUEUED")
		admin.Play("ACL SETUSER app resetchannels &a -set => OK")
		goes.ExpectClosed()
		admin.Play("PUBLISH a hi => 1")
		stays.Expect(`["message" "a" "hi"]`)
		transaction.Play("EXEC => [-NOPERM ACLs rules changed between...")
		admin.Play("EXISTS k => 0\n ACL DELUSER app nobody => 1")
		stays.ExpectClosed()
		transaction.ExpectClosed()
	})
}

func TestABlockedCommandLosesItsRight(t *testing.T) {
	t.Parallel()
	dial := start(t, "")
	admin, waiter := dial(), dial()
	admin.Play("ACL SETUSER app on nopass ~* +@all => OK")
	waiter.Send("AUTH app x", "BLPOP q 0")
	awaitBlocked(admin, 1)
	admin.Play("ACL SETUSER app resetkeys => OK")
	waiter.Expect("OK", "-NOPERM No permissions to access a key")
}

func TestL1KeepsToTheRules(t *testing.T) {
	t.Parallel()
	dial := start(t, "")
	admin, c := dial(), dial()
	admin.Play("HSET secret f " + strings.Repeat("p", 300) + " => 1\n ACL SETUSER app on nopass ~app:* +@all => OK")
	for info(t, admin, "l1_hits") == 0 {
		admin.Do("HGETALL secret")
	}
	c.Play("AUTH app x => OK\n HGETALL secret => -NOPERM No permissions to access a key")
}

func TestRandomRulesMeanWhatTheyDoInRedis(t *testing.T) {
	t.Parallel()
	const seed = 1
	rules := strings.Fields(`on off nopass >a <a >b resetpass reset ~* ~a* ~b %R~a* %W~a* %RW~c %W~* %Z~a resetkeys &* &a* &b resetchannels
		+@all -@all +@read +@write -@string +@pubsub -@fast +@connection -@dangerous +@nosuch +get -get +SET +lpop +client -client +client|id -client|id
		+select|1 -select +get|a +nosuch +client|nosuch (+get ~b) (~a* +@write) (&b +@pubsub) clearselectors bogus`)
	requests := []string{
		"GET a", "GET b", "SET a v", "SET a v GET", "LPOP c", "LLEN a", "COPY a c", "RENAME a b", "EXISTS c", "SELECT 1", "SELECT 2", "CLIENT ID",
		"CLIENT LIST", "PUBLISH a m", "SUBSCRIBE a b", "PSUBSCRIBE a*", "PSUBSCRIBE ab*", "SPUBLISH b m", "UNSUBSCRIBE z", "AUTH x", "ZUNIONSTORE c 2 a b",
	}
	ours, theirs := start(t, "")(), resptest.Dial(t, testenv.StartRedis(t, testenv.Redis).Addr)
	if !strings.Contains(theirs.Do("INFO server"), "redis_version:8.") {
		rules = []string{"on", "~a*", "&b", "+get", "-get", "+@pubsub"} // older versions print rules differently
	}
	random := rand.New(rand.NewPCG(seed, 0))
	for range 300 {
		change := "ACL SETUSER u"
		for range 1 + random.IntN(3) {
			change += " " + rules[random.IntN(len(rules))]
		}
		commands := []string{change, "ACL GETUSER u"}
		for range 5 {
			commands = append(commands, "ACL DRYRUN u "+requests[random.IntN(len(requests))])
		}
		ours.Send(commands...)
		theirs.Send(commands...)
		for _, command := range commands {
			if got, want := ours.Next(), theirs.Next(); got != want {
				t.Fatalf("seed %d: %s, after %s\ngot  %s\nwant %s\nfor %s", seed, command, change, got, want, theirs.Do("ACL LIST"))
			}
		}
	}
}

func TestUsersComeFromTheFileAndFollowIt(t *testing.T) {
	t.Parallel()
	const app = "  - {name: app, password: one, rules: ~app:* +@read +ping}\n"
	server := apptest.Start(t, "users:\n"+app+"  - {name: old, password: x, rules: +ping}")
	c, old := resptest.Dial(t, server.Addr), resptest.Dial(t, server.Addr)
	old.Play("AUTH old x => OK")
	c.Play(`
		PING => -NOAUTH...
		AUTH default "" => -WRONGPASS...
		AUTH app one => OK
		GET app:1 => nil
		SET app:1 v => -NOPERM...`)
	if err := os.WriteFile(server.ConfigFile, []byte("users:\n"+strings.Replace(app, "one", "two", 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	old.ExpectClosed()
	c.Play("PING => PONG\n AUTH app one => -WRONGPASS...\n AUTH app two => OK")
}

func TestRequirePassIsNeverShown(t *testing.T) {
	t.Parallel()
	dial := start(t, "")
	dial().Play(`
		CONFIG SET requirepass pw => OK
		CONFIG GET requirepass => ["requirepass" "(redacted)"]
		CONFIG SET requirepass (redacted) => -ERR CONFIG SET failed...`)
	dial().Play("PING => -NOAUTH...\n AUTH pw => OK")
}

func TestDisabledCommandsAreUnknown(t *testing.T) {
	t.Parallel()
	start(t, "disable_commands: [FlushAll, CONFIG SET, acl, multi]")().Play(`
		FLUSHALL => -ERR unknown command 'FLUSHALL'...
		EVAL "redis.call('FLUSHALL')" 0 => -ERR Unknown...
		CONFIG SET timeout 1 => -ERR unknown subcommand 'SET'...
		ACL WHOAMI => -ERR unknown command 'ACL'...
		MULTI => -ERR unknown command 'MULTI'...
		CONFIG GET timeout => ["timeout" "0"]
		COMMAND INFO flushall => [nil]`)
}

func TestConfigSetMovesNoFile(t *testing.T) {
	t.Parallel()
	c, place := start(t, "")(), t.TempDir()
	for _, name := range strings.Fields("dir dbfilename appendfilename appenddirname logfile pidfile aclfile unixsocket tls-key-file") {
		c.Play("CONFIG SET " + name + " " + place + " => -ERR...")
	}
}

func TestScriptsKeepToTheRules(t *testing.T) {
	onBoth(t, func(t *testing.T, dial dialer) {
		admin, c := dial(), dial()
		admin.Play("ACL SETUSER app on nopass ~app:* +@all -flushall => OK\n SET secret s => OK")
		c.Play(`
			AUTH app x => OK
			EVAL "return 1" 1 secret => -NOPERM No permissions to access a key
			EVAL "return redis.call('FLUSHALL')" 0 => -ERR ACL failure in script: User app has no permissions to run the 'flushall' command...
			EVAL "return redis.call('GET','secret')" 0 => -ERR ACL failure in script: No permissions to access a key...
			EVAL "return redis.acl_check_cmd('GET','asked')" 0 => nil
			EVAL "return redis.call('INCR','app:n')" 0 => 1`)
		match(t, admin.Do("ACL LOG 1"), `[["count" 1 "reason" "key" "context" "lua" "object" "secret" *`)
	})
}
