package datatypes

import (
	"fmt"
	"strconv"
	"testing"
)

// Lua prints 14 digits of a number, and JavaScript keeps 53 bits, so clients rely on small cursors.
func TestCursorsAreAboutAsSmallAsRediss(t *testing.T) {
	const script = `local seen, count, largest, cursor = {}, 0, 0, '0' ` +
		`repeat local page = redis.call(%s, cursor, 'MATCH', 'n*') ` +
		`for _, name in ipairs(page[2]) do if name ~= '1' and not seen[name] then seen[name], count = true, count + 1 end end ` +
		`cursor = tostring(tonumber(page[1])) largest = math.max(largest, tonumber(cursor)) ` +
		`until cursor == '0' return {count, largest}`
	c := dialTiercel(t)
	for _, size := range []int{1000, 10_000} {
		c.Play(`EVAL "for i = 1, ARGV[1] do local n = 'n' .. i redis.call('SET', n, 1) redis.call('HSET', 'h', n, 1) ` +
			`redis.call('SADD', 's', n) redis.call('ZADD', 'z', 1, n) end" 0 ` + strconv.Itoa(size) + ` => nil`)
		for _, scan := range []string{`'SCAN'`, `'HSCAN', 'h'`, `'SSCAN', 's'`, `'ZSCAN', 'z'`} {
			reply := c.Do(`EVAL "` + fmt.Sprintf(script, scan) + `" 0`)
			var count, largest int
			if _, err := fmt.Sscanf(reply, "[%d %d]", &count, &largest); err != nil || count != size || largest > 8*size {
				t.Errorf("%s of %d gives this count and largest cursor: %s", scan, size, reply)
			}
		}
	}
}
