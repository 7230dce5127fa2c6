package clients

import (
	"crypto/sha1"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
)

// These tests do not run the Java libraries. They send the commands that those send, in their order.

func TestJavaHandshakes(t *testing.T) {
	inBothModes(t, func(t *testing.T, s sidecar) {
		resptest.Dial(t, s.addr).Play("ACL SETUSER app on >secret ~* &* +@all => OK")

		t.Run("Jedis", func(t *testing.T) {
			for login, reply := range map[string]string{"AUTH app secret": "OK", "HELLO 3 AUTH app secret": "{..."} {
				c := resptest.Dial(t, s.addr)
				c.Play(login + " => " + reply)
				c.Send("CLIENT SETNAME shop", "CLIENT SETINFO LIB-NAME jedis", "CLIENT SETINFO LIB-VER 7.5.3")
				c.Expect("OK", "OK", "OK")
				c.Play("SELECT 1 => OK\nPING => PONG")
			}
		})

		t.Run("Lettuce", func(t *testing.T) {
			c := resptest.Dial(t, s.addr)
			hello := c.Do("HELLO 3 AUTH app secret SETNAME shop")
			// It casts these fields to a number and to strings.
			for _, field := range []string{`"id" \d+`, `"mode" "standalone"`, `"version" "\d+\.\d+\.\d+"`, `"role" "master"`} {
				if !regexp.MustCompile(field).MatchString(hello) {
					t.Errorf("no %s in %s", field, hello)
				}
			}
			c.Send("CLIENT SETINFO lib-name Lettuce(spring-data-redis_v4.0.0)", "CLIENT SETINFO lib-ver 7.0.0.RELEASE/abcdef0")
			c.Expect("OK", "OK")
			// It ignores this error, which Redis gives too.
			c.Play(`
				CLIENT MAINT_NOTIFICATIONS on moving-endpoint-type internal-ip => -ERR unknown subcommand...
				GET shop:2 => nil`)
		})

		t.Run("Redisson", func(t *testing.T) {
			c := resptest.Dial(t, s.addr)
			c.Send("AUTH app secret", "SELECT 1", "CLIENT SETNAME shop", "PING")
			c.Expect("OK", "OK", "OK", "PONG")
		})
	})
}

// Each script makes the calls that Redisson's does: a lock is a hash from its owner to a count of holds.
const (
	acquire = `
		local lock, lease, owner = KEYS[1], ARGV[1], ARGV[2]
		local taken = redis.call('exists', lock) == 1 and redis.call('hexists', lock, owner) == 0
		if taken then return redis.call('pttl', lock) end
		redis.call('hincrby', lock, owner, 1)
		redis.call('pexpire', lock, lease)`
	renew = `
		local kept = {}
		for i, lock in ipairs(KEYS) do
			kept[i] = redis.call('hexists', lock, ARGV[i + 1])
			if kept[i] == 1 then redis.call('pexpire', lock, ARGV[1]) end
		end
		return kept`
	// The latch holds the answer, so that a retry does not release twice.
	release = `
		local lock, channel, latch = unpack(KEYS)
		local message, lease, owner, publish, retention = unpack(ARGV)
		local answered = redis.call('get', latch)
		if answered then return tonumber(answered) end
		if redis.call('hexists', lock, owner) == 0 then return end
		local freed = redis.call('hincrby', lock, owner, -1) == 0 and 1 or 0
		if freed == 1 then
			redis.call('del', lock)
			redis.call(publish, channel, message)
		else
			redis.call('pexpire', lock, lease)
		end
		redis.call('set', latch, freed, 'px', retention)
		return freed`
)

func TestRedissonWatchdogLock(t *testing.T) {
	inBothModes(t, func(t *testing.T, s sidecar) {
		holder, waiter, listener := resptest.Dial(t, s.addr), resptest.Dial(t, s.addr), resptest.Dial(t, s.addr)
		names := []string{"CHANNEL", "redisson_lock__channel:{order}", "LATCH", "redisson_unlock_latch:{order}"}
		for name, script := range map[string]string{"ACQUIRE": acquire, "RENEW": renew, "RELEASE": release} {
			sha := fmt.Sprintf("%x", sha1.Sum([]byte(script)))
			holder.Play(fmt.Sprintf("EVALSHA %s 0 => -NOSCRIPT...\nSCRIPT LOAD %q => %[1]q", sha, script))
			names = append(names, name, "EVALSHA "+sha)
		}
		expand := strings.NewReplacer(names...).Replace

		holder.Play(expand(`
			ACQUIRE 1 order 300000 node-a:1 => nil
			ACQUIRE 1 order 300000 node-a:1 => nil`))
		if wait := waiter.Do(expand("ACQUIRE 1 order 300000 node-b:1")); !regexp.MustCompile(`^\d{6}$`).MatchString(wait) {
			t.Fatalf("a second owner got %s, not the time to wait", wait)
		}
		listener.Play(expand(`SUBSCRIBE CHANNEL => ["subscribe" "CHANNEL" 1]`))
		holder.Play(expand(`
			RENEW 2 order lost 900000 node-a:1 node-a:2 => [1 0]
			PEXPIRE order 600000 LT => 1
			RELEASE 3 order CHANNEL LATCH:1 0 300000 node-b:1 PUBLISH 135000 => nil
			RELEASE 3 order CHANNEL LATCH:2 0 300000 node-a:1 PUBLISH 135000 => 0
			RELEASE 3 order CHANNEL LATCH:2 0 300000 node-a:1 PUBLISH 135000 => 0
			RELEASE 3 order CHANNEL LATCH:3 0 300000 node-a:1 PUBLISH 135000 => 1
			DEL LATCH:3 => 1`))
		listener.Play(expand(`
			=> ["message" "CHANNEL" "0"]
			PING => ["pong" ""]
			UNSUBSCRIBE CHANNEL => ["unsubscribe" "CHANNEL" 0]`))

		// An owner whose watchdog has stopped loses the lock.
		waiter.Play(expand("ACQUIRE 1 order 20 node-b:1 => nil"))
		holder.Await(expand("ACQUIRE 1 order 300000 node-a:1"), "nil")
		waiter.Play(expand("RENEW 1 order 300000 node-b:1 => [0]"))
	})
}
