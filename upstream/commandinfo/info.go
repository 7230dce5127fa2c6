// Package commandinfo says which commands may be relayed, and describes those that the command table lacks,
// such as those of modules. It asks COMMAND INFO, and finds a request's keys by their key specifications.
package commandinfo

import (
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/command/foreign"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

// Info is the upstream's description of a command.
type Info struct {
	Spec  *command.Spec // without keys
	flags []string
	keys  []keySpec
	// Incomplete says that only COMMAND GETKEYS finds all the keys.
	Incomplete  bool
	Subcommands map[string]*Info
	// Refusal is set if the upstream would not describe it.
	Refusal error
}

// Parse takes one element of a reply to COMMAND INFO, and returns nil for a null.
func Parse(reply client.Reply) *Info {
	const name, arity, flags, firstKey, lastKey, step, tips, keySpecs, subcommands = 0, 1, 2, 3, 4, 5, 7, 8, 9
	fields := reply.Items()
	if len(fields) <= step {
		return nil
	}
	fields = append(fields, make([]client.Reply, subcommands)...) // the last ones came with version 7
	info := &Info{flags: textsOf(fields[flags])}
	info.Spec = foreign.New(strings.ToLower(fields[name].Text()), smallInt(fields[arity]), info.flags, textsOf(fields[tips]))
	for _, item := range fields[keySpecs].Items() {
		if k, complete := parseKeySpec(item); complete {
			info.keys = append(info.keys, k)
		} else {
			info.Incomplete = true
		}
	}
	if k := (keySpec{start: smallInt(fields[firstKey]), last: smallInt(fields[lastKey]), step: smallInt(fields[step])}); info.keys == nil && k.start > 0 && k.step > 0 {
		k.access = command.RW
		if k.last >= 0 {
			k.last = max(k.last-k.start, 0)
		}
		info.keys = []keySpec{k}
	}
	// A module that finds its keys in code declares at most some of them.
	if slices.Contains(info.flags, "movablekeys") && !slices.ContainsFunc(info.keys, func(k keySpec) bool { return !k.isFixed() }) {
		info.Incomplete = true
	}
	for _, item := range fields[subcommands].Items() {
		if sub := Parse(item); sub != nil {
			if info.Subcommands == nil {
				info.Subcommands = map[string]*Info{}
			}
			_, word, _ := strings.Cut(sub.Spec.Name, "|")
			info.Subcommands[word] = sub
		}
	}
	return info
}

// KeysIn returns a request's keys in the order of its arguments. The description must be complete.
func (info *Info) KeysIn(args [][]byte) (keys []command.Key) {
	for i := range info.keys {
		keys = info.keys[i].appendKeys(keys, args)
	}
	slices.SortFunc(keys, func(a, b command.Key) int { return a.Index - b.Index })
	return keys
}

// observingCommands are for administrators, but only report on the server.
var observingCommands = []string{"commandlog", "hotkeys"}

// MayBeRelayed is false for any other administrative command, since nothing says what it changes,
// and for a kind of subscription, which would not be answered in turn.
func (info *Info) MayBeRelayed() bool {
	name, _, _ := strings.Cut(info.Spec.Name, "|")
	return slices.Contains(observingCommands, name) || !slices.Contains(info.flags, "admin") && !slices.Contains(info.flags, "pubsub")
}
