package scripting

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/scripts"
)

func TestScriptCommands(t *testing.T) {
	dial(t, start(t)).Play(`
		EVALSHA e0e1f9fabfc9d4800c877a703b823ac0578ff8db 0 => -NOSCRIPT ...
		SCRIPT LOAD "return 1" => "e0e1f9fabfc9d4800c877a703b823ac0578ff8db"
		EVALSHA_RO E0E1F9FABFC9D4800C877A703B823AC0578FF8DB 0 => 1
		SCRIPT EXISTS e0e1f9fabfc9d4800c877a703b823ac0578ff8db x => [1 0]
		SCRIPT FLUSH ASYNC => OK
		SCRIPT EXISTS e0e1f9fabfc9d4800c877a703b823ac0578ff8db => [0]
		SCRIPT KILL => -NOTBUSY ...
		EVAL "return 1" 2 k => -ERR Number of keys can't be greater than number of args
		EVAL "redis.call('nope')" 0 => -ERR Unknown command called from script script: ...
		EVAL "redis.call('multi')" 0 => -ERR This command is not allowed from script...
		EVAL_RO "redis.call('del','k')" 0 => -ERR Write commands are not allowed from read-only scripts...
		EVAL "#!lua flags=no-writes\nredis.call('publish','c','m')" 0 => -ERR Write commands are not allowed from read-only scripts...
		EVAL_RO "#!lua\nreturn 1" 0 => -ERR Can not execute a script with write flag using *_ro command.
		EVAL "#!lua flags=odd\nreturn 1" 0 => -ERR Unexpected flag in script shebang: odd
		EVAL "#!lua\nerror('x')" 0 => -ERR user_script:2: x script: ...
		MULTI => OK
		EVAL "return redis.call('incr',ARGV[1]..':7')" 0 q => QUEUED
		GET q:7 => QUEUED
		EXEC => [1 "1"]`)
}

func TestOnlyScriptsThatEvalBroughtAreEvicted(t *testing.T) {
	c := dial(t, start(t))
	c.Play(`
		EVAL "return 1" 0 => 1
		EVAL "return 2" 0 => 2
		SCRIPT LOAD "return 2" => "7f923f79fe76194c868d7e1d0820de36700eb649"`)
	for i := range 500 {
		c.eval(fmt.Sprint("return -", i))
	}
	c.Play("SCRIPT EXISTS e0e1f9fabfc9d4800c877a703b823ac0578ff8db 7f923f79fe76194c868d7e1d0820de36700eb649 => [0 1]")
}

func TestScriptsLeaveNothingBehind(t *testing.T) {
	c := dial(t, start(t))
	const seed, look = "math.randomseed(1) ", "return tostring(math.random())"
	c.eval(`cjson.encode_number_precision(2) redis.setresp(3) redis.call('select', 1) KEYS.x = 1 ARGV[5] = 1
		setmetatable(KEYS, {__index = function() return 'left' end})
		coroutine.wrap(function() coroutine.yield() end)() error('x')`)
	if got := c.eval("return {cjson.encode(0.125), type(redis.call('get', 'k')), tostring(KEYS.x), tostring(next(ARGV))}"); got != `["0.125" "boolean" "nil" "nil"]` {
		t.Error(got)
	}
	if c.eval(seed); c.eval(look) == c.eval(seed+look) {
		t.Error("a seed outlived its script")
	}
}

func TestScriptsInvalidateL1(t *testing.T) {
	c := dial(t, start(t))
	c.Play("RPUSH q:7 a => 1")
	for range 100 {
		c.Play(`LRANGE q:7 0 -1 => ["a"]`)
	}
	c.Play(`
		EVAL "return redis.call('rpush',ARGV[1]..':7','b')" 0 q => 2
		LRANGE q:7 0 -1 => ["a" "b"]`)
	for range 100 {
		c.Play(`LRANGE q:7 0 -1 => ["a" "b"]`)
	}
	c.Send("MULTI", `EVAL "return redis.call('rpush',ARGV[1]..':7','c')" 0 q`, "EXEC", "LRANGE q:7 0 -1")
	c.Expect("OK", "QUEUED", "[3]", `["a" "b" "c"]`)
}

