package script

import (
	"runtime"
	"runtime/debug"
	"strconv"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/lua"
	"github.com/tiercel-cache/tiercel/internal/memory"
)

const spare = 64 << 20

// enforce applies a limit that leaves about so much to spare. Only that limit starts a collection.
func (r *rig) enforce() *memory.Budget {
	percent := debug.SetGCPercent(-1)
	r.t.Cleanup(func() { debug.SetGCPercent(percent) })
	budget := r.tx.Keyspace.Memory.Budget
	budget.SetLimit(1 << 30)
	r.t.Cleanup(budget.Enforce())
	for range 4 { // the shares shrink with the limit
		budget.SetLimit(budget.Limit() - budget.Spare() + spare)
	}
	return budget
}

func forcedCollections() uint32 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.NumForcedGC
}

const repeatAndCall = "local s = string.rep('v', ARGV[1]) redis.call('ping') return #s"

// Either fits in what is spare, and both together do not.
const earlier, repeated = spare / 4 * 3, spare / 20 * 9

func TestAScriptDoesNotAllocateOnTopOfGarbage(t *testing.T) {
	r, size := newRig(t), strconv.Itoa(repeated)
	budget, before := r.enforce(), forcedCollections()
	r.onCall = func() {
		if forcedCollections() == before || budget.IsCrowded(0) {
			t.Error("the garbage is still resident")
		}
	}
	runtime.KeepAlive(make([]byte, earlier))
	r.expect(":"+size, "EVAL", repeatAndCall, "0", size)
}

func TestAScriptEndsIfItsRoomHasBeenTaken(t *testing.T) {
	r := newRig(t)
	r.enforce()
	unmeasured := make([]byte, earlier)
	r.expect(string(lua.ErrTooLarge), "EVAL", repeatAndCall, "0", strconv.Itoa(repeated))
	runtime.KeepAlive(unmeasured)
}

func TestAStringThatCannotFitCostsNoCollection(t *testing.T) {
	r := newRig(t)
	r.enforce()
	before := forcedCollections()
	r.expect(string(lua.ErrTooLarge), "EVAL", repeatAndCall, "0", strconv.Itoa(spare))
	if forcedCollections() > before {
		t.Error("garbage was collected in vain")
	}
}
