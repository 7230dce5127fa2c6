package scripting

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// A traversal passes every key that a table still holds, so the memory of the deleted ones shows its cost.
func TestTraversalsDoNotPassDeletedKeysForEver(t *testing.T) {
	c := dial(t, start(t))
	c.Play("CONFIG SET lua-memory-limit 8mb => OK")
	for _, traversal := range []string{"for _ in pairs(t) do end", "next(t)", "table.maxn(t)"} {
		got := c.eval(`local t, long = {}, string.rep('k', 10000)
			for i = 1, 1500 do t[long .. i] = i t[long .. i - 5] = nil ` + traversal + ` end
			return t[long .. 1500]`)
		if got != "1500" {
			t.Errorf("%s: %.200s", traversal, got)
		}
	}
}

// Each round moves a window of keys on, and some delete entries in the middle of a traversal that has another inside it.
func TestChurnedTablesAgreeWithRedis(t *testing.T) {
	p := startPair(t)
	const program = `local seed, t, sums = 1, %s, {}
		local function random(n) seed = seed * 16807 %% 2147483647 return seed %% n end
		local function key(i) return %s end
		local function sum() local s = 0 for k, v in pairs(t) do assert(k == key(v)) s = s + v end return s end
		local at = %d
		for round = 1, 24 do
			for _ = 1, random(2) == 0 and 3 or 300 do
				at = at + %d
				if random(2) == 0 then t[key(at)] = at else rawset(t, key(at), at) end
			end
			local visited, kept = 0, random(12)
			for k, v in pairs(t) do
				visited = visited + v
				if math.abs(v - at) >= kept then t[k] = nil end
				if v %% 29 == 0 then next(t) end
				if v %% 97 == 0 then sum() local n = #t assert((n == 0 or t[n]) and not t[n + 1]) end
			end
			if round %% 7 == 0 then t[key(round)] = round end
			if round %% 11 == 0 and key(1) == 1 and #t == 0 and not t[1] then table.insert(t, 1, 1) t[1] = nil end
			sums[#sums + 1], sums[#sums + 2] = visited, sum()
		end
		return sums`
	for _, table := range []string{"{}", "setmetatable({}, {})", "setmetatable({}, {__call = type})"} {
		for _, key := range []string{"i", "'k' .. i", "i * 40", "i % 2 == 0 and i or -i"} {
			for _, window := range [][2]int{{0, 1}, {31_000, 1}, {34_000, -1}} {
				source := fmt.Sprintf(program, table, key, window[0], window[1])
				if ours, theirs := p.do("EVAL", source, "0"); ours != theirs || ours[0] != '*' {
					t.Errorf("%s with keys %s from %d: got %.300q, want %.300q", table, key, window[0], ours, theirs)
				}
			}
		}
	}
}

// The server runs in this process, so what it allocates can be counted.
func TestALibraryCostsTheSameAmongMany(t *testing.T) {
	guarding := apptest.Start(t, "disable_commands: [KEYS]\nupstream: {timeout: 30s}", "--upstream", testenv.StartRedis(t, testenv.Redis).URL())
	for mode, addr := range map[string]string{"embedded": start(t), "upstream": guarding.Addr} {
		c, loaded := dial(t, addr), 0
		load := func(libraries int) (allocated uint64) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for range libraries {
				loaded++
				c.send("FUNCTION", "LOAD", fmt.Sprintf("#!lua name=lib%d\nredis.register_function('f%[1]d', function() return 1 end)", loaded))
				c.Expect(fmt.Sprintf(`"lib%d"`, loaded))
			}
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc
		}
		first := load(50)
		load(500)
		if last := load(50); last > 2*first {
			t.Errorf("%s: the first libraries took %d bytes, and as many of the last %d", mode, first, last)
		}
	}
}

// The machine sees another metatable than the script does once such a table is long.
func TestALongTableFollowsItsClass(t *testing.T) {
	p := startPair(t)
	const program = `local C = {__index = {[32790] = 'inherited', size = 1}}
		local t, short = setmetatable({}, C), setmetatable({}, C)
		for i = 1, 32800 do t[i] = i end
		%s
		t.new, t[32801] = 1, 2
		local function try(f) return tostring(select(2, pcall(f))):gsub('0x%%x+', '') end
		t[32790] = nil
		return {
			tostring(getmetatable(t) == C), type(getmetatable(C)), tostring(t[32790]), tostring(t.missing), t[32800], tostring(t == short),
			tostring(rawget(t, 'new')), tostring(rawget(t, 32801)), tostring(rawget(t, 32790)), tostring(t.size),
			(try(function() return t + 1 end)), (try(function() return t(1) end)), (try(function() return tostring(t) end)), tostring(C.extra),
		}`
	for _, change := range []string{
		"", "C.extra = 1", "C.__index = nil", "C.__index = function(_, k) return k end", "C.__index = nil C.__index = {missing = 1}",
		"C.__eq = function() return true end", "rawset(C, '__add', function() return 7 end)", "C['__' .. 'call'] = function(_, n) return n end",
		"C.__newindex = function() end", "C.__tostring = function() return 'long' end", "C.__metatable = 'locked'",
		"setmetatable(C, {}) C.__eq = function() return true end", "setmetatable(C, nil) C.__eq = function() return true end",
		"setmetatable(t, nil) C.__add = function() return 7 end", "setmetatable(t, {__index = {missing = 2}}) C.__add = function() return 7 end",
		"setmetatable(t, {__add = function() return 8 end})", "setmetatable(t, t)", "setmetatable(t, nil) setmetatable(t, C)",
		"for i = 1, 32800 do C[i] = i end C.__add = function() return 7 end",
	} {
		if ours, theirs := p.do("EVAL", fmt.Sprintf(program, change), "0"); ours != theirs || ours[0] != '*' {
			t.Errorf("after %s: got %.400q, want %.400q", change, ours, theirs)
		}
	}
}
