package persistence

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/engine/persist"
)

const longSize, pendingSize = 300_000, 1200

// Each of these changes its own long string, again and again. # is an offset in it.
var longChanges = []string{
	"SETRANGE @ # few",
	"SETRANGE @ 299999 #",
	"SETRANGE @ 262140 #-across-two-pages",
	"SETRANGE @ # " + each(200, "#"),
	"SETBIT @ # 1\nSETBIT @ 2399990 1",
	"BITFIELD @ SET u63 2097150 # INCRBY i64 2300001 # SET u8 # 255",
	"APPEND @ #",
	"PEXPIREAT @ " + farOff,
	"SET @ #",
	`EVAL "return redis.call('SET', '@', string.rep('x', 300000))" 0`,
	"DEL @\nSETRANGE @ 299999 #",
	"RENAME @ @:moved\nSETRANGE @ 299999 #",
	"BITOP NOT @ original",
	"BITOP NOT @ @",
}

func TestSnapshotReadsLongValuesWhileTheyChange(t *testing.T) {
	t.Parallel()
	store := startBare(t, engine.Options{}, persist.Options{})
	c, random := resptest.Dial(t, store.addr), rand.New(rand.NewPCG(1, 0))
	run(t, c, strings.Repeat("APPEND original "+each(longSize/10, "#.")[:longSize/5]+"\n", 5))
	var changes []string
	for i, change := range longChanges {
		run(t, c, fmt.Sprint("COPY original long", i))
		changes = append(changes, strings.ReplaceAll(change, "@", fmt.Sprint("long", i)))
	}
	run(t, c, `
		BF.RESERVE filter 0.01 200000
		BF.MADD filter `+each(500, "old# ")+`
		`+each(pendingSize, "XADD stream #-1 a b\n")+`XGROUP CREATE stream g 0
		XREADGROUP GROUP g ann COUNT 700 STREAMS stream >
		XREADGROUP GROUP g bob COUNT 400 STREAMS stream >
		COPY stream trimmed
		XTRIM trimmed MAXLEN 0
		COPY stream copied`)
	changes = append(changes, "BF.MADD filter a# b# c# d# e#", "XACK stream g %-1", "XACK trimmed g %-1",
		"XCLAIM stream g bob 0 %-1 RETRYCOUNT #", "XCLAIM stream g carl 0 %-1 FORCE", "XREADGROUP GROUP g ann COUNT 1 STREAMS stream >")
	untouched := c.Do("XPENDING copied g")

	want := resptest.ReadKeyspace(t, store.addr)
	rounds := 0
	file := &meddler{meddle: func() {
		if rounds++; rounds > 3 && rounds%8 != 0 {
			return
		}
		numbers := strings.NewReplacer("#", fmt.Sprint(random.IntN(longSize-1000)), "%", fmt.Sprint(1+random.IntN(pendingSize)))
		run(t, c, numbers.Replace(strings.Join(changes, "\n")))
	}}
	must(t, store.Snapshots().Write(t.Context(), file))
	loaded, _ := start(t, withSnapshot(t, file.Bytes()))
	if differences := want.Differences(resptest.ReadKeyspace(t, loaded.Addr)); differences != "" {
		t.Fatalf("%.500s", differences)
	}
	c.Play("XPENDING copied g => " + untouched + "\nFLUSHALL => OK")
	for end := time.Now().Add(30 * time.Second); store.Stats().DataBytes != 0; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("%d bytes were never given back", store.Stats().DataBytes)
		}
	}
}
