package command

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func words(request string) [][]byte { return bytes.Fields([]byte(request)) }

func TestEveryNameIsFoundInAnyCase(t *testing.T) {
	for id, s := range All() {
		if s.ID != ID(id) {
			t.Errorf("%s has id %d at index %d", s, s.ID, id)
		}
		for _, name := range []string{s.Name, strings.ToUpper(s.Name), strings.ToUpper(s.Name[:2]) + s.Name[2:]} {
			if got := Named(name); got != s {
				t.Errorf("%q finds %v", name, got)
			}
		}
	}
}

func TestNearNamesAreNotFound(t *testing.T) {
	known := map[string]*Spec{}
	for _, s := range All() {
		if s.Parent == nil {
			known[s.Name] = s
		}
	}
	check := func(name []byte) {
		lower := slices.Clone(name)
		for i, c := range lower {
			if 'A' <= c && c <= 'Z' {
				lower[i] += 'a' - 'A'
			}
		}
		if got, want := Lookup(name), known[string(lower)]; got != want {
			t.Fatalf("%q finds %v, want %v", name, got, want)
		}
	}
	for name := range known {
		for i := range len(name) {
			check([]byte(name[:i]))
			check([]byte(name + name[i:]))
			changed := []byte(name)
			for c := range 256 {
				changed[i] = byte(c)
				check(changed)
			}
		}
	}
}

func TestOurFlagsAreConsistent(t *testing.T) {
	for _, s := range All() {
		oneKey := len(s.Keys) == 1 && s.FirstKey == 1 && s.Keys[0].Last == 0
		if s.Is(Cacheable) && (!oneKey || !s.Is(ReadOnly) || s.Is(Barrier) || s.Tips&RandomOutput != 0) {
			t.Errorf("%s must not be Cacheable", s)
		}
		if s.Is(Quick) && s.Is(Barrier) {
			t.Errorf("%s is both Quick and a Barrier", s)
		}
		if s.finder == findBySpecs && slices.ContainsFunc(s.Keys, func(k KeySpec) bool {
			return k.Access&variable != 0 || (!k.Fixed() && !k.Counted)
		}) {
			t.Errorf("%s needs a finder", s)
		}
	}
	for _, s := range []*Spec{BLPop, XRead, ClientList, ConfigSet, ACLWhoAmI, Select, CacheSync} {
		if !s.Is(Barrier) {
			t.Errorf("%s is no Barrier", s)
		}
	}
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	requests := [][][]byte{words("GET k"), words("set k v get"), words("GEORADIUSBYMEMBER k m 1 km STORE d"), words("EVAL s 2 a b")}
	if n := testing.AllocsPerRun(10, func() {
		for _, args := range requests {
			var buffer [4]Key
			if len(Lookup(args[0]).AppendKeys(buffer[:0], args)) == 0 || Client.Subcommand(args[0]) != nil {
				t.Fatal("wrong answer")
			}
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkLookup(b *testing.B) {
	names := words("GET set HGETALL zadd INCR LRANGE evalsha ZRANGEBYSCORE")
	for i := 0; b.Loop(); i++ {
		Lookup(names[i%8])
	}
}
