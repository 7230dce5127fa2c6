package sandbox

import (
	"bytes"
	"os"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/scripts"
)

func compiled(t *testing.T, r *Interpreter, source string) *Routine {
	routine, err := r.Compile("test", source)
	if err != nil {
		t.Fatal(err)
	}
	return routine
}

// replyOf overwrites the arguments afterwards, as the next request would.
func replyOf(r *Interpreter, routine *Routine, arguments string) string {
	var out resp.Writer
	request := []byte(arguments)
	if _, err := r.Run(routine, nil, bytes.Fields(request), &out); err != nil {
		out.Error(err)
	}
	clear(request)
	return string(out.Buf)
}

// litter leaves every kind of part in more tables, and makes more values, than the scratch has.
const litter = `ARGV.z, KEYS[3] = 1, 1
	setmetatable(ARGV, {__index = type})
	for i = 1, 1100 do
		local t = setmetatable(i % 2 == 0 and {i, ARGV[1] .. i} or cjson.decode('{"z":1}'), {__index = type})
		t.z, t.b, t[0.5], t[ARGV[1]] = 1, 2, 3, tonumber(i .. '.5')
		for j = 1, i % 3 * 20 do t['k' .. j], t[j * 4] = j, j end
	end`

func TestScriptsFindNothingOfEarlierOnes(t *testing.T) {
	r := New(new(testHost), "7.4.0")
	check := compiled(t, r, `assert(next(KEYS) == nil and #ARGV == 1 and ARGV.z == nil)
		local all = {}
		for i = 1, 600 do
			local t = ({{nil}, cjson.decode('[]'), (cjson.decode('{"a":0,"b":0,"a":0}'))})[i % 3 + 1]
			assert(t[2] == nil and t.z == nil and t[0.5] == nil and #t == 0 and not getmetatable(t))
			t.a, t.z = nil, nil
			t.b = ARGV[1] .. i .. string.rep('.', 60)
			t.z = tonumber(i .. '.25')
			all[i] = t
		end
		for i, t in ipairs(all) do
			assert(next(t) == 'b' and next(t, 'b') == 'z' and next(t, 'z') == nil)
			assert(cjson.encode(t) == string.format('{"b":"new%d%s","z":%d.25}', i, string.rep('.', 60), i))
		end
		return 1`)
	for _, ending := range []string{"", " error(ARGV)"} {
		replyOf(r, compiled(t, r, litter+ending), "old older")
		if got := replyOf(r, check, "new"); got != ":1\r\n" {
			t.Errorf("after %q: %s", ending, got)
		}
	}
}

func loaded(t *testing.T, r *Interpreter, source string) []*Routine {
	functions, err := r.LoadLibrary(source, 0)
	if err != nil {
		t.Fatal(err)
	}
	return functions
}

func TestFunctionsKeepTheirValues(t *testing.T) {
	r := New(new(testHost), "7.4.0")
	script := compiled(t, r, "for i = 1, 9 do local t = {ARGV[1] .. i, z = tonumber(i .. '.75')} end")
	for _, retainer := range []string{
		"local t = {} local function put(v) t.v = v end local function get() return t.v end",
		"local x local function put(v) x = v end local function get() return x end",
		"local x local function put(v) (function() x, v = v end)() end local function get() return x end",
		"local t local function put(v) t.v = v end local function get() return t.v end redis.register_function('init', function() t = {} end)",
	} {
		functions := loaded(t, r, retainer+`
			redis.register_function('put', function(_, args) put{args, args[1] .. '!', tonumber('1.5'), cjson.decode('{"k":"v"}')} end)
			redis.register_function('get', function() return cjson.encode(get()) end)`)
		var got string
		for _, f := range functions {
			got = replyOf(r, f, "x")
			replyOf(r, script, "old")
		}
		if want := "$26\r\n" + `[["x"],"x!",1.5,{"k":"v"}]` + "\r\n"; got != want {
			t.Errorf("%s: got %q, want %q", retainer, got, want)
		}
	}
}

func TestRecipesUseTheScratch(t *testing.T) {
	if loaded(t, New(new(testHost), "7.4.0"), scripts.Library)[0].keepsValues {
		t.Error("they are taken to keep values")
	}
}

func TestErrorOutlivesItsScript(t *testing.T) {
	r := New(new(testHost), "7.4.0")
	_, err := r.Run(compiled(t, r, `ARGV.err = 'NO ' .. 1 error(ARGV)`), nil, nil, new(resp.Writer))
	replyOf(r, compiled(t, r, litter), "old")
	if want := "NO 1 script: test, on @user_script:1."; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestShortScriptAllocatesNothing(t *testing.T) {
	source, err := os.ReadFile("testdata/limiter.lua")
	if err != nil {
		t.Fatal(err)
	}
	r, out, words := New(new(testHost), "7.4.0"), new(resp.Writer), bytes.Fields([]byte("key 100000 60000"))
	routine := compiled(t, r, string(source))
	allocations := testing.AllocsPerRun(100, func() {
		out.Truncate(0)
		_, err = r.Run(routine, words[:1], words[1:], out)
	})
	if err != nil || allocations > 0 {
		t.Errorf("%v allocations, and the error %v", allocations, err)
	}
}

// A brief script's lists are not overwritten beyond their length.
func TestBriefScriptLeavesNoElements(t *testing.T) {
	r := New(new(testHost), "7.4.0")
	replyOf(r, compiled(t, r, `local t = {} t[3], KEYS[3] = 'old', 'old'
		t[9], KEYS[9] = 1, 1
		t[3], t[9], KEYS[3], KEYS[9] = nil`), "")
	got := replyOf(r, compiled(t, r, `local t = {} t[4], KEYS[4] = 1, 1 return cjson.encode{t, KEYS}`), "")
	if want := "$39\r\n[[null,null,null,1],[null,null,null,1]]\r\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestChangingArgumentsAllocateNothing(t *testing.T) {
	r, out, words := New(new(testHost), "7.4.0"), new(resp.Writer), bytes.Fields([]byte("a b"))
	routine := compiled(t, r, "return ARGV[1] .. ARGV[2]")
	allocations := testing.AllocsPerRun(20, func() {
		out.Truncate(0)
		words[0][0]++
		if _, err := r.Run(routine, nil, words, out); err != nil || out.Buf[4] != words[0][0] || out.Buf[5] != 'b' {
			t.Fatalf("got %q and %v", out.Buf, err)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
