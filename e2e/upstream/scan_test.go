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
	const size, checksums = 1000, 4096
	const nodeCursors = 32 << 14 // one of the 32 buckets that a slot's 20 keys take, and the slot
	cluster := testenv.StartCluster(t, testenv.Redis)
	c, mset := start(t, cluster.URL(), "").dial(), "MSET"
	for i := range size {
		mset += fmt.Sprintf(" {%d}:%d v", i%50, i)
	}
	c.Play(mset + " => OK")
	if keys, largest := scanAll(t, c); len(keys) != size || largest >= nodeCursors*uint64(len(cluster.Shards))*checksums {
		t.Errorf("it found %d keys with cursors up to %d", len(keys), largest)
	}
}
