package cache

import "testing"

func TestVersionEndsWithItsKeysOrItsTime(t *testing.T) {
	const key, group, other = 5, 6, 7
	for name, c := range map[string]struct {
		change  func(*VersionTable)
		current bool
	}{
		"another key": {func(table *VersionTable) { table.Bump(other) }, true},
		"its key":     {func(table *VersionTable) { table.Bump(key) }, false},
		"its group":   {func(table *VersionTable) { table.Bump(group) }, false},
		"all keys":    {(*VersionTable).BumpAll, false},
	} {
		table := NewVersionTable(16)
		table.Bump(group)
		v := table.Of(key).And(table.Of(group)).Until(100).Until(200)
		if !table.Current(v, 99) || table.Current(v, 100) {
			t.Fatal("the version does not end at the earlier time")
		}
		c.change(table)
		if table.Current(v, 0) != c.current {
			t.Errorf("after a change of %s: want current to be %t", name, c.current)
		}
	}
}

func TestZeroVersionStandsForNoKey(t *testing.T) {
	table := NewVersionTable(16)
	v := table.Of(5).And(Version{})
	table.Bump(0)
	if !table.Current(v, 0) || table.Current(Version{}, 0) {
		t.Error("the zero Version is current, or ends another")
	}
}

func TestAVersionEndsWithAnyOfItsGroups(t *testing.T) {
	for changed := uint64(1); changed <= MaxGroups+2; changed++ {
		table := NewVersionTable(64)
		var groups Version
		for group := range uint64(MaxGroups) {
			groups = groups.And(table.Of(2 + group))
		}
		v := table.Of(1).And(groups)
		table.Bump(changed)
		if want := changed > 1+MaxGroups; table.Current(v, 0) != want {
			t.Errorf("after a change of key %d, Current is not %v", changed, want)
		}
	}
}
