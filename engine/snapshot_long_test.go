package engine

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/persist/rdb"
	"github.com/tiercel-cache/tiercel/internal/memory"
)

// An interruptedWriter runs commands before one of a snapshot's writes.
type interruptedWriter struct {
	io.Writer
	writesLeft int
	interrupt  func()
}

func (w *interruptedWriter) Write(data []byte) (int, error) {
	if w.writesLeft--; w.writesLeft == 0 {
		w.interrupt()
	}
	return w.Writer.Write(data)
}

func TestASnapshotHasLongElementsAsTheyWere(t *testing.T) {
	var text []byte
	for i := 0; len(text) < 600_000; i++ {
		text = fmt.Appendf(text, "v%06d", i)
	}
	spell := strings.NewReplacer("LONG", string(text), "OTHER", strings.Repeat("w", len(text))).Replace
	newEngine := func() *crampedEngine {
		c := newCrampedEngine(t, "noeviction")
		c.ks.Memory.Budget.SetLimit(memory.Unlimited)
		return c
	}
	play := func(c *crampedEngine, requests ...string) (replies []string) {
		for _, request := range requests {
			replies = append(replies, c.do("%s", spell(request)))
			if reply := replies[len(replies)-1]; reply[0] == '-' {
				t.Fatalf("%s: %s", request, reply)
			}
		}
		return replies
	}
	reads := []string{
		"LRANGE l 0 -1", "HMGET h a b LONG", "HPEXPIRETIME h FIELDS 1 LONG", "SMEMBERS s", "ZRANGE z 0 -1 WITHSCORES", "GET LONG",
		"HGETALL hLONG", "HPEXPIRETIME hLONG FIELDS 1 f", "XRANGE x - +", "XINFO CONSUMERS x g", "XPENDING x g - + 999", "XINFO GROUPS x", "DBSIZE",
	}
	for _, at := range []int{1, 20, 50, 90} {
		c := newEngine()
		play(c, "RPUSH l a LONG LONG b LONG LONG", "HSET h a LONG b LONG", "HSETEX h EX 99 FIELDS 1 LONG v", "SADD s LONG", "ZADD z 1 LONG 2 a",
			"SET LONG LONG", "HSETEX hLONG EX 99 FIELDS 1 f v", "XADD x 1 f LONG n 7", "XADD x 2 LONG v", "XGROUP CREATE x g 0", "XGROUP CREATE x LONG $")
		for i := range 200 {
			play(c, fmt.Sprintf("XADD x 3-%d f v", i))
		}
		play(c, "XREADGROUP GROUP g many COUNT 150 STREAMS x >", "XREADGROUP GROUP g LONG COUNT 3 STREAMS x >")
		want := play(c, reads...)

		file, err := os.Create(filepath.Join(t.TempDir(), "snapshot"))
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		var saved bytes.Buffer
		to := &interruptedWriter{io.MultiWriter(file, &saved), at, func() {
			play(c, "LSET l 1 OTHER", "LSET l 2 short", "RPOP l", "LREM l 1 LONG", "HSET h a OTHER", "HDEL h b LONG", "SREM s LONG", "ZADD z 3 LONG",
				"RENAME LONG OTHER", "DEL hLONG", "XACK x g 3-7 3-149", "XCLAIM x g new 0 3-9", "XGROUP DELCONSUMER x g many", "XDEL x 1", "XTRIM x MAXLEN 9",
				"RPUSH reuse OTHER OTHER OTHER OTHER OTHER OTHER")
		}}
		if err := c.snapshots.Write(t.Context(), to); err != nil || to.writesLeft > 0 {
			t.Fatalf("%v, with %d writes to go", err, to.writesLeft)
		}

		loaded, decoder := newEngine(), rdb.OpenFile(&saved, int64(saved.Len()), rdb.UsualWindow)
		unmap := decoder.Map(file)
		loaded.conn.Exclusively(func() { _, err = loaded.snapshots.Load(decoder) })
		if unmap(); err != nil {
			t.Fatal(err)
		}
		for i, got := range play(loaded, reads...) {
			if got != want[i] {
				t.Errorf("after changes at write %d, %s gives %.80q, want %.80q", at, reads[i], got, want[i])
			}
		}
	}
}
