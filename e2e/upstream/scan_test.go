package upstream

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func scanAll(t *testing.T, c *resptest.Client) (keys map[string]bool, largestCursor uint64) {
	t.Helper()
	keys = map[string]bool{}
	for cursor := uint64(0); ; {
		page := strings.FieldsFunc(c.Do(fmt.Sprint("SCAN ", cursor)), func(r rune) bool { return strings.ContainsRune(`[]" `, r) })
		var err error
		if cursor, err = strconv.ParseUint(page[0], 10, 64); err != nil {
			t.Fatal(page)
		}
		for _, key := range page[1:] {
			keys[key] = true
		}
		if largestCursor = max(largestCursor, cursor); cursor == 0 {
			return keys, largestCursor
		}
	}
}

// Beside a node's own cursor, they hold only which shard it is and a short checksum of the layout.
func TestClusterScanCursorsStaySmall(t *testing.T) {
	t.Parallel()
	const size, checksums, digitsOfLua = 1000, 4096, 1e14
	cluster := testenv.StartCluster(t, testenv.Redis)
	c, mset := start(t, cluster.URL(), "").dial(), "MSET"
	for i := range size {
		mset += fmt.Sprintf(" {%d}:%d v", i%50, i)
	}
	c.Play(mset + " => OK")
	var ofNodes uint64
	for _, shard := range cluster.Shards {
		_, largest := scanAll(t, resptest.Dial(t, shard.Primary.Addr))
		ofNodes = max(ofNodes, largest)
	}
	if keys, largest := scanAll(t, c); len(keys) != size || largest > min(digitsOfLua, (ofNodes+1)*uint64(len(cluster.Shards))*checksums) {
		t.Errorf("it found %d keys with cursors up to %d, where the nodes' reach %d", len(keys), largest, ofNodes)
	}
}
