package upstream

import (
	"crypto/sha1" //nolint:gosec // it is how Redis names scripts
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func digest(source string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(source))) } //nolint:gosec // as above

// quoted makes a command of any words.
func quoted(words ...string) (command string) {
	for _, word := range words {
		command += strconv.Quote(word) + " "
	}
	return command
}

// All keys share a hash tag, so that the same scripts run over a Cluster.
const scriptedSettings = `
max_lag: 1m
fill_window: 1ms
disable_commands: [KEYS, OBJECT FREQ]
policies:
  - {key: "{s}stock:7*"}
  - {key: "{s}stock:<id>", table: stock, load: value, columns: [units]}
  - {key: "{s}kept:<id>", table: stock, load: value, columns: [units], writes: ignore}
  - {key: "{s}row:<id>", table: stock, load: hash, columns: [id, name], writes: ignore}
  - {key: "{s}user:<name>", table: stock, load: value, columns: [units]}
  - {key: "{s}aside:<id>", table: stock}
  - {key: "{s}pages:<id>:*", table: stock}
`

// A stockroom is one table, served by the embedded engine and by two sidecars of a fleet.
type stockroom struct {
	t                    *testing.T
	db                   *testenv.Database
	engine, fleet, other *resptest.Client
	direct               *resptest.Client // of the server that has the keys
	cluster              bool
}

func TestScriptsUnderPolicies(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec("CREATE TABLE stock (id INT PRIMARY KEY, name VARCHAR(20) NOT NULL UNIQUE, units INT NOT NULL)")
		db.Exec("INSERT INTO stock VALUES (1, 'tea', 1), (2, 'rice', 20), (3, 'ann_weight', 30)")
		r, settings := stockroom{db: db, cluster: strings.Contains(strings.ToLower(t.Name()), "mariadb")}, fmt.Sprintf("mysql: {url: %q, query_timeout: 30s}", db.URL())+scriptedSettings
		var url string
		if r.cluster {
			cluster := testenv.StartCluster(t, testenv.Redis)
			shard, _ := cluster.ShardOf("s")
			url, r.direct = cluster.URL(), resptest.Dial(t, shard.Primary.Addr)
		} else {
			server := testenv.StartRedis(t, testenv.Valkey)
			url, r.direct = server.URL(), resptest.Dial(t, server.Addr)
			settings += `  - {key: "{s}other:<id>", db: 1, table: stock, load: value, columns: [units]}`
		}
		servers := []*apptest.Tiercel{apptest.Start(t, settings), start(t, url, settings).Tiercel, start(t, url, settings).Tiercel}
		for _, s := range servers {
			await(t, "readiness", func() bool { return s.Ready() == nil })
		}
		for _, check := range []struct {
			name string
			run  func(stockroom)
		}{
			{"flash sale", flashSale}, {"writes", scriptedWrites}, {"ways round", waysRound}, {"undeclared reads", undeclaredReads},
			{"cache-aside", scriptedCacheAside}, {"deletes", scriptedDeletes}, {"sort", sortPatterns}, {"digests", sharedDigests},
			{"numbers", scriptedNumbers}, {"read-only", readOnlyScripts},
		} {
			t.Run(check.name, func(t *testing.T) {
				r.t, r.engine, r.fleet, r.other = t, resptest.Dial(t, servers[0].Addr), resptest.Dial(t, servers[1].Addr), resptest.Dial(t, servers[2].Addr)
				r.sync()
				check.run(r)
			})
		}
	})
}

func (r stockroom) sync() {
	for _, c := range []*resptest.Client{r.engine, r.fleet, r.other} {
		c.Play(`CACHE.SYNC 60000 => OK`)
	}
}

func (r stockroom) play(transcript string) {
	r.t.Helper()
	r.engine.Play(transcript)
	r.fleet.Play(transcript)
}

// errorPlace is where a script failed, which servers word differently.
var errorPlace = regexp.MustCompile(` script: [^ ]* ?on @user_\w+:\d+\.`)

