package scripting

import (
	"strings"
	"sync"
	"testing"
)

const isBusy = "-BUSY Redis is busy running a script. You can only call "

func startImpatient(t *testing.T) (addr string, runner, other client) {
	addr = start(t)
	runner, other = dial(t, addr), dial(t, addr)
	other.Play("CONFIG SET lua-time-limit 5 => OK")
	return addr, runner, other
}

func TestEveryKindOfEndlessScriptCanBeKilled(t *testing.T) {
	addr, runner, other := startImpatient(t)
	for _, endless := range []string{
		"while true do end",
		"repeat until false",
		"for i = 1, math.huge do end",
		"for _ in math.max, 5, 1 do end",
		"local function f() return f() end return f()",
		"local function f(n) if n > 0 then f(n - 1) f(n - 1) end end f(99)",
		"while true do pcall(function() while true do redis.call('ping') end end) end",
		"while true do xpcall(function() while true do end end, function() while true do end end) end",
		"while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
		"return string.rep('a', 200):find(string.rep('a*', 40) .. 'b')",
		"table.insert({}, -2^50, 1)",
	} {
		runner.send("EVAL", endless, "0")
		other.Await("PING", isBusy+"SCRIPT KILL")
		dial(t, addr).Play(`
			FUNCTION KILL => -BUSY ...
			SCRIPT KILL => OK`)
		runner.Expect("-ERR Script killed by user with SCRIPT KILL... script: ...")
		other.Play("PING => PONG")
	}
}

func TestBusyFunctionShowsInStats(t *testing.T) {
	_, runner, other := startImpatient(t)
	runner.Play(`FUNCTION LOAD "#!lua name=l\nredis.register_function('spin', function() while true do end end)" => "l"`)
	runner.Send("FCALL spin 0 arg")
	other.Await("GET k", isBusy+"FUNCTION KILL")
	other.Play(`
		FUNCTION STATS => ["running_script" ["name" "spin" "command" ["FCALL" "spin" "0" "arg"] "duration_ms" ...
		SCRIPT KILL => -BUSY ...
		FUNCTION KILL => OK`)
	runner.Expect("-ERR Script killed by user with FUNCTION KILL...")
}

func TestTransactionsAreDiscardedWhileBusy(t *testing.T) {
	_, runner, other := startImpatient(t)
	other.Play(`
		WATCH k => OK
		MULTI => OK
		INCR k => QUEUED`)
	runner.Send("INCR k", `EVAL "while true do end" 0`)
	other.Await("PING", isBusy)
	other.Play(`
		EXEC => -EXECABORT Transaction discarded because of: BUSY ...
		SCRIPT KILL => OK`)
	runner.Expect("1", "-ERR Script killed...")
	other.Play(`
		MULTI => OK
		INCR k => QUEUED
		EXEC => [2]`)
}

// Programs that connect for each request would otherwise leave no place from which to kill the script.
func TestClientsCanLeaveWhileBusy(t *testing.T) {
	addr, runner, other := startImpatient(t)
	early := dial(t, addr)
	early.Play(`
		WATCH k => OK
		SUBSCRIBE news => ["subscribe" "news" 1]`)
	runner.Send(`EVAL "while true do end" 0`)
	other.Await("PING", isBusy)
	for _, leaver := range []client{early, dial(t, addr)} {
		leaver.Play("QUIT => OK")
		leaver.ExpectClosed()
	}
	other.Play("SCRIPT KILL => OK")
	runner.Expect("-ERR Script killed...")
	other.Play("PUBLISH news x => 0")
}

func TestWatchWhileBusyHoldsFromTheScriptsEnd(t *testing.T) {
	addr, runner, other := startImpatient(t)
	runner.Send(`EVAL "while true do end" 0`)
	other.Await("PING", isBusy)
	watcher := dial(t, addr)
	watcher.Play("WATCH k => OK")
	other.Play(`
		WATCH k => OK
		UNWATCH => OK
		SCRIPT KILL => OK`)
	runner.Expect("-ERR Script killed...")
	runner.Play("SET k 1 => OK")
	watcher.Play("MULTI => OK\nEXEC => nil")
	other.Play("MULTI => OK\nEXEC => []")
}

// The script lasts long enough for several rounds of expiry, with a key whose time has come.
func TestNothingSeesOrDisturbsABusyScript(t *testing.T) {
	addr, runner, other := startImpatient(t)
	runner.Play("RPUSH pair 0 0 => 2")
	for range 100 { // into L1
		other.Play(`LRANGE pair 0 -1 => ["0" "0"]`)
	}
	runner.send("EVAL", `redis.call('lset', 'pair', 0, 1) redis.call('set', 'brief', 'kept', 'px', 1)
		local began = os.clock()
		while os.clock() - began < 0.4 do end
		redis.call('lset', 'pair', 1, 1)
		return redis.call('get', 'brief')`, "0")
	var readers sync.WaitGroup
	for _, reader := range []client{other, dial(t, addr), dial(t, addr)} {
		readers.Go(func() {
			for seen := ""; seen != `["1" "1"]`; {
				if seen = reader.Do("LRANGE pair 0 -1"); seen == `["1" "0"]` {
					t.Error("a client saw half of the script")
					return
				}
				if strings.HasPrefix(seen, isBusy) && reader.Do("SCRIPT KILL") == "OK" {
					t.Error("a script was killed after it had written")
					return
				}
			}
		})
	}
	readers.Wait()
	runner.Expect(`"kept"`)
}
