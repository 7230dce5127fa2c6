package scriptguard

import (
	"fmt"
	"strings"
	"testing"
)

func TestScriptCacheIsBounded(t *testing.T) {
	var c Cache
	has := func(sc *Script) bool { return c.Find([]byte(strings.ToUpper(sc.Digest))) == sc }
	promoted, used, unused := c.Add([]byte("a"), false), c.Add([]byte("b"), false), c.Add([]byte("c"), false)
	c.Add([]byte("a"), true)
	for i := range 2 * evalsKept {
		c.Add(fmt.Append(nil, i), false)
		has(used)
	}
	if !has(promoted) || !has(used) || has(unused) || len(c.byDigest) != evalsKept+1 {
		t.Errorf("it holds %d scripts, or the wrong ones", len(c.byDigest))
	}
	for i := range 20 {
		if !has(c.Add(fmt.Append(make([]byte, scriptBytesKept/8), i), true)) || c.bytes > scriptBytesKept {
			t.Fatalf("it holds %d bytes, or not the newest script", c.bytes)
		}
	}
	if c.Clear(); c.bytes != 0 || len(c.bySource) != 0 {
		t.Errorf("%d bytes are left", c.bytes)
	}
}