// eval checks that the fleet answers a script as the engine does, alone and in a transaction, and how the answer begins.
func (r stockroom) eval(want, source string, keys ...string) {
	r.t.Helper()
	if len(keys) == 0 {
		keys = []string{"{s}"}
	}
	request := append([]string{"EVAL", source, strconv.Itoa(len(keys))}, keys...)
	var answers []string
	for _, c := range []*resptest.Client{r.engine, r.fleet} {
		alone := c.Do(quoted(request...))
		c.Do("MULTI")
		c.Do(quoted(request...))
		answers = append(answers, errorPlace.ReplaceAllString(alone+" and "+c.Do("EXEC"), ""))
	}
	if answers[0] != answers[1] || !strings.HasPrefix(answers[1], want) {
		r.t.Errorf("%s\nengine: %s\nfleet:  %s\nwant:   %s…", source, answers[0], answers[1], want)
	}
}

const (
	unwritable = "-ERR the key is loaded from MySQL"
	unknown    = "-ERR Unknown command called from script"
)

func flashSale(r stockroom) {
	for buyer := range 6 {
		r.play(fmt.Sprintf(`FCALL tiercel_flash_sale 3 {s}stock:1 {s}buyers {s}orders %d => %s ...`, buyer, unwritable))
	}
	r.play(`
		XLEN {s}orders                                              => 0
		GET {s}stock:1                                              => "1"
		SET {s}own 1                                                => OK
		FCALL tiercel_flash_sale 3 {s}own {s}buyers {s}orders ann   => ["ordered" ...
		FCALL tiercel_flash_sale 3 {s}own {s}buyers {s}orders bob   => ["sold_out"]`)
}

func scriptedWrites(r stockroom) {
	r.eval(unwritable, "return redis.call('DECR', KEYS[1])", "{s}stock:1")
	r.eval(unwritable, "return redis.call('set', '{s}stock:' .. 2, 5)")
	r.eval(unwritable, "return redis.pcall('SUNIONSTORE', '{s}stock:2', '{s}a')")
	r.eval(unwritable, "return redis.call('MSET', '{s}kept:1', 5, '{s}a', 5, '{s}stock:2', 5)")
	r.eval(unwritable, "return redis.call('INCR', KEYS[1])", "{s}kept:1")
	r.eval(`[OK "1" "1" 1 "1"]`, `local k = KEYS[1]
		return {redis.call('SET', k, 'get'), redis.call('SET', k, 5, 'GET'), redis.call('GETSET', k, 5), redis.call('EXPIRE', k, 0), redis.call('GET', k)}`, "{s}kept:1")
	r.eval(`[2 1 "tea"]`, "return {redis.call('HSET', KEYS[1], 'name', 'x', 'y', 'z'), redis.call('HDEL', KEYS[1], 'name'), redis.call('HGET', KEYS[1], 'name')}", "{s}row:1")
	r.eval("-ERR wrong number", "return redis.call('HSET', '{s}row:1', 'a', 'b', 'c')")
	r.eval(`"{s}stock:1"`, "redis.call('MSET', '{s}kept:2', 5, '{s}note', '{s}stock:1') return redis.call('GET', '{s}note')")
	// These only look like a policy's keys.
	for _, key := range []string{"stock:lock", "stock:01", "stock:2026-01-01", "stock:2147483648", "stock:1:lock", "stock:70", "user:" + strings.Repeat("é", 21), "other:1"} {
		r.eval(`"mine"`, "redis.call('SET', '{s}"+key+"', 'mine') return redis.call('GET', '{s}"+key+"')")
	}
	r.eval(unwritable, "return redis.call('SET', '{s}stock:-2147483648', 1)")
	if !r.cluster {
		r.eval(unwritable, "redis.call('SELECT', 1) return redis.call('SET', '{s}other:1', 5)")
		r.eval("OK", "redis.call('SELECT', 1) return redis.call('SET', KEYS[1], 5)", "{s}stock:1")
		r.eval(unwritable, "return redis.call('MOVE', '{s}other:1', 1)")
		r.eval(unwritable, "return redis.call('COPY', '{s}note', '{s}other:1', 'DB', 1)")
		r.play(`
			MULTI                                                 => OK
			SELECT 1                                              => QUEUED
			EVAL "return redis.pcall('SET', '{s}other:1', 5).err ~= nil" 0 => QUEUED
			SELECT 0                                              => QUEUED
			EXEC                                                  => [OK 1 OK]`)
	}
	r.play(`MGET {s}stock:1 {s}stock:2 {s}kept:1 {s}kept:2 {s}a => ["1" "20" "1" "20" nil]`)
}

