package sandbox

import (
	"runtime"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/resp"
)

// A countingHost adds up what a script says that it will allocate.
type countingHost struct {
	testHost
	announced int64
}

func (h *countingHost) FreeGarbage(_, more int64) bool {
	h.announced += more
	return false
}

func TestLargeCopiesAreAnnounced(t *testing.T) {
	const size = 4 << 20
	arguments := [][]byte{[]byte(strings.Repeat("x", size))}
	host := new(countingHost)
	in := New(host, "8.0.0")
	for _, body := range []string{
		"error(s)", "error(s, 0)", "error({err = s})", "assert(false, s)", "return _G[s]", "collectgarbage(s)", "cjson.encode_keep_buffer(s)",
		"local x return x[s]", "s[s] = 1", "return (1)[s]", "return cjson.null[s]", "return type[s]", "coroutine.create(function() end)[s] = 1",
		"redis.error_reply(s)", "return {big_number = s}", "return {err = s}", "return s",
		"tonumber(s)", "tonumber(s, 16)", "return s + 1", "loadstring('x x', '=' .. s)", "loadstring('x ' .. s:sub(1, #s / 2) .. '\"')",
		"local t = s .. s", "s:rep(2)", "s:upper()", "s:reverse()", "s:gsub('^x', 'yy')", "table.concat({s, s}, ',')",
		"string.format('%s%99d', s, 1)", "cjson.encode({{s}})", "cmsgpack.pack(s, 1)", "struct.pack('s', s)",
		"string.format('%q', s .. '\\0')",
	} {
		routine, err := in.Compile("test", "local s = ARGV[1] "+body)
		if err != nil {
			t.Fatal(err)
		}
		var before, after runtime.MemStats
		out := resp.Writer{RESP3: true}
		host.announced = 0
		runtime.ReadMemStats(&before)
		if _, err := in.Run(routine, nil, arguments, &out); err != nil {
			out.Error(err)
		}
		runtime.ReadMemStats(&after)
		if taken := int64(after.TotalAlloc - before.TotalAlloc); taken > host.announced+size*9/10 {
			t.Errorf("%s took %d bytes and announced %d", body, taken, host.announced)
		}
	}
}
