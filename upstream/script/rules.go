package script

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/cache"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/command/foreign"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/policy/coverage"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/rowcache"
	"github.com/tiercel-cache/tiercel/upstream/scriptguard"
)

// scriptRules is what the guard enforces, in the form of the arguments that it takes.
type scriptRules struct {
	covered *coverage.Set // nil without followed policies
	encoded []byte
	guard   *scriptguard.Guard
	// heads is a width, and then so many bytes of each followed policy's prefix. Only an argument that begins with one is looked at.
	heads []byte
	// watched lists, between spaces, the commands that are looked at whatever their arguments.
	watched []byte
}

// GuardsCommands reports whether a command that scripts can call is disabled, for which they need a guard.
func (s *Scripts) GuardsCommands() bool { return slices.ContainsFunc(s.Disabled, isScriptable) }

// rulesInForce returns nil if scripts need no guard.
func (s *Scripts) rulesInForce() *scriptRules {
	var covered *coverage.Set
	if s.Coverage != nil {
		covered = s.Coverage()
	}
	if covered == nil && !s.GuardsCommands() {
		return nil
	}
	rules := s.rules.Load()
	if rules == nil || rules.covered != covered {
		rules = s.compileRules(covered)
		s.rules.Store(rules)
	}
	return rules
}

// isScriptable reports whether a script can make a command do more than show its help.
func isScriptable(spec *command.Spec) bool {
	if len(spec.Subcommands) > 0 {
		return slices.ContainsFunc(spec.Subcommands, func(sub *command.Spec) bool { return sub.Word() != "help" && isScriptable(sub) })
	}
	return !spec.Is(command.NoScript)
}

// A table's absent fields are nil in Lua, where null and the empty string would be true.
type luaTable map[string]any

func (s *Scripts) compileRules(covered *coverage.Set) *scriptRules {
	const longestHead = 8
	disabled, amending, renewing, policies := luaTable{}, luaTable{}, luaTable{}, []luaTable{}
	var watched, prefixes []string
	messages := [][]string{}
	for _, spec := range s.Disabled {
		name, _, _ := strings.Cut(spec.Name, "|")
		disabled[spec.Name], watched = true, append(watched, name)
	}
	for _, name := range foreign.Amending {
		amending[name] = true
	}
	for _, spec := range command.All() {
		if spec.Is(command.Amending) {
			amending[spec.Name] = true
		} else if spec.Is(command.Renewing) {
			renewing[spec.Name] = true
		}
	}
	width := longestHead
	if covered != nil {
		watched = append(watched, "select", "migrate", "sort", "sort_ro", "flushall", "flushdb", "swapdb")
		for i := range covered.Covers {
			cover := &covered.Covers[i]
			policies = append(policies, describePolicy(cover, &messages))
			if cover.Hooks != nil {
				prefix := string(cover.Policy.Pattern.Prefix())
				prefixes, width = append(prefixes, prefix), min(width, len(prefix))
			}
		}
	}
	for i := range prefixes {
		prefixes[i] = prefixes[i][:width]
	}
	slices.Sort(prefixes)
	record, lease, hidden := s.Rows.Prefixes()
	const declare = "; a script must name it among its KEYS"
	encoded, _ := json.Marshal(luaTable{ // every value in it can be encoded
		"policies": policies, "messages": messages, "disabled": disabled, "amending": amending, "renewing": renewing,
		"provisional": s.MaxLag.Milliseconds() - 1,
		"record":      record, "lease": lease, "hidden": hidden,
		"own": append(s.Rows.OwnPrefixes(), SourcePrefix), "unmovable": store.ErrUnmovable.Error(),
		"unknown":  "ERR Unknown command called from script",
		"unloaded": "TRYAGAIN the key is not cached, and cannot be loaded in the middle of a transaction or script" + declare,
		"unjudged": "TRYAGAIN the key cannot be checked against its policy in the middle of a script" + declare,
		"unsorted": "ERR SORT cannot check a policy's key through this pattern; sort first, then read the keys by name",
		"no_keys":  "ERR the script cannot be guarded, because the upstream does not let it ask COMMAND for a command's keys: ",
	})
	guard := scriptguard.Bare
	// Each guard leaves a copy of every script in the upstream, so rules that will soon change get none of their own.
	if covered == nil || !slices.ContainsFunc(covered.Covers, func(c coverage.Entry) bool { return c.NotReady != nil || c.BypassCache || c.ExceedsColumnWidth }) {
		guard = scriptguard.New(string(encoded))
	}
	return &scriptRules{
		covered: covered, encoded: encoded, guard: guard, watched: []byte(" " + strings.Join(watched, " ") + " "),
		heads: []byte(strconv.Itoa(width) + strings.Join(slices.Compact(prefixes), "\n")),
	}
}