// The server spells a number, also in a command that the guard looks at. Text stays as it is.
func scriptedNumbers(r stockroom) {
	const text = "'19.989999999999998'"
	want := r.direct.Do(quoted("EVAL", "return {redis.call('ECHO', 19.99), redis.call('ECHO', 1e17), "+text+"}", "1", "{s}"))
	r.fleet.Play(quoted("EVAL", "redis.call('MSET', '{s}kept:1', 5, '{s}price', 19.99) "+
		"redis.call('MSET', '{s}of', '{s}stock:1', '{s}large', 1e17, '{s}text', "+text+", '{s}number', 19.99) "+
		"return redis.call('MGET', '{s}price', '{s}large', '{s}text')", "1", "{s}") + "=> " + want)
}

// A write that a policy would discard is still a write.
func readOnlyScripts(r stockroom) {
	const refused = "=> -ERR Write commands are not allowed from read-only scripts..."
	for i, args := range []string{"'SET', '{s}kept:1', 5", "'MSET', '{s}kept:1', 5", "'EXPIRE', '{s}kept:2', 5", "'HSET', '{s}row:1', 'a', 'b'", "'DEL', '{s}kept:1'"} {
		body, name := "return redis.call("+args+")", "reader"+strconv.Itoa(i)
		r.play(quoted("EVAL_RO", body, "1", "{s}kept:1") + refused)
		r.play(quoted("EVAL", "#!lua flags=no-writes\n"+body, "1", "{s}") + refused)
		r.play(quoted("FUNCTION", "LOAD", "#!lua name="+name+"\nredis.register_function{function_name='"+name+
			"', flags={'no-writes'}, callback=function() "+body+" end}") + "=> " + strconv.Quote(name))
		r.play("FCALL_RO " + name + " 1 {s}kept:1 " + refused)
		r.play("FCALL " + name + " 1 {s} " + refused)
	}
	r.play(quoted("EVAL_RO", "return redis.call('GET', KEYS[1])", "1", "{s}kept:1") + `=> "1"`)
}

func waysRound(r stockroom) {
	for _, way := range []string{
		"redis", "server", "_G.redis", "rawget(_G, 'redis')", "_G._G['redis']", "loadstring('return redis')()", "_G.loadstring('return _G.redis')()",
		"(function() local text = 'return redis' return load(function() local piece = text text = nil return piece end)() end)()",
	} {
		r.eval(unwritable, "return "+way+".call('SET', '{s}stock:1', 5)")
		r.eval(unknown, "return "+way+".call('keys', '*')")
	}
	r.eval(unwritable, "#!lua flags=allow-oom\nreturn redis.call('SET', '{s}stock:1', 5)")
	r.eval(unwritable, "KEYS[1] = '{s}stock:1' ARGV[1] = '{}' redis.setresp(3) return redis.call('SET', KEYS[1], 5)")
	r.eval(unknown, "return redis.call('OBJECT', 'freq', '{s}')")
	r.eval("nil", "return redis.call('OBJECT', 'ENCODING', '{s}')")
	r.eval(`"tea"`, "redis.setresp(3) return redis.call('HGETALL', KEYS[1]).map.name", "{s}row:1")
}

func undeclaredReads(r stockroom) {
	r.eval("-TRYAGAIN", "return redis.call('GET', '{s}stock:3')")
	r.eval("-TRYAGAIN", "return redis.call('MGET', KEYS[1], '{s}user:ann_weight')", "{s}stock:1")
	r.eval("-TRYAGAIN", "KEYS[1] = '{s}stock:3' return redis.call('EXISTS', KEYS[1])", "{s}stock:1")
	r.eval(`["20" nil nil]`, "return redis.call('MGET', unpack(KEYS))", "{s}stock:2", "{s}stock:9", "{s}none")
}

