package policy

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/policy/shard"
)

func shardedSet(t *testing.T, configs ...Config) *Set {
	t.Helper()
	set, err := Compile(configs)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// useTables returns the shards of all the set's policies.
func useTables(t *testing.T, set *Set, tables ...string) (shards []*Policy) {
	t.Helper()
	all, err := set.FindShards(func(string, string) (names []sqltext.Name, _ bool, _ error) {
		for _, table := range tables {
			database, name, _ := strings.Cut(table, ".")
			names = append(names, sqltext.Name{Database: database, Name: name})
		}
		return names, false, nil
	}, 20*shardBytes)
	if err != nil {
		t.Fatal(err)
	}
	for _, found := range all {
		found.Use()
		shards = append(shards, found.Policies()...)
	}
	return shards
}

func TestMatchLeadsToShards(t *testing.T) {
	set := shardedSet(t,
		Config{Key: "s:9", Table: "special"},
		Config{Key: "s:<id>", Table: "s<id % 4>"},
		Config{Key: "<tenant>:a:<id>", Table: "t_<tenant>.a"},
		Config{Key: "s:<name>:*", Table: "named"},
		Config{Key: "p:<role>:<id>", Table: "s<id % 4>"},
	)
	useTables(t, set, "d.s1", "d.s2", "t_x.a", "t_y:a:z.a", "t_<id>.a")
	for key, want := range map[string]string{
		"s:5": "s:<id> s1", "s:2": "s:<id> s2", "s:3": "s:<id> ", "s:9": "s:9 ", "s:x": "", "s:5:x": "s:<name>:* ",
		"p:org:admin:5": "p:<role>:<id> s1", "x:a:1": "<tenant>:a:<id> t_x.a", "y:a:z:a:1": "<tenant>:a:<id> ", "<id>:a:1": "<tenant>:a:<id> ",
	} {
		got := ""
		if p := set.Match(0, []byte(key)); p != nil {
			got = p.Name() + " " + p.ShardName()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", key, got, want)
		}
	}
	key := []byte("x:a:1")
	if n := testing.AllocsPerRun(100, func() { set.Match(0, key) }); n != 0 {
		t.Errorf("a match made %v allocations", n)
	}
}

func TestTenantIsTextUnlessBound(t *testing.T) {
	on := []SourceConfig{{Table: "t_<tenant>.a", All: true}}
	shards := useTables(t, shardedSet(t,
		Config{Key: "a:<tenant>:<id>", Load: "json", Query: "SELECT * FROM t_<tenant>.a WHERE id = <id>", InvalidateOn: on},
		Config{Key: "b:<tenant>", Load: "json", Query: "SELECT * FROM t_<tenant>.a WHERE owner = <tenant>", InvalidateOn: on},
	), "t_x.a")
	for i, want := range []string{"a:x:* SELECT * FROM `t_x`.`a` WHERE id = <id>", "b:* SELECT * FROM `t_x`.`a` WHERE owner = <tenant>"} {
		if got := shards[i].Pattern.Glob() + " " + shards[i].Config.Query; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	if on[0].Table != "t_<tenant>.a" {
		t.Errorf("the config was changed to %q", on[0].Table)
	}
}

func TestShardsLast(t *testing.T) {
	config := Config{Key: "<tenant>:<id>", Table: "t_<tenant>.a"}
	old, reloaded := shardedSet(t, config), shardedSet(t, Config{Key: "other"}, config)
	first := useTables(t, old, "t_x.a")
	reloaded.InheritShards(old)
	next := useTables(t, reloaded, "t_w.a", "t_x.a")
	if next[1] != first[0] {
		t.Error("a reload and a new tenant replaced a shard")
	}

	var many []string
	for i := range 20 {
		many = append(many, fmt.Sprintf("t_%d.a", i))
	}
	if kept := useTables(t, reloaded, append(many, "t_w.a", "t_x.a")...); len(kept) != 10 || !slices.Equal(kept[8:], next) {
		t.Errorf("too many tables left %d shards", len(kept))
	}
	if why := reloaded.Policies()[1].Sharding.Missing([]byte("7:1")); !strings.Contains(why, "max_memory") {
		t.Errorf("got %q", why)
	}
}

func TestShardsThatHashAlike(t *testing.T) {
	set := shardedSet(t, Config{Key: "<tenant>:<id>", Table: "t_<tenant>.a"})
	seen := map[uint32]string{}
	for i := 0; ; i++ {
		tenant := fmt.Sprint(i)
		alone := Shard{Of: set.Policies()[0].Sharding, Place: shard.Place{Values: []string{tenant}, Tables: []sqltext.Name{{Database: "t_" + tenant, Name: "a"}}}}
		id := alone.hash(0)
		if seen[id] == "" {
			seen[id] = tenant
			continue
		}
		both := useTables(t, set, "t_"+seen[id]+".a", "t_"+tenant+".a")
		if a, b := both[0].Fingerprint(), both[1].Fingerprint(); a == b || a == id || b == id {
			t.Errorf("two shards that hash to %d got %d and %d", id, a, b)
		}
		return
	}
}

func TestShardsCompileElsewhere(t *testing.T) {
	shards := useTables(t, shardedSet(t, Config{Key: "<tenant>:<id>", Table: "t_<tenant>.s<id % 2>", Load: "JSON"}), "t_x.s0", "t_x.s01")
	_, sharded := Describe(shards)
	text, _ := json.Marshal(sharded)
	sharded = nil
	if err := json.Unmarshal(text, &sharded); err != nil {
		t.Fatal(err)
	}
	again, err := CompileShards(sharded)
	same := slices.EqualFunc(shards, again, func(a, b *Policy) bool {
		return a.Fingerprint() == b.Fingerprint() && a.Config.Table == b.Config.Table && a.Pattern.Glob() == b.Pattern.Glob()
	})
	if err != nil || !same {
		t.Errorf("%s gave %v, %v", text, again, err)
	}
	sharded[0].Shards[0].Tables = nil
	if _, err := CompileShards(sharded); err == nil {
		t.Error("a shard without tables was compiled")
	}
}
