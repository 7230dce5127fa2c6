package scripting

import (
	"strings"
	"testing"
)

func TestPowersAgreeWithRedis(t *testing.T) {
	p := startPair(t)
	const roots = `local n = 0 for i = 1, 100 do n = n + math.floor((i * i * i) ^ (1 / 3)) end return {n, math.floor(math.pow(8, 1 / 3)), math.floor('8' ^ (1 / 3))}`
	if ours, theirs := p.do("EVAL", roots, "0"); ours != theirs {
		t.Errorf("Tiercel: %q\nRedis:   %q", ours, theirs)
	}

	ours, theirs := p.do("EVAL", `math.randomseed(1) local all = {}
		for i = 1, 1000 do
			local x, y = math.random() * 10, math.random() * 80 - 40
			all[i] = string.format('%.17g %.17g %.17g %.17g', x ^ y, 1.1 ^ i, math.exp(y), math.log(x))
		end
		return table.concat(all, ' ')`, "0")
	differences, want := 0, strings.Fields(theirs)[1:]
	for i, got := range strings.Fields(ours)[1:] {
		if got != want[i] {
			differences++
		}
	}
	if differences > len(want)/200 { // the C library itself misses the nearest now and then
		t.Errorf("%d of %d results differ", differences, len(want))
	}
	t.Log(differences)
}