// fill writes a cache-aside key until it is no longer provisional.
func (r stockroom) fill(key, value string) {
	for _, c := range []*resptest.Client{r.engine, r.fleet} {
		await(r.t, "a lasting "+key, func() bool {
			c.Do(quoted("DEL", key))
			c.Do(quoted("SET", key, value))
			life, _ := strconv.Atoi(c.Do(quoted("TTL", key)))
			return life < 0 || life > 60
		})
	}
}

func scriptedCacheAside(r stockroom) {
	r.fill("{s}aside:1", "5")
	r.fill("{s}pages:1:a", "page")
	r.eval(`"5"`, "return redis.call('GET', '{s}aside:1')")
	r.eval(`"page"`, "return redis.call('GET', KEYS[1])", "{s}pages:1:a")
	r.play(`EVAL_RO "return redis.call('GET', '{s}aside:1')" 1 {s} => "5"`)
	r.fleet.Play(`EVAL "return redis.call('SET', '{s}pages:1:b', 1)" 1 {s} => -TRYAGAIN ...`)
	r.eval("-ERR the key is not cached", "return redis.call('DECR', '{s}aside:2')")
	r.eval("-ERR the key is not cached", "return redis.call('ZADD', KEYS[1], 'INCR', 1, 'a')", "{s}aside:2")
	r.eval("1", "redis.call('ZADD', KEYS[1], 1, 'incr') return redis.call('DEL', KEYS[1])", "{s}aside:2")

	// A change of the row drops its group, and leaves the values where they are.
	r.db.Exec("UPDATE stock SET units = 2 WHERE id = 1; UPDATE stock SET units = 1 WHERE id = 1")
	r.sync()
	if got := r.fleet.Do(`EVAL "return redis.call('GET', '{s}pages:1:a')" 1 {s}`); got != "nil" && !strings.HasPrefix(got, "-TRYAGAIN") {
		r.t.Errorf("a value in a group that was dropped reads as %s", got)
	}

	r.direct.Play(`MSET {s}aside:3 old {s}aside:4 old => OK`)
	r.play(`EVAL_RO "return redis.call('MGET', '{s}aside:3')" 1 {s} => [nil]`)
	r.eval("nil", "return redis.call('GET', '{s}aside:3')")
	r.play(`
		EVAL "return redis.call('SETNX', '{s}aside:4', 7)" 1 {s} => 1
		EVAL "return redis.call('INCR', '{s}aside:4')" 1 {s}     => 8
		GET {s}aside:4                                           => "8"`)
	r.db.Exec("INSERT INTO stock VALUES (4, 'oil', 4)")
	r.sync()
	r.eval("nil", "return redis.call('GET', '{s}aside:4')")
}

func scriptedDeletes(r stockroom) {
	r.eval("-TRYAGAIN", "redis.call('DEL', KEYS[1]) return redis.call('GET', KEYS[1])", "{s}stock:2")
	r.direct.Play(`SET {s}stock:50 mine => OK`)
	r.play(`
		GET {s}stock:2                                                                  => "20"
		SET {s}own 1                                                                    => OK
		EVAL "return redis.call('DEL', '{s}stock:2', '{s}own', '{s}stock:50')" 1 {s}    => 2
		EVAL "return redis.call('UNLINK', KEYS[1])" 1 {s}stock:50                       => 0`)
	r.direct.Play(`MGET {s}stock:2 {s}stock:50 => [nil "mine"]`)
	r.eval("-TRYAGAIN", "redis.call('FLUSHDB') redis.call('DEL', KEYS[1]) return redis.call('GET', KEYS[1])", "{s}stock:2")
}

