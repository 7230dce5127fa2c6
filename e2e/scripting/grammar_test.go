package scripting

import (
	"math/rand/v2"
	"regexp"
	"strings"
)

// prelude gives a program its variables, a log to return, and fuel that ends every loop and recursion.
// The log hides what Lua leaves open: addresses, and the signs of NaN and zero.
const prelude = `local log, fuel = {}, 150
local function burn() fuel = fuel - 1 if fuel < 0 then error('out of fuel', 0) end end
local function show(x, depth)
  if type(x) == 'number' then return x ~= x and 'nan' or x == 0 and '0' or string.format('%.17g', x) end
  if type(x) == 'string' then return '"' .. x:gsub('%-nan', 'nan'):gsub('%-NAN', 'NAN'):gsub('0x%x%x%x%x%x%x+', '') end
  if type(x) ~= 'table' or depth > 2 then return type(x) == 'boolean' and tostring(x) or type(x) end
  local parts = {}
  for k, e in pairs(x) do parts[#parts + 1] = show(k, depth + 1) .. '=' .. show(e, depth + 1) end
  table.sort(parts)
  return '{' .. table.concat(parts, ',') .. '}'
end
local function out(...)
  local parts = {}
  for i = 1, select('#', ...) do parts[i] = show((select(i, ...)), 0) end
  log[#log + 1] = table.concat(parts, ' ')
end
local function many(n, ...) return unpack({10, 20, 30}, 1, (n == 0 or n == 2) and n or 3) end
local function id(...) return ... end
local meta = {__index = function(_, k) return k end, __call = function(_, ...) return ... end, __unm = function() return 'neg' end,
  __add = function(x, y) return type(x) .. type(y) end, __mod = function(x, y) return type(y) end, __len = function() return 99 end,
  __concat = function(x, y) return type(x) .. '|' .. type(y) end, __eq = function() return 1 end, __lt = function() return nil end}
local o, p = setmetatable({}, meta), setmetatable({}, meta)
local a, b, c, s, u, v, w, t, kept = 1, 2, 3, 'THE (quick) fox', '010', nil, false, {5, 3, 8, x = 1}, {}
local f, g = id, many
`

const epilogue = `
for i, k in ipairs(kept) do out(pcall(k)) end
out(a, b, c, s, u, v, w, t)
return log`

