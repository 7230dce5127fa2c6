package packed

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

type modelEntry struct {
	shape Shape
	value []byte
}

func newTestTable(t *testing.T) (*Arena, *Table) {
	t.Helper()
	arena := NewArena()
	t.Cleanup(arena.Close)
	return arena, NewTable(arena)
}

func randomValue(random *rand.Rand) []byte {
	size := random.IntN(100)
	if random.IntN(200) == 0 {
		size = random.IntN(90_000)
	}
	return bytes.Repeat([]byte{byte(random.Uint32()), byte(random.Uint32())}, size/2)
}

func randomShape(random *rand.Rand) Shape {
	return Shape{Kind(random.IntN(16)), random.IntN(2) == 0, random.Int64N(2) * random.Int64N(1000), random.Uint64N(2) * random.Uint64()}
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
	arena, table := newTestTable(t)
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
	if table.Len() != len(model) || int64(table.Bytes()) != arena.Used() {
		t.Fatalf("%d entries in %d bytes, want %d in %d", table.Len(), table.Bytes(), len(model), arena.Used())
	}
	for done := false; !done; {
		done = table.Release(100, nil)
	}
	if arena.Used() != 0 || table.Expiring() != 0 {
		t.Fatalf("%d bytes and %d deadlines are left", arena.Used(), table.Expiring())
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

func TestFreedPagesServeOtherSizesAndGoBack(t *testing.T) {
	arena, _ := newTestTable(t)
	const total = 8 << 20
	for _, size := range []int{24, 1000, 72, MaxSlot} {
		var blocks []Ref
		for range total / size {
			blocks = append(blocks, arena.Alloc(size))
		}
		if arena.Reserved() > total*9/8 {
			t.Fatalf("blocks of %d bytes: %d reserved for %d", size, arena.Reserved(), total)
		}
		for _, block := range blocks {
			arena.Free(block)
		}
	}
	if arena.Trim(1 << 20); arena.Reserved() > 2<<20 {
		t.Fatalf("%d bytes still reserved", arena.Reserved())
	}
}

func TestListHoldsElementsOfAnyLength(t *testing.T) {
	var list List
	var want [][]byte
	for _, size := range []int{0, 1, 127, 128, 129, 255, 256, 16383, 16384, 1 << 21} {
		element, before := bytes.Repeat([]byte{0xff}, size), len(list)
		list, want = list.Append(element), append(want, element)
		if len(list)-before != ElementSize(element) {
			t.Fatalf("%d bytes took %d, ElementSize says %d", size, len(list)-before, ElementSize(element))
		}
	}
	if !slices.EqualFunc(slices.Collect(list.All()), want, bytes.Equal) || list.Len() != len(want) {
		t.Fatal("elements differ")
	}
}