const counterLibrary = "#!lua name=counter\nlocal calls, last = 0\n" +
	"redis.register_function('count', function(keys, args) local before = last calls, last = calls + 1, args[1] return {calls, before} end)\n" +
	"redis.register_function{function_name='peek', callback=function() return math.abs(-calls) end, flags={'no-writes'}, description='looks'}"

func TestFunctionCommands(t *testing.T) {
	dial(t, start(t)).Play(fmt.Sprintf(`
		FUNCTION LOAD %q => "counter"
		FUNCTION LOAD %[1]q => -ERR Library 'counter' already exists
		FCALL count 0 first => [1]
		FCALL COUNT 0 other => [2 "first"]
		FCALL_RO peek 0 => 2
		FCALL_RO count 0 => -ERR Can not execute a script with write flag using *_ro command.
		FUNCTION LIST LIBRARYNAME c* => [["library_name" "counter" "engine" "LUA" "functions" [["name" "count" "description" nil "flags" []] ["name" "peek" "description" "looks" "flags" [no-writes]]]]]
		FUNCTION LOAD "#!lua name=b\nredis.register_function('peek', function() end)" => -ERR Function peek already exists
		FUNCTION LOAD "#!lua name=b\nlocal function f() return math.pi end f()" => -ERR Error registering functions: ERR user_function:2: Script attempted to access nonexistent global variable 'math'
		FUNCTION LOAD "#!lua name=b\nwhile true do end" => -ERR Error registering functions: ERR FUNCTION LOAD timeout
		FUNCTION LOAD REPLACE "#!lua name=counter\nreturn" => -ERR No functions registered
		FCALL peek 0 => 2
		FUNCTION DELETE counter => OK
		FCALL peek 0 => -ERR Function not found`, counterLibrary))
}

func TestFunctionDumpsMoveBetweenTiercelAndRedis(t *testing.T) {
	p := startPair(t)
	p.do("FUNCTION", "LOAD", counterLibrary)
	ours, theirs := p.do("FUNCTION", "DUMP")
	for c, reply := range map[client]string{p.ours: theirs, p.theirs: ours} {
		payload, _, _ := resp.NextToken([]byte(reply))
		c.send("FUNCTION", "RESTORE", string(payload.Text))
		c.send("FUNCTION", "RESTORE", string(payload.Text), "FLUSH")
		c.Expect("-ERR Library counter already exists", "OK")
		c.Play("FCALL count 0 => [1]")
	}
}

func TestRecipesAreBuiltInAndOutOfSight(t *testing.T) {
	c := dial(t, start(t))
	c.Play(`
		FCALL tiercel_fixed_window 1 k 5 100000 => [1 4 0]
		FUNCTION LIST => []
		FUNCTION STATS => ["running_script" nil "engines" ["LUA" ["libraries_count" 0 "functions_count" 0]]]
		FUNCTION DELETE tiercel => -ERR Library not found`)
	c.send("FUNCTION", "LOAD", strings.Replace(scripts.Library, "'fixed_window'", "'renamed'", 1))
	c.Play(`
		=> "tiercel"
		FCALL tiercel_renamed 1 k 5 100000 => [1 3 0]
		FUNCTION FLUSH => OK
		FCALL tiercel_fixed_window 1 k 5 100000 => [1 2 0]`)
}

func TestFunctionsAndEffectsOutliveARestart(t *testing.T) {
	dir := t.TempDir()
	first := apptest.Start(t, "", "--dir", dir)
	dial(t, first.Addr).Play(fmt.Sprintf(`
		FUNCTION LOAD %q => "counter"
		FCALL tiercel_fixed_window 1 k 5 100000 => [1 4 0]`, counterLibrary))
	first.Close()
	dial(t, apptest.Start(t, "", "--dir", dir).Addr).Play(`
		FCALL count 0 => [1]
		FCALL tiercel_fixed_window 1 k 5 100000 => [1 3 0]`)
}
