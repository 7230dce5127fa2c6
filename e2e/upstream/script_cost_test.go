package upstream

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestGuardedScriptsSendLittle(t *testing.T) {
	t.Parallel()
	const calls, source = 200, "return redis.call('EXISTS', KEYS[1])"
	db, server := testenv.SharedDatabase(t, testenv.MariaDB), testenv.StartRedis(t, testenv.Redis)
	db.Exec("CREATE TABLE item (id INT PRIMARY KEY)")
	s := start(t, server.URL(), fmt.Sprintf(`{mysql: {url: %q}, max_lag: 60s, upstream: {timeout: 30s}, policies: [{key: 'it''s\:<id>', table: item, load: json}]}`, db.URL()))
	c, direct := s.dial(), resptest.Dial(t, server.Addr)
	await(t, "readiness", func() bool { return s.Ready() == nil })
	c.Play(`CACHE.SYNC 60000 => OK`)
	c.Play(quoted("EVAL", "return redis.call('GET', ARGV[1])", "0", `it's\:1`) + ` => -TRYAGAIN the key is not cached...`)
	for _, call := range []string{quoted("EVAL", source, "1", "k"), quoted("EVALSHA", digest(source), "1", "k")} {
		c.Play(call + " => 0")
		before := figure(t, direct.Do("INFO stats"), "total_net_input_bytes")
		c.Send(slices.Repeat([]string{call}, calls)...)
		c.Expect(slices.Repeat([]string{"0"}, calls)...)
		if each := (figure(t, direct.Do("INFO stats"), "total_net_input_bytes") - before) / calls; each > 1000 {
			t.Errorf("in a pipeline, %s costs the upstream %d bytes", call, each)
		}
	}
}

// Calls that miss what the server was taken to have are made again, in their order.
func TestPipelineOutlivesItsFunctionsCopy(t *testing.T) {
	t.Parallel()
	const load = `FUNCTION LOAD "#!lua name=lib\nredis.register_function('f', function() return redis.call('INCR', 'n') end)" => "lib"`
	server := testenv.StartRedis(t, testenv.Redis)
	direct, c := resptest.Dial(t, server.Addr), start(t, server.URL(), "disable_commands: [KEYS]").dial()
	c.Play(load + "\nFCALL f 0 => 1")
	direct.Play("FUNCTION FLUSH => OK\n" + load)
	c.Send("FCALL f 0", "GET n", "FCALL f 0")
	c.Expect("2", `"2"`, "3")
}

func TestLoadedScriptOutlivesItsSidecar(t *testing.T) {
	t.Parallel()
	const loaded, unseen = "return redis.pcall('KEYS', '*').err ~= nil", "return 2"
	server := testenv.StartRedis(t, testenv.Redis)
	start(t, server.URL(), "disable_commands: [KEYS]").dial().Do(quoted("SCRIPT", "LOAD", loaded))
	server.Do("SCRIPT", "LOAD", unseen)
	start(t, server.URL(), "disable_commands: [KEYS, FLUSHALL]").dial().Play(fmt.Sprintf(`
		EVALSHA %[1]s 0 => 1
		EVALSHA %[2]s 0 => -NOSCRIPT ...
		MULTI           => OK
		SET ran 1       => QUEUED
		EVALSHA %[2]s 0 => QUEUED
		EXEC            => -EXECABORT Transaction discarded because of: NOSCRIPT ...
		EXISTS ran      => 0`, digest(loaded), digest(unseen)))
}
