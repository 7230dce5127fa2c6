package sandbox

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// testHost answers every command with 1, and ends a script at its so-manieth poll.
type testHost struct{ pollsLeft int }

var replyOne = []byte(":1\r\n")

func (*testHost) Call([][]byte, bool) []byte                   { return replyOne }
func (*testHost) Allows([][]byte) (bool, error)                { return true, nil }
func (*testHost) ReplyRoom(int) int                            { return 0 }
func (h *testHost) RaiseMemoryLimit(func() int64, int64) int64 { return h.MemoryLimit() }
func (*testHost) FreeGarbage(_, _ int64) bool                  { return false }
func (*testHost) MemoryLimit() int64                           { return 64 << 20 }
func (*testHost) Log(int, string)                              {}

func (h *testHost) Poll() error {
	h.pollsLeft--
	if h.pollsLeft == 0 {
		return errors.New("ERR out of time")
	}
	return nil
}

// survives runs a script, which may fail as Lua does but not as Go does.
func survives(t *testing.T, r *Interpreter, source string, arguments ...[]byte) {
	r.host.(*testHost).pollsLeft = 20
	var out resp.Writer
	routine, err := r.Compile("test", source)
	if err == nil {
		_, err = r.Run(routine, nil, arguments, &out)
	}
	if size, _ := resp.ReplySize(out.Buf); err == nil && size != out.Len() {
		t.Fatalf("the reply is malformed: %q", out.Buf)
	}
	if err != nil {
		out.Error(err)
	}
	if text := string(out.Buf); strings.Contains(text, "runtime error") || strings.Contains(text, "interface conversion") || r.lua.Depth() != 0 {
		t.Fatalf("at depth %d: %s", r.lua.Depth(), text)
	}
}

func FuzzScripts(f *testing.F) {
	for _, seed := range []string{
		"local a, b = ... a, b = b or {1, x = 2; ...}, a return a, #a, -a[1] .. 'x'",
		"for k, v in pairs(_G) do repeat local z = function() return k end if not v then break end until z() end",
		"local t = setmetatable({}, {__call = select}) function t.a:b(...) return arg end return t(2 ^ 3 % 5)",
		"return pcall(coroutine.wrap(function() for i = 1, '3' do coroutine.yield(redis.call('x', i)) end end))",
	} {
		f.Add(seed)
	}
	r := New(new(testHost), "7.4.0")
	f.Fuzz(func(t *testing.T, source string) { survives(t, r, source) })
}

// FuzzParsers feeds the library functions that parse something.
func FuzzParsers(f *testing.F) {
	f.Add([]byte(`{"a":[1e3,"\ud83d\ude00",null]}`), []byte("^(%b{})%f[%z]()[^a-c%]]-%1$"))
	f.Add([]byte("\x82\xa1a\x92\xcd\x01\x00\xcb12345678\x01\xc0"), []byte("!4>bi3c0s %-#05.2x%q%g"))
	r := New(new(testHost), "7.4.0")
	f.Fuzz(func(t *testing.T, data, format []byte) {
		survives(t, r, `local d, f, errors = ARGV[1], ARGV[2], {}
			for _, try in ipairs {
				{cjson.decode, d}, {cmsgpack.unpack, d}, {tonumber, d}, {tonumber, d, 16}, {struct.unpack, f, d}, {struct.pack, f, 1, d, -2},
				{string.find, d, f}, {string.gsub, d, f, d}, {string.format, f, 1.5, d, -3},
			} do
				local ok, problem = pcall(unpack(try))
				errors[#errors + 1] = not ok and problem
			end
			return errors`, data, format)
	})
}

func BenchmarkScripts(b *testing.B) {
	files, err := os.ReadDir("testdata")
	if err != nil {
		b.Fatal(err)
	}
	for _, file := range files {
		name, isScript := strings.CutSuffix(file.Name(), ".lua")
		if !isScript {
			continue
		}
		b.Run(name, func(b *testing.B) {
			source, _ := os.ReadFile("testdata/" + file.Name())
			r, out := New(new(testHost), "7.4.0"), new(resp.Writer)
			routine, err := r.Compile(name, string(source))
			keys, arguments := [][]byte{[]byte("key")}, [][]byte{[]byte("100"), []byte("60000")}
			for b.ReportAllocs(); err == nil && b.Loop(); out.Truncate(0) {
				_, err = r.Run(routine, keys, arguments, out)
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}

// A metatable keeps cjson.encode off its fast path for plain objects and short lists.
func TestEncodingFastPathAgreesWithGeneral(t *testing.T) {
	r := New(new(testHost), "7.4.0")
	for _, table := range []string{
		"{}", "{1}", "{1, 2, 3}", "{1, nil, 3}", "{a = 1, b = 2}", "{1, a = 2}", "{[0] = 1}", "{[1.5] = 1}", "{[2] = 1}",
		"{[10] = 1}", "{[11] = 1}", "{1, [40000] = 2}", "{[40000] = 1, a = 2}", "{a = 1, [40000] = 2}", "{[true] = 1}",
	} {
		encode := func(value string) string {
			return replyOf(r, compiled(t, r, "return {pcall(cjson.encode, "+value+")}"), "")
		}
		if fast, general := encode(table), encode("setmetatable("+table+", {})"); fast != general {
			t.Errorf("%s: got %q, and %q with a metatable", table, fast, general)
		}
	}
}
