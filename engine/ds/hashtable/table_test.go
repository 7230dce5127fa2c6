package hashtable

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/ds/arena"
)

type modelEntry struct {
	shape Shape
	value []byte
}

func newTestTable(t *testing.T) (*arena.Arena, *Table) {
	t.Helper()
	mem := arena.New()
	t.Cleanup(mem.Close)
	return mem, NewPrefetching(mem, new(PrefetchQueue))
}

func randomValue(random *rand.Rand) []byte {
	size := random.IntN(100)
	if random.IntN(200) == 0 {
		size = random.IntN(90_000)
	}
	return bytes.Repeat([]byte{byte(random.Uint32()), byte(random.Uint32())}, size/2)
}

func randomShape(random *rand.Rand) Shape {
	tag := random.Uint64N(2) * random.Uint64()
	return Shape{Kind(random.IntN(16)), random.IntN(2) == 0, random.Int64N(2) * random.Int64N(1000), tag, random.Uint64N(2) * ^tag * min(tag, 1)}
}

func expireBefore500(t *testing.T, table *Table, model map[string]modelEntry) {
	t.Helper()
	for more := true; more; {
		var expired []Entry
		expired, more = table.AppendExpired(nil, 500, 100)
		for _, e := range expired {
			if expireAt := e.ExpireAt(); expireAt == 0 || expireAt >= 500 {
				t.Fatalf("deadline %d counted as before 500", expireAt)
			}
			delete(model, string(e.Key()))
			table.Remove(e)
		}
	}
	for key, want := range model {
		if want.shape.ExpireAt != 0 && want.shape.ExpireAt < 500 {
			t.Fatalf("%s was not found expired", key)
		}
	}
}

func TestTableAgreesWithAMap(t *testing.T) {
	mem, table := newTestTable(t)
	random, model := rand.New(rand.NewPCG(1, 2)), map[string]modelEntry{}
	var keys [200][]byte
	for step := range 150_000 {
		if step%len(keys) == 0 { // changes to the table will overtake much of this prefetch queue
			for i := range keys {
				keys[i] = fmt.Appendf(keys[i][:0], "key:%d", random.IntN(6000))
				table.AddPrefetch(keys[i])
			}
			table.Prefetch()
		}
		key := keys[step%len(keys)]
		e := table.Find(key)
		want, exists := model[string(key)]
		if e.Exists() != exists || exists && (e.Shape() != want.shape || !bytes.Equal(e.Value(), want.value)) {
			t.Fatalf("step %d: %s differs from the model", step, key)
		}
		shrinking, value := step/30_000%2 == 1, randomValue(random)
		switch choice := random.IntN(4); {
		case !exists && shrinking:
			continue
		case !exists:
			want = modelEntry{randomShape(random), value}
			copy(table.Insert(key, want.shape, len(value)).Value(), value)
		case choice == 0 || shrinking:
			table.Remove(e)
			delete(model, string(key))
			continue
		case choice == 1:
			want = modelEntry{randomShape(random), value}
			copy(table.Reshape(e, want.shape, len(value)).Value(), value)
		case choice == 2:
			want.shape.ExpireAt = randomShape(random).ExpireAt
			table.SetExpireAt(e, want.shape.ExpireAt)
		default:
			at := random.IntN(len(want.value) + 1)
			cut := random.IntN(len(want.value) - at + 1)
			want.value = slices.Concat(want.value[:at], value, want.value[at+cut:])
			copy(table.Splice(e, at, cut, len(value)).Value()[at:], value)
		}
		model[string(key)] = want
	}

	expireBefore500(t, table, model)
	if table.Len() != len(model) || int64(table.Bytes()) != mem.Used() {
		t.Fatalf("%d entries in %d bytes, want %d in %d", table.Len(), table.Bytes(), len(model), mem.Used())
	}
	for done := false; !done; {
		done = table.Release(100, nil)
	}
	if mem.Used() != 0 || table.Expiring() != 0 {
		t.Fatalf("%d bytes and %d deadlines are left", mem.Used(), table.Expiring())
	}
}

func TestScanFindsLastingKeysWhileTheTableGrowsAndShrinks(t *testing.T) {
	for seed := range uint64(20) {
		_, table := newTestTable(t)
		random := rand.New(rand.NewPCG(seed, 0))
		const lasting = 300
		size := 0
		resize := func(to int) {
			for ; size < to; size++ {
				table.Insert(fmt.Append(nil, size), Shape{}, 0)
			}
			for ; size > to; size-- {
				table.Remove(table.Find(fmt.Append(nil, size-1)))
			}
		}
		resize(lasting + random.IntN(5000))
		seen := map[string]bool{}
		for cursor, first := uint64(0), true; cursor != 0 || first; first = false {
			var entries []Entry
			entries, cursor = table.Scan(nil, cursor, 1+random.IntN(60))
			for _, e := range entries {
				seen[string(e.Key())] = true
			}
			if random.IntN(8) == 0 {
				resize(lasting + random.IntN(2)*random.IntN(5000))
			}
		}
		for i := range lasting {
			if !seen[fmt.Sprint(i)] {
				t.Fatalf("seed %d: key %d was passed over", seed, i)
			}
		}
	}
}
