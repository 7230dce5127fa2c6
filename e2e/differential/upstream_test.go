package differential

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// Every key is under a policy, so L1 may answer for it.
const everythingInL1 = `policies: [{key: "*"}, {key: "*", db: 1}]` + "\nupstream: {timeout: 20s}"

func TestThroughUpstream(t *testing.T) {
	t.Parallel()
	topologies := map[string]func(*testing.T) string{
		"standalone": func(t *testing.T) string { return "redis://" + startRedis(t) },
		"sentinel":   func(t *testing.T) string { return testenv.StartSentinels(t, testenv.Redis, packing...).URL() },
		"cluster":    func(t *testing.T) string { return testenv.StartCluster(t, testenv.Redis, packing...).URL() },
	}
	for name, start := range topologies {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := startReference(t)
			tr.subject, tr.cluster = apptest.Start(t, everythingInL1, "--upstream", start(t)).Addr, name == "cluster"
			for _, f := range families {
				t.Run(f.name, func(t *testing.T) { search(t, tr, f, 1) })
			}
			c := dial(tr.subject)
			defer c.close()
			if *replaySeed == 0 && !regexp.MustCompile(`l1_hits:[1-9]\d`).MatchString(c.do("INFO").text) {
				t.Error("L1 answered fewer than 10 requests")
			}
		})
	}
}

// forCluster leaves out the steps that use another database, or need to be atomic across slots.
func forCluster(steps []step) []step {
	watched, inTransaction := -1, false
	return slices.DeleteFunc(slices.Clone(steps), func(s step) bool {
		slot, open := watched, inTransaction
		for _, r := range s.requests {
			spec := r.spec()
			if spec == nil {
				continue
			}
			slots, splits := slotsOf(r), spec.Tips&command.MultiShard != 0
			if leavesDatabase(r) || open && goesEverywhere(spec) || len(slots) > 1 && (open || !splits) {
				return true
			}
			if len(slots) > 0 && (open || spec == command.Watch) {
				if slot >= 0 && slot != slots[0] {
					return true
				}
				slot = slots[0]
			}
			switch {
			case !spec.Accepts(len(r.args)) && spec != command.Exec:
			case spec == command.Multi:
				open = true
			case (spec == command.Exec || spec == command.Discard) && open, spec == command.Unwatch && !open:
				slot, open = -1, false
			}
		}
		watched, inTransaction = slot, open
		return false
	})
}

func goesEverywhere(spec *command.Spec) bool {
	return spec.Tips&(command.AllShards|command.AllNodes) != 0 && spec != command.Ping || spec == command.Scan
}

func slotsOf(r request) (slots []int) {
	args := make([][]byte, len(r.args))
	for i, arg := range r.args {
		args[i] = []byte(arg)
	}
	for _, key := range r.spec().AppendKeys(nil, args) {
		slots = append(slots, topology.Slot(args[key.Index]))
	}
	slices.Sort(slots)
	return slices.Compact(slots)
}

// leavesDatabase also covers SORT's patterns, which name keys in any slot.
func leavesDatabase(r request) bool {
	has := func(words ...string) bool {
		return slices.ContainsFunc(r.args[1:], func(arg string) bool { return slices.Contains(words, strings.ToUpper(arg)) })
	}
	switch r.spec() {
	case command.Select, command.Move, command.SwapDB:
		return true
	case command.Copy:
		return has("DB")
	case command.Sort, command.SortRO:
		return has("BY", "GET")
	}
	return false
}
