package scripting

import (
	"strings"
	"testing"
)

func TestRunawayMemoryEndsOnlyTheScript(t *testing.T) {
	c := dial(t, start(t))
	c.Play("CONFIG SET lua-memory-limit 8mb => OK")
	const doubled = "local t = {string.rep('x', 100)} for i = 1, 15 do t = {t, t, t, t} end "
	for _, runaway := range []string{
		"local s = 'x' while true do s = s .. s end",
		"return string.rep('x', 2^40)",
		"return string.rep('xxxxxxxx', 2^62)",
		"local t = {} while true do t[#t + 1] = {} end",
		"local all = {} while true do all = {all, [30000] = 1} end",
		"local s = 'xx' while true do s = s:gsub('.+', '%0%0%0') end",
		"local s = 'x' while true do s = string.format('%s%q', s, s) end",
		"local s = 'x' while true do s = table.concat({s, s}) end",
		"local s = 'x' while true do pcall(function() s = s .. s end) end",
		"local all = {} while true do all[#all + 1] = coroutine.wrap(function() coroutine.yield() end) all[#all]() end",
		"return loadstring(string.rep('a=1 ', 1e6))",
		doubled + "return t",
		doubled + "return cjson.encode(t)",
		doubled + "return cmsgpack.pack(t)",
	} {
		if got := c.eval(runaway); !strings.HasPrefix(got, "-ERR The script needs more memory than lua-memory-limit") {
			t.Errorf("%s: %.200s", runaway, got)
		}
	}
	if got := c.eval("local n = 0 for i = 1, 100 do n = n + #string.rep('x', 1e6) end return n"); got != "100000000" {
		t.Errorf("garbage was held against a script: %s", got)
	}
}

func TestLongArraysAreCompact(t *testing.T) {
	c := dial(t, start(t))
	c.Play("CONFIG SET lua-memory-limit 16mb => OK")
	for _, step := range []string{"t[i] = true", "table.insert(t, true)"} {
		if got := c.eval("local t = {} for i = 1, 200000 do " + step + " end return #t"); got != "200000" {
			t.Errorf("%s: %s", step, got)
		}
	}
	if got := c.eval("local t = setmetatable({}, {__index = table}) for i = 1, 200000 do t:insert(true) end return #t"); got != "200000" {
		t.Errorf("with a class: %s", got)
	}
}

func TestRunawayRecursionEndsOnlyTheScript(t *testing.T) {
	c := dial(t, start(t))
	for runaway, want := range map[string]string{
		"local function f() return 1 + f() end f()":                                   "stack overflow",
		"local function f(...) return 1 + f(1, ...) end f()":                          "stack overflow",
		"local function f(...) return f(1, 2, 3, ...), 1 end f(unpack({}, 1, 7000))":  "stack overflow",
		"return setmetatable({}, {__index = function(t, k) return t[k] + 1 end}).x":   "stack overflow",
		"local function f() return (('x'):gsub('.', f)) end f()":                      "stack overflow",
		"local function f() return coroutine.wrap(f)() end f()":                       "C stack overflow",
		"return string.rep('a', 1e5):find(string.rep('a?', 1e5))":                     "pattern too complex",
		"return cmsgpack.unpack(string.rep('\\145', 1e6))":                            "stack overflow",
		"cjson.decode_max_depth(1e9) return cjson.decode(string.rep('[', 1e6))":       "too many nested data structures",
		"return " + strings.Repeat("not ", 50_000) + "1":                              "too many syntax levels",
		"return " + strings.Repeat("{", 50_000) + strings.Repeat("}", 50_000):         "too many syntax levels",
		strings.Repeat("return function() ", 20_000) + strings.Repeat("end ", 20_000): "too many syntax levels",
	} {
		if got := c.eval(runaway); !strings.HasPrefix(got, "-ERR ") || !strings.Contains(got, want) {
			t.Errorf("%.100s: %.200s", runaway, got)
		}
	}
	if got := c.eval("local t = {} t[1] = t return t"); !strings.Contains(got, "-ERR reached lua stack limit") {
		t.Errorf("%.200s", got)
	}
}