func sortPatterns(r stockroom) {
	if strings.Contains(r.direct.Do("SORT {s}none GET {s}*"), "denied") {
		r.t.Skip("this Cluster takes no patterns")
	}
	r.fill("{s}aside:5", "five")
	r.direct.Play(`SET {s}aside:6 old => OK`)
	r.play(`
		RPUSH {s}ids 5 6                                => 2
		RPUSH {s}names user:ann                         => 1
		SORT {s}ids GET {s}aside:*                      => ["five" nil]
		SORT {s}ids GET {s}aside:* GET # STORE {s}out   => 4
		SORT {s}ids BY {s}*_weight                      => ["5" "6"]
		SORT {s}names ALPHA GET {s}*_weight             => -ERR SORT cannot load ...`)
	r.eval("-ERR SORT cannot load", "return redis.call('SORT', '{s}names', 'BY', '{s}*_weight->a')")
	r.eval("-ERR SORT cannot load", "return redis.call('SORT', '{s}none', 'LIMIT', 0, 1, 'GET', '{s}stock:*')")
	r.eval(`["five" nil]`, "return redis.call('SORT_RO', '{s}ids', 'GET', '{s}aside:*')")
}

func sharedDigests(r stockroom) {
	const shared, unseen = "return redis.pcall('SET', '{s}stock:1', 5).err ~= nil", "return redis.call('SET', '{s}stock:1', 6)"
	r.fleet.Play(fmt.Sprintf(`SCRIPT LOAD %q => %q`, shared, digest(shared)))
	r.direct.Do(quoted("SCRIPT", "LOAD", unseen))
	r.other.Play(fmt.Sprintf(`
		MULTI                    => OK
		EVALSHA %[1]s 1 {s}      => QUEUED
		EXEC                     => [1]
		SCRIPT EXISTS %[1]s %[2]s => [1 0]`, digest(shared), digest(unseen)))
	if r.cluster {
		r.other.Play(fmt.Sprintf(`EVALSHA %s 1 {s} => -NOSCRIPT ...`, digest(unseen)))
	} else { // Valkey shows the source
		r.other.Play(fmt.Sprintf(`EVALSHA %s 1 {s} => -ERR the key is loaded from MySQL...`, digest(unseen)))
	}
	r.fleet.Play(`SCRIPT FLUSH => OK`)
	for _, c := range []*resptest.Client{r.fleet, r.other} {
		c.Play(fmt.Sprintf(`EVALSHA %s 1 {s} => -NOSCRIPT ...`, digest(shared)))
	}
}