// describePolicy adds to messages those that are new. The rules may go with every call, so policies share them, cut at the name.
func describePolicy(cover *coverage.Entry, messages *[][]string) luaTable {
	type part struct {
		policy.Outline
		After string `json:"after"`
	}
	p, parts := cover.Policy, []part{}
	for i, outline := range p.Outlines() {
		parts = append(parts, part{outline, p.Pattern.After(i)})
	}
	t := luaTable{"db": p.DB, "prefix": string(p.Pattern.Prefix()), "parts": parts}
	flags := map[string]bool{
		"wildcard": p.Pattern.Wildcard(), "loads": p.Loads(), "ignores": p.IgnoresWrites(), "grouped": cover.Grouped, "outgrown": cover.ExceedsColumnWidth && p.Loads(),
	}
	for name, set := range flags {
		if set {
			t[name] = true
		}
	}
	for name, later := range map[string][]*policy.Policy{"hidden": p.Hidden(), "narrower": p.Narrower()} {
		var numbers []int
		for _, other := range later {
			numbers = append(numbers, other.Index+1)
		}
		if numbers != nil {
			t[name] = numbers
		}
	}
	if p.IgnoresWrites() && p.Load.IsCollection() {
		t["elements"] = p.Load
	}
	if cover.Hooks == nil {
		return t
	}
	name := strconv.Quote(p.Name())
	t["name"], t["id"], t["limit"] = name, rowcache.PolicyText(cover.ID), cover.Hooks.Remote.Limit.Milliseconds()
	errs := map[string]error{
		"not_ready": cover.NotReady, "unfilled": cover.Hooks.Unfilled,
		"unwritable": cover.Unwritable, "unreachable": cover.Unreachable, "unsortable": cover.Unsortable,
	}
	for _, reason := range slices.Sorted(maps.Keys(errs)) { // so that every sidecar makes the same guard
		err := errs[reason]
		if err == nil {
			continue
		}
		pieces := strings.Split(err.Error(), name)
		i := slices.IndexFunc(*messages, func(known []string) bool { return slices.Equal(known, pieces) })
		if i < 0 {
			i, *messages = len(*messages), append(*messages, pieces)
		}
		t[reason] = i + 1
	}
	return t
}

// A scriptContext is what the guard must know of one call.
type scriptContext struct {
	scripts *Scripts
	rules   *scriptRules
	db      int
	keys    [][]byte // those that the call declares
	deps    []cache.KeyDependency
}

// guard returns nil if scripts need none.
func (c *scriptContext) guard() *scriptguard.Guard {
	if c.rules == nil {
		return nil
	}
	return c.rules.guard
}

// appendArgs appends a guard's arguments for the server that a connection has reached.
func (c *scriptContext) appendArgs(args [][]byte, cn *client.Conn, guardHasRules bool) [][]byte {
	var covers []coverage.Entry
	var shardOf map[*cache.PolicyHooks]int
	if c.rules.covered != nil {
		covers, shardOf = c.rules.covered.Covers, c.rules.covered.Shards
	}
	text := strconv.AppendInt(append(make([]byte, 0, 128), `{"db":`...), int64(c.db), 10)

	// Each declared key's policy counts from 1. The dependencies come in the order of the keys.
	text = append(text, `,"declared":[`...)
	var shards []byte // the IDs of those that are under one, by position
	for i, deps := 0, c.deps; i < len(c.keys) && len(deps) > 0; i++ {
		n := 0
		if string(c.keys[i]) == string(deps[0].Key) {
			if at, isShard := shardOf[deps[0].Hooks]; isShard && !deps[0].ExceedsColumnWidth {
				n, shards = 1+at, fmt.Appendf(shards, `,"%d":"%s"`, i+1, rowcache.PolicyText(deps[0].Policy))
			} else if !deps[0].ExceedsColumnWidth {
				n = 1 + slices.IndexFunc(covers, func(cover coverage.Entry) bool { return cover.Hooks == deps[0].Hooks })
			}
			deps = deps[1:]
		}
		text = append(strconv.AppendInt(text, int64(n), 10), ',')
	}

	text = append(append(text, `0],"shards":{"":""`...), shards...)
	text = append(text, `},"tags":{"":""`...)
	for i := range covers {
		if cover := &covers[i]; cover.Hooks != nil && cover.Hooks.Written != nil && !cover.BypassCache {
			if tag := c.scripts.Rows.TagOn(cn, cover.ID); tag != "" {
				text = append(text, `,"`+rowcache.PolicyText(cover.ID)+`":"`+tag+`"`...)
			}
		}
	}
	rules := c.rules.encoded
	if guardHasRules {
		rules = nil
	}
	return append(args, rules, append(text, "}}"...), c.rules.heads, c.rules.watched)
}
