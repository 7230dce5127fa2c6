package script

import (
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/policy/coverage"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/rowcache"
	"github.com/tiercel-cache/tiercel/upstream/scriptguard"
	"github.com/tiercel-cache/tiercel/upstream/topology"
)

// mapInLua evaluates an expression for each key, with the guard's keys.lua in scope and the first argument decoded.
func mapInLua(t *testing.T, c *resptest.Client, expression, first string, keys []string) []client.Reply {
	t.Helper()
	var w resp.Writer
	source := scriptguard.KeysLua + "local first, results = cjson.decode(ARGV[1]), {} for i = 2, #ARGV do local key = ARGV[i] results[i - 1] = " + expression + " end return results"
	client.Append(&w, append(client.Words{"EVAL", source, "0", first}, keys...))
	c.SendRaw(string(w.Buf))
	reply := client.Reply(c.ReadRaw())
	if len(reply.Items()) != len(keys) {
		t.Fatalf("got %.200q", reply)
	}
	return reply.Items()
}

func TestGuardFindsWhatTheSidecarFinds(t *testing.T) {
	c := resptest.Dial(t, testenv.StartRedis(t, testenv.Redis).Addr)
	random := rand.New(rand.NewPCG(1, 2))
	var keys []string
	for range 3000 {
		var key strings.Builder
		for range random.IntN(7) {
			pieces := []string{"a", "b", ":", "::", "1", "{", "}", "%", ".", "\x00", "\xff"}
			key.WriteString(pieces[random.IntN(len(pieces))])
		}
		keys = append(keys, key.String())
	}

	t.Run("slot tags", func(t *testing.T) {
		names := keys
		for slot := range topology.SlotCount {
			names = append(names, string(topology.AppendSlotTag(nil, slot)))
		}
		for i, got := range mapInLua(t, c, "slot_tag(key)", "0", names) {
			if want := string(topology.AppendSlotTag(nil, topology.Slot([]byte(names[i])))); got.Text() != want {
				t.Fatalf("%q: got %s, want %s", names[i], got.Text(), want)
			}
		}
	})

	t.Run("policies", func(t *testing.T) {
		var configs []policy.Config
		for _, pattern := range []string{"a", "a:<x>", "a<x>:<y>", "b<x>::*", "%.*", "{<x>}<y>", "<x>:b", "1<x>1"} {
			configs = append(configs, policy.Config{Key: pattern})
		}
		set, err := policy.Compile(append(configs, policy.Config{Key: "*", DB: 1}))
		if err != nil {
			t.Fatal(err)
		}
		covered := new(coverage.Set)
		for _, p := range set.Policies() {
			covered.Covers = append(covered.Covers, coverage.Entry{Policy: p, Hooks: new(cache.PolicyHooks)})
		}
		rules := (&Scripts{Rows: new(rowcache.Cache)}).compileRules(covered)
		for i, got := range mapInLua(t, c, "(search(first.policies, 0, key) or {name = ''}).name", string(rules.encoded), keys) {
			want := ""
			if p := set.Match(0, []byte(keys[i])); p != nil {
				want = strconv.Quote(p.Name())
			}
			if got.Text() != want {
				t.Fatalf("%q: got %s, want %s", keys[i], got.Text(), want)
			}
		}
	})
}

func TestGuardFollowsOutlines(t *testing.T) {
	c := resptest.Dial(t, testenv.StartRedis(t, testenv.Redis).Addr)
	for _, test := range []struct {
		outline policy.Outline
		texts   []string
		want    string // from 0 for uncovered to 3 for covered
	}{
		{
			policy.Outline{Min: "-9223372036854775808", Max: "9223372036854775807", Certain: policy.AnyText},
			[]string{"0", "-0", "01", "", "1e3", "9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809"}, "300003131",
		},
		{policy.Outline{Min: "0", Max: "255", Certain: policy.AnyText}, []string{"-1", "99", "256"}, "131"},
		{policy.Outline{MaxChars: 2, Certain: "^%a*$"}, []string{"ab", "abc", "éé", "ééé"}, "3121"},
		{policy.Outline{MinBytes: 2, MaxChars: 2}, []string{"a", "ab"}, "12"},
		{policy.Outline{Labels: []string{"a", "b"}, Certain: policy.AnyText}, []string{"a", "b", "c"}, "331"},
		{policy.Outline{Shape: "^%d+$"}, []string{"1", "a"}, "20"},
	} {
		outline, _ := json.Marshal(test.outline)
		got := ""
		for _, fit := range mapInLua(t, c, "spelled(key, first)", string(outline), test.texts) {
			got += fit.Text()
		}
		if got != test.want {
			t.Errorf("%s of %q: got %s, want %s", outline, test.texts, got, test.want)
		}
	}
}

func TestGuardTakesNoLine(t *testing.T) {
	if guard := scriptguard.Bare.Lua + libraryGuard; strings.Contains(guard, "\n") || strings.Contains(guard, "--") {
		t.Error("the guard would shift a script's line numbers, or comment out its first line")
	}
}

func TestOnlyScriptableCommandsCallForAGuard(t *testing.T) {
	for spec, want := range map[*command.Spec]bool{command.Keys: true, command.Object: true, command.Config: false, command.ConfigSet: false, command.Monitor: false} {
		if s := (&Scripts{Rows: new(rowcache.Cache), Disabled: []*command.Spec{spec}}); (s.rulesInForce() != nil) != want {
			t.Errorf("with %s disabled: want a guard to be %t", spec, want)
		}
	}
}

func TestLateNoScriptKeepsWhatWasLoadedSince(t *testing.T) {
	s, cn := new(Scripts), &client.Conn{Node: new(client.Node)}
	cache, source, noScript := &s.cache, []byte("return 1"), client.Reply("-NOSCRIPT No matching script.\r\n")
	sc := cache.Add(source, true)
	begin := func() Rewrite {
		return newScriptCall(&store.Call{Request: store.Request{Spec: command.EvalSha, Args: [][]byte{nil, nil, []byte("0")}}}, sc, scriptContext{scripts: s}, true)
	}
	early, late, load := begin(), begin(), &scriptLoad{scripts: s, args: [][]byte{nil, nil, source}, script: sc}
	load.Review(cn, client.Reply("+digest\r\n"))
	if late.Review(cn, noScript); cache.Find([]byte(sc.Digest)) == nil {
		t.Fatal("a reply from before the load removed the script")
	}
	if begin().Review(cn, noScript); cache.Find([]byte(sc.Digest)) != nil {
		t.Fatal("a script that the server has lost since is kept")
	}
	load.Review(cn, client.Reply("+digest\r\n"))
	if early.Review(cn, noScript); cache.Find([]byte(sc.Digest)) == nil {
		t.Fatal("a load that was under way did not bring the script back")
	}
}