// grammar lists each symbol's choices. Past a certain depth only the first is taken, which leads to an end.
var grammar = map[string][]string{
	"top":   {"out(pcall(function(...) <block> end, <list>))", "out(pcall(function(a, v, ...) <block> <return> end, <num>, <list>))", "out(pcall(function(...) return <library> end))"},
	"block": {"<stmt>", "<stmt> <stmt>", "<stmt> <stmt> <stmt>"},
	"stmt": {
		"out(<any>);", "out(<list>);", "out(pcall(function(...) return <library> end));",
		"<N> = <num>;", "<S> = string.sub(<str>, 1, 40);", "<V> = <any>;", "<V> = <logic>;", "<V> = <call>;", "t[<key>] = <any>;",
		"<N>, <N> = <N>, <N>;", "a, b, c = c, a, b;", "<N>, <V>, <V> = <num>, <list>;", "<V>, <V> = <list>;", "s, u = u, s;",
		"t[1], t[2] = t[2], t[1];", "a, t[a] = <small>, <any>;", "t[b], b, t.x = <any>, <small>, <call>;", "t, t.y = <table>, <any>;",
		"local <N> = <num>;", "local v, w = <list>;", "local a, v, w = <num>, <list>;", "local v;", "local t = <table>;",
		"local <F> = <function>;", "local function <F>(a, ...) burn() <block> <return> end", "<F> = <function>;",
		"function t:m(v, ...) burn() return self == t, v, ... end out(t:m(<list>)); t.m = nil;",
		"kept[#kept + 1] = function() a = a + 1 return a, v end;", "kept[#kept + 1] = <function>;",
		"if <any> then <block> end", "if <logic> then <block> elseif <bool> then <block> else <block> end", "do <block> end",
		"for a = <small>, <small> do burn() <loop> end", "for b = <small>, <small>, <step> do burn() <loop> end",
		"for c, v in ipairs(<table>) do burn() <loop> end", "for v in <source>:gmatch(<pattern>) do burn() <loop> end",
		"for a, v, w in function(_, i) if (i or 0) < 2 then return (i or 0) + 1, 'i' end end do burn() <loop> end",
		"while <bool> do burn() <loop> break end", "local c = 0 while c < 3 do burn() c = c + 1 <loop> end",
		"repeat burn() local w = <any> <loop> until w or <bool>;",
		"out(pcall(function(...) <block> error(<thrown>) end, <list>));", "out(pcall(<F>, <list>));",
		"out(xpcall(function(...) <block> <return> end, function(e) a = a + 1 return e end));",
		"local co = coroutine.wrap(function(...) <block> local v, w = coroutine.yield(<list>) <block> return v, w end) out(co(<list>)); out(co(<list>));",
		"local co = coroutine.create(function(...) <block> coroutine.yield() error(<thrown>) end) for _ = 1, 3 do out(coroutine.resume(co)) end",
		"(function(...) out(arg.n, arg[1]) end)(<list>);",
	},
	"loop":     {"<block>", "<block> if <bool> then break end", "local v = <any> kept[#kept + 1] = function() return a, b, v end if <bool> then local w = 1 f = function() w = w + 1 return w end break end <block>"},
	"return":   {"return <any>", "return <list>", "return <call>", "return", ""},
	"thrown":   {"'boom'", "{code = <num>}", "<any>", "'boom', 2", "'boom', 0"},
	"function": {"id", "function(...) burn() <block> <return> end", "function(a, v, ...) burn() v = <logic> <return> end", "function(w, v) burn() v = id(w, v) return v end"},
	"call":     {"many(2)", "many(0)", "id(<list>)", "<F>(<list>)", "(<F>(<list>))", "select(<small>, <list>)", "unpack({<list>}, 1, 3)", "o(<list>)"},
	"list":     {"<any>", "<any>, <any>", "<any>, <call>", "<call>, <any>", "...", "<any>, ...", "..., <any>", "(...)"},
	"any":      {"<V>", "<num>", "<num>", "<str>", "<str>", "<bool>", "nil", "<logic>", "<table>", "t[<key>]", "(<call>)", "<odd>"},
	"odd":      {"o.key", "(o + <any>)", "(<str> + o)", "(<num> % o)", "(<str> .. o .. <str>)", "(-o)", "#o", "(o == p)", "(o <= p)", "(<V> + <N>)", "(<S> .. <V>)", "<V>.x", "#<V>", "<V>()", "(<V> < <N>)", "t.none.x"},
	"logic":    {"(<V> or <N>)", "(<any> and <any>)", "(<any> or <any>)", "(<any> and <any> or <any>)", "(<V> and <V> or <V>)", "((<any> or <any>) and not <any>)"},
	"bool":     {"(a < b)", "true", "false", "(<num> <compare> <num>)", "(<str> <compare> <str>)", "(<any> == <any>)", "(<any> ~= <any>)", "(not <any>)", "(<bool> and <bool>)", "(<bool> or <bool>)"},
	"compare":  {"<", "<=", ">", ">=", "==", "~="},
	"num": {
		"<N>", "<N>", "<number>", "<small>", "(<num> <op> <num>)", "(<num> <op> <num>)", "(<numeric> <op> <num>)", "(<small>)^2", "(- <numeric>)", "#<S>",
		"select('#', <list>)", "math.floor(<num>)", "math.ceil(<num>)", "math.max(<num>, <num>)", "math.abs(<num>)", "(tonumber(<numeric>) or 7)",
	},
	"op":      {"+", "-", "*", "/", "%"},
	"small":   {"1", "2", "3", "-1", "4", "-2", "'2'"},
	"step":    {"1", "-1", "2", "0.5"},
	"number":  {"7", "0.1", "1e15", "1e14", "123456789012345", "2^53", "2^31", "0xff", "010", "3e-7", "1e100", "0.5", "-7.25", "(1/3)", "1e309", "100", "255"},
	"numeric": {"'12'", "u", "'010'", "'0x1F'", "' 3e3 '", "'1e'", "'.5'", "'5.'", "'-0x10'", "'1_0'", "'0b1'", "'0o7'", "''", "'inf'", "'1 2'", "'+4'", "'0x.8p1'"},
	"str": {
		"<S>", "<text>", "(<str> .. <str>)", "(<str> .. <number> .. <str>)", "tostring(<number>)", "tostring(<number> / <small>)", "type(<any>)",
		"string.sub(<str>, <small>, <small>)", "(<str>):upper()", "(<str>):rep(2)", "(<str>):reverse()",
	},
	"text":  {`'abc'`, `''`, `'a\0b'`, `'é\255'`, `"x = 1, y = 22"`, `'  pad  '`, `[[a "q"\]]`, `'l1\nl2\r'`, `'f(a(b)c)d'`, `'50%'`, `'aaa'`},
	"key":   {"'x'", "1", "2", "'y'", "1.5", "true", "40000", "'1'"},
	"table": {"{1, 2}", "{}", "{<list>}", "{x = <any>, <list>}", "{<any>, y = <call>}", "{[<key>] = <any>, <num>, <str>}", "{<call>, <call>}"},
	"library": {
		"<source>:find(<pattern>)", "<source>:find(<pattern>, <small>)", "<source>:find(<text>, <small>, true)", "<source>:match(<pattern>, <small>)", "<source>:match(<pattern>)",
		"<source>:gsub(<pattern>, <replacement>)", "<source>:gsub(<pattern>, <replacement>, <small>)", "<source>:byte(<small>, <small>)",
		"string.format('<integral>|%%', <small> * <number>)", "string.format('<floating>', <number> / <small>)", "string.format('%<flags><width>s %q', <str>, <str>)",
		"string.format('<integral> %c', <numeric>, 65)", "tonumber(<numeric>, <base>)", "tonumber(<any>)", "string.rep(<any>, <small>)",
		"table.concat({<num>, <str>, <number>}, <text>, <small>)", "table.remove({1, 2, 3}, <small>)", "math.fmod(<num>, <num>), math.modf(<num>)",
		"(function(l) table.insert(l, <small>, 9) return l end){1, 2, 3}",
		"(function(l) table.sort(l, function(x, y) return x % 3 <order> y % 3 end) return l end){<sortable>, <sortable>, <sortable>}",
		"bit.<bitop>(<small> * 123456789, <small>), bit.tohex(<number>, <small>)",
		"cjson.encode({<data>, <data>})", "cjson.decode(cjson.encode(<data>))", "cjson.decode([[<json>]])", "cjson.decode([[<json> ]] .. <text>)",
		"cmsgpack.pack(<data>)", "cmsgpack.unpack(cmsgpack.pack(<data>, <data>):sub(1, <small> * 3))",
		"struct.pack('<layout>', <small> * 1000, <small>, <small>)", "struct.unpack('<layout>', 'abcdefghijklmnop\\0\\200\\201\\202\\203qrstuvwxyz', <small>)", "struct.size('<layout>')",
	},
	"source":      {"s", "(<text>)", "('one two_2 (3) [x]')", "(<str>)"},
	"pattern":     {"'<items>'", "'^<items>'", "'<items>$'", "'(<items>)<items>'", "'(<item>)(<items>)'", "'()<items>()'", "'(<item>)%1'"},
	"items":       {"<item>", "<item><item>", "<item><items>"},
	"item":        {"<class><repeat>", "<class><repeat>", "<class><repeat>", "%b()", "%f[%a]", "%f[%W]", "<class>", "<broken>"},
	"class":       {"%a", ".", "%d", "%s", "%w", "%p", "%U", "%x", "%z", "%c", "a", "o", "%(", "[a-f]", "[^%s]", "[%d_-]", "[]x]", " "},
	"repeat":      {"", "*", "+", "-", "?"},
	"broken":      {"e", "e", "e", "[", "%", ")", "(", "%2", "%f", "^", "$"},
	"replacement": {"'-'", "'%0%0'", "'<%1>'", "'%2'", "'%%'", "7", "{a = 'A', o = false, [1] = 2}", "string.len", "function(x, y) return y end"},
	"integral":    {"%<flags><width>d", "%<flags><width>i", "%<flags><width>x", "%<flags><width>X", "%<flags><width>o", "%<flags><width>u"},
	"floating":    {"%<flags><width>g", "%<flags><width>f", "%<flags><width>e", "%<flags><width>G", "%<flags><width>E"},
	"flags":       {"", "", "-", "0", "+", " ", "#", "+0", "#0"},
	"width":       {"", "", "8", "3", ".0", ".3", "12.5", ".14"},
	"base":        {"16", "10", "2", "8", "36", "1"},
	"order":       {"<", ">"},
	"sortable":    {"4, 9, 2", "7", "1, 12, 6, 5", "8, 3"},
	"bitop":       {"band", "bor", "bxor", "lshift", "rshift", "arshift", "rol", "ror", "bswap", "bnot"},
	"data":        {"<number>", "<text>", "<small> * 40000", "-129", "true", "{}", "{<data>, <data>}", "{k = <data>}", "{[3] = <data>}", "cjson.null"},
	"json":        {"1", "-0.5e2", `"a\u00e9\n\/"`, `"\ud83d\ude00"`, `"\ud83d"`, "null", "true", "[<json> , <json> ] ", `{"k": <json>, "j":<json>}`, "[ ] ", "{}", "0x1f", "+1", "1.e", "-", "nul", `{"k" 1}`, "[1, ] "},
	"layout":      {"<field>", "><field><field>", "!4 <field><field><field>", "<field> x<field>"},
	"field":       {"b", "B", "h", "H", "i3", "I2", "l", "d", "f", "c1", "s", "i"},
	"N":           {"a", "b", "c"},
	"S":           {"s", "u"},
	"V":           {"v", "w"},
	"F":           {"f", "g"},
}

var symbol = regexp.MustCompile(`<[a-zA-Z]+>`)

func expand(random *rand.Rand, text string, depth int) string {
	return symbol.ReplaceAllStringFunc(text, func(name string) string {
		choices := grammar[strings.Trim(name, "<>")]
		if depth > 7 && len(symbol.FindAllString(strings.Join(choices, ""), 1)) > 0 {
			choices = choices[:1]
		}
		return expand(random, choices[random.IntN(len(choices))], depth+1)
	})
}

// generate returns a program's lines, any of which can be left out.
func generate(seed uint64) []string {
	random := rand.New(rand.NewPCG(seed, 0))
	lines := make([]string, 12)
	for i := range lines {
		lines[i] = expand(random, "<top>", 0)
	}
	return lines
}