// With a guard before them, scripts and functions get the replies that they get from the server itself.
func TestGuardedScriptsAnswerAsBefore(t *testing.T) {
	t.Parallel()
	testenv.EachRedis(t, func(t *testing.T, server *testenv.RedisServer) {
		direct, guarded := resptest.Dial(t, server.Addr), start(t, server.URL(), "disable_commands: [FLUSHALL]").dial()
		same := func(request ...string) {
			t.Helper()
			if got, want := guarded.Do(quoted(request...)), direct.Do(quoted(request...)); got != want {
				t.Errorf("%q\n got %s\nwant %s", request, got, want)
			}
		}
		guarded.Play(`
			SET text a                             => OK
			EVAL "return redis.call('FLUSHALL')" 0 => -ERR Unknown command called from script ...
			FCALL nosuch 0                         => -ERR Function not found
			GET text                               => "a"`)
		const library = `#!lua name=mine
			local calls, level = 0, redis.LOG_DEBUG .. redis.REDIS_VERSION
			redis.register_function('Echo', function(keys, args) return {keys, args, redis.call('GET', 'text'), redis.sha1hex(level)} end)
			redis.register_function{function_name = 'count', flags = {'no-writes'}, callback = function() calls = calls + 1 return calls end}
			redis.register_function('fail', function()
				redis.call('INCR', 'text')
			end)
			redis.register_function('flush', function() return _G.redis.call('FLUSHALL') end)`
		guarded.Do(quoted("FUNCTION", "LOAD", library))
		for _, protocol := range []string{"2", "3"} {
			direct.Do(quoted("HELLO", protocol))
			guarded.Do(quoted("HELLO", protocol))
			for _, source := range []string{
				"", "return {KEYS, ARGV, #ARGV}", "(function() end)() return 1 -- note", "return (", "\n\nerror('boom')", "\nreturn nothing", "stray = 1", "_G.stray = 1",
				"\n\nredis.call('INCR', 'text')", "\nredis.call('nosuch')", "\nredis.call()", "\nredis.call('GET', {})", "\nredis.call('GET', nil)",
				"return redis.call('INCR', 'text')", "return redis.pcall('INCR', 'text')", "return {pcall(redis.call, 'INCR', 'text')}",
				"return redis.error_reply('MINE no')", "return {redis.status_reply('FINE'), redis.LOG_WARNING, redis.call('GET', 'none') == false}",
				"redis.setresp(3) return {redis.call('GET', 'none') == nil, redis.call('HGETALL', 'none')}", "return redis.call('ECHO', 0.1)",
				"return loadstring('return ...')(7)", "return {loadstring('end end')}", "return _G.string.rep('a', 2)",
				"#!lua flags=no-writes\n\nredis.call('SET', 'a', 1)", "#!lua flags=nosuch\nreturn 1", "#!lua",
			} {
				same("EVAL", source, "1", "k", "a", "")
				same("SCRIPT", "LOAD", source)
				same("SCRIPT", "EXISTS", digest(source), "none")
				same("EVALSHA", strings.ToUpper(digest(source)), "0")
				same("EVALSHA_RO", digest(source), "0", "a")
			}
			for _, count := range []string{"2", "-1", "x"} {
				same("EVAL", "return 1", count, "k")
				same("FCALL", "echo", count, "k")
			}
			same("FCALL", "ECHO", "1", "k", "a", "b")
			same("FCALL_RO", "echo", "0")
			same("FCALL_RO", "count", "0")
			same("FCALL", "count", "0")
			same("FCALL", "fail", "0")
		}
		guarded.Play(`FCALL flush 0 => -ERR Unknown command called from script ...`)
		if list := guarded.Do(quoted("FUNCTION", "LIST", "WITHCODE")); strings.Count(list, "library_name") != 1 || strings.Contains(list, "tiercel") {
			t.Errorf("FUNCTION LIST shows more than the application's library: %s", list)
		}
	})
}

func TestGuardedFunctionsFollowTheirLibrary(t *testing.T) {
	t.Parallel()
	standaloneAndCluster(t, func(t *testing.T, url string, server *testenv.RedisServer) {
		a, b, direct := start(t, url, "disable_commands: [KEYS]").dial(), start(t, url, "disable_commands: [KEYS]").dial(), resptest.Dial(t, server.Addr)
		load := func(version int) string {
			return fmt.Sprintf(`FUNCTION LOAD REPLACE "#!lua name=lib\nredis.register_function('f', function() return {%d, redis.pcall('KEYS', '*').err ~= nil} end)"`, version)
		}
		direct.Do(load(1))
		b.Play(`FCALL f 1 k => [1 1]`)
		a.Do(load(2))
		b.Send("FCALL f 1 k", load(3), "FCALL f 1 k", "FCALL f 1 elsewhere")
		b.Expect("[2 1]", `"lib"`, "[3 1]", "[3 1]")
		direct.Do(load(4))
		b.Await("FCALL f 1 k", "[4 1]")
		direct.Do("FUNCTION FLUSH")
		direct.Do(load(5))
		b.Play(`FCALL f 1 k => [5 1]`)
		b.Send("MULTI", load(6), "FCALL f 1 k", "EXEC")
		b.Expect("OK", "QUEUED", "QUEUED", "-...")
		a.Play(`FUNCTION DELETE lib => OK`)
		b.Play(`FCALL f 1 k => -ERR Function not found`)
		direct.Play(`FUNCTION LIST => []`)
	})
}

