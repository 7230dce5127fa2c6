package persistence

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/engine/persist"
)

// A meddler changes the keyspace between any two steps of a snapshot.
type meddler struct {
	bytes.Buffer
	meddle func()
}

func (m *meddler) Write(data []byte) (int, error) {
	m.meddle()
	return m.Buffer.Write(data)
}

const largeSize = 1500

// In these, @ is one of the large keys of a type, and # a number up to largeSize.
var (
	smallChanges = []string{
		"SET s# changed", "DEL s#", "APPEND s# more", "SET new# v", "PEXPIREAT s# " + farOff, "SETBIT s# 3 1",
		"HSET hash@ f# changed", "HSET hash@ new# v", "HDEL hash@ f#", "HPEXPIREAT hash@ " + farOff + " FIELDS 1 f#", "HPERSIST hash@ FIELDS 1 f#",
		"SADD set@ new#", "SREM set@ m#", "SPOP set@ 3",
		"ZADD ranks@ -# m#", "ZADD ranks@ # new#", "ZPOPMIN ranks@ 2", "ZREMRANGEBYRANK ranks@ 100 105",
		"LPOP list@ 20", "RPOP list@", "LPUSH list@ new", "RPUSH list@ new", "LSET list@ # changed", "LINSERT list@ AFTER element-of-a-list-# new",
		"XADD stream@ * a new", "XDEL stream@ #-1", "XTRIM stream@ MINID 2#", "XREADGROUP GROUP g c COUNT 2 STREAMS stream@ >", "XACK stream@ g #-1",
		"BF.ADD filter new#",
	}
	sweepingChanges = []string{
		"DEL hash@ list@", "DEL set@ stream@ ranks@", "RENAME hash@ renamed#", "RENAME list@ stream@", "MOVE ranks@ 3", "COPY stream@ copied#",
		"SWAPDB 0 1", "FLUSHDB", "FUNCTION FLUSH",
	}
)

func TestSnapshotShowsOneInstant(t *testing.T) {
	t.Parallel()
	store := startBare(t, engine.Options{}, persist.Options{})
	c := resptest.Dial(t, store.addr)
	fill := "FLUSHALL\nFUNCTION LOAD REPLACE " + library + "\nMSET " + each(largeSize, "s# v ") + filters + "\nSELECT 1\nSET other db\nSELECT 0"
	for i := range 2 {
		fill += strings.ReplaceAll(fmt.Sprintf(`
			CONFIG SET list-compress-depth %d
			HSET hash@ %s
			HPEXPIREAT hash1 %s FIELDS 2 f1 f2
			SADD set@ %s
			ZADD ranks@ %s
			RPUSH list@ %s
			%sXGROUP CREATE stream@ g 0
			XREADGROUP GROUP g c COUNT 500 STREAMS stream@ >`, i, each(largeSize, "f# v "), farOff, each(largeSize, "m# "), each(largeSize, "# m# "),
			each(2*largeSize, "element-of-a-list-# "), each(largeSize, "XADD stream@ #-1 a value-of-an-entry\n")), "@", fmt.Sprint(i))
	}
	for seed, sweepEvery := range []int{0, 10, 1} { // each snapshot also starts from the marks that the last one left
		random, steps := rand.New(rand.NewPCG(uint64(seed), 0)), 0
		change := func(from []string) string {
			return strings.NewReplacer("@", fmt.Sprint(random.IntN(2)), "#", fmt.Sprint(1+random.IntN(largeSize))).Replace(from[random.IntN(len(from))])
		}
		run(t, c, fill)
		want := resptest.ReadKeyspace(t, store.addr)
		file := &meddler{meddle: func() {
			for range 40 {
				c.Do(change(smallChanges))
			}
			if steps++; sweepEvery > 0 && steps%sweepEvery == 0 {
				c.Do(change(sweepingChanges))
			}
		}}
		must(t, store.Snapshots().Write(t.Context(), file))
		loaded, _ := start(t, withSnapshot(t, file.Bytes()))
		if differences := want.Differences(resptest.ReadKeyspace(t, loaded.Addr)); differences != "" {
			t.Fatalf("seed %d, after %d steps:\n%s", seed, steps, differences)
		}
		loaded.Close()
	}
}
