package value

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/tiercel-cache/tiercel/engine/ds/hashtable"
	"github.com/tiercel-cache/tiercel/engine/keyspace"
	"github.com/tiercel-cache/tiercel/internal/store"
)

func newTestTx(t *testing.T) *keyspace.Tx {
	ks := keyspace.New(keyspace.Options{})
	t.Cleanup(ks.Arena.Close)
	return &keyspace.Tx{Keyspace: ks, DB: ks.DBs[0], Client: new(store.Client)}
}

func sortedMembers(members func(func([]byte) bool)) (names []string) {
	for member := range members {
		names = append(names, string(member))
	}
	slices.Sort(names)
	return names
}

func TestSetAlgebraAgreesWithCountingInEveryEncoding(t *testing.T) {
	tx, random := newTestTx(t), rand.New(rand.NewPCG(1, 1))
	for round := range 300 {
		tx.DB.Flush()
		keys, setsWith, prefixes := make([][]byte, 1+random.IntN(8)), map[string]int{}, []string{"", "m"}[:1+round%2]
		for i := range keys {
			keys[i] = fmt.Append(nil, "set", i)
			s, _ := EditSet(tx, keys[i])
			size, prefix := []int{0, 3, 40, 40, 600}[random.IntN(5)], prefixes[random.IntN(len(prefixes))]
			for _, n := range random.Perm(size + size/2)[:size] {
				s.Add([]byte(prefix + strconv.Itoa(n)))
				setsWith[prefix+strconv.Itoa(n)]++
			}
		}
		first, _ := ReadSet(tx, keys[0])
		union := slices.Sorted(maps.Keys(setsWith))
		common := slices.DeleteFunc(slices.Clone(union), func(name string) bool { return setsWith[name] < len(keys) })
		own := slices.DeleteFunc(sortedMembers(first.Members), func(name string) bool { return setsWith[name] > 1 })
		for name, c := range map[string]struct {
			operation SetOperation
			want      []string
		}{"union": {SetOperands.Union, union}, "intersection": {SetOperands.Intersection, common}, "difference": {SetOperands.Difference, own}} {
			operands, _ := ReadSets(tx, keys)
			if got := sortedMembers(operands.Result(c.operation).Members); !slices.Equal(got, c.want) {
				t.Fatalf("round %d: the %s is %v, want %v", round, name, got, c.want)
			}
			length := operands.Store(c.operation, []byte("result"), name)
			if stored, _ := ReadSet(tx, []byte("result")); length != len(c.want) || !slices.Equal(sortedMembers(stored.Members), c.want) {
				t.Fatalf("round %d: the stored %s of %d is not %v", round, name, length, c.want)
			}
		}
		if operands, _ := ReadSets(tx, keys); operands.CountCommon(20) != min(20, len(common)) {
			t.Fatalf("round %d: the count of %v is wrong", round, common)
		}
	}
}

func TestScoresAgreesWithScore(t *testing.T) {
	z, members := ZSetIn(newTestTx(t).DB, []byte("z"), hashtable.Entry{}), [][]byte{{}, []byte("m3")}
	for i := range 60 {
		members = append(members, fmt.Append(nil, "m", i))
		if i%3 == 0 {
			z.put(members[len(members)-1], float64(i)/7)
		}
	}
	rest := members
	z.Scores(members, func(score float64, found bool) {
		if want, has := z.Score(rest[0]); score != want || found != has {
			t.Errorf("%q has %v, %v; want %v, %v", rest[0], score, found, want, has)
		}
		rest = rest[1:]
	})
	if len(rest) > 0 {
		t.Errorf("%q were not visited", rest)
	}
}