func TestScriptedCommandsThatCannotBeJudged(t *testing.T) {
	t.Parallel()
	db, server := testenv.SharedDatabase(t, testenv.MariaDB), testenv.StartRedis(t, testenv.Redis)
	db.Exec("CREATE TABLE report (day DATE PRIMARY KEY)")
	c := start(t, server.URL(), fmt.Sprintf(`
mysql: {url: %q}
policies: [{key: "day:<day>", table: report}, {key: "lost:<id>", table: nosuch, load: json}]`, db.URL())).dial()
	c.Await("GET day:2026-02-28", "nil")
	c.Play(`
		SET day:2026-02-30 mine                                     => OK
		EVAL "return redis.call('GET', 'day:2026-02-30')" 0         => -TRYAGAIN the key cannot be checked ...
		EVAL "return redis.call('GET', KEYS[1])" 1 day:2026-02-30   => "mine"
		EVAL "return redis.call('INCR', 'day:count')" 0             => 1`)
	refusal := c.Do("GET lost:1")
	if got := c.Do(`EVAL "return redis.pcall('GET', 'lost:1')" 0`); got != refusal || got[0] != '-' {
		t.Errorf("a script gets %s for the key of a policy that does not fit, and a client %s", got, refusal)
	}
	resptest.Dial(t, server.Addr).Play(`ACL SETUSER default -command => OK`)
	c.Play(`
		EVAL "return redis.call('GET', KEYS[1])" 1 day:2026-02-28 => -ERR the script cannot be guarded, ...
		EVAL "return redis.call('INCR', 'day:count')" 0           => 2`)
}

func TestFunctionsThatCannotBeGuarded(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Redis)
	resptest.Dial(t, server.Addr).Play(`
		FUNCTION LOAD "#!lua name=lib\nredis.register_function('f', function() return redis.call('FLUSHALL') end)" => "lib"
		ACL SETUSER default -function|load => OK`)
	start(t, server.URL(), "disable_commands: [FLUSHALL]").dial().Play(`
		SET a 1   => OK
		FCALL f 0 => -ERR the function was not run, because Tiercel cannot guard it: NOPERM ...
		GET a     => "1"`)
}

func TestGuardedEvalRunsOnceWhateverTheServerHas(t *testing.T) {
	t.Parallel()
	const count = `EVAL "return redis.call('INCR', 'n')" 0`
	server := testenv.StartRedis(t, testenv.Redis)
	direct, c := resptest.Dial(t, server.Addr), start(t, server.URL(), "disable_commands: [KEYS]").dial()
	c.Play(count + "=> 1\n" + count + "=> 2")
	if stats := direct.Do("INFO commandstats"); !strings.Contains(stats, "cmdstat_evalsha:calls=1,") {
		t.Errorf("the guard was sent with each call: %s", stats)
	}
	direct.Play(`SCRIPT FLUSH => OK`)
	c.Play(count + "=> 3")
	direct.Play(`SCRIPT FLUSH => OK`)
	c.Send(count, "GET n", count)
	c.Expect("4", `"4"`, "5")
	direct.Play(`ACL SETUSER default -evalsha => OK`)
	c.Play(count + "=> 6")
}

func TestScriptsReachEveryShard(t *testing.T) {
	t.Parallel()
	url := testenv.StartCluster(t, testenv.Valkey).URL()
	for i, settings := range []string{"", "disable_commands: [KEYS]"} {
		c, source := start(t, url, settings).dial(), fmt.Sprint("return 7 --", i)
		c.Send(fmt.Sprintf("EVAL %q 1 a", source), "EVALSHA "+digest(source)+" 1 b", "SCRIPT EXISTS "+digest(source))
		c.Expect("7", "7", "[1]")
		c.Play(fmt.Sprintf(`
			MULTI               => OK
			EVALSHA %[1]s 1 c   => QUEUED
			EXEC                => [7]
			EVALSHA_RO %[1]s 0  => 7
			EVALSHA %[1]s 1 b   => 7`, digest(source)))
		c.Send("SCRIPT FLUSH", "EVALSHA "+digest(source)+" 1 b", "SCRIPT EXISTS "+digest(source))
		c.Expect("OK", "-NOSCRIPT ...", "[0]")
	}
}
