package soak

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/command/syntax"
)

// leftOut has the commands that are not generated, and why.
var leftOut = map[string]string{
	"shutdown": "it ends the process, as the restarts do", "quit": "it closes its client", "sync": "it ends the conversation",
	"client|kill": "it closes others", "client|pause": "it stops others", "config|set": "it would change the limits under test",
	"acl|setuser": "it could lock others out", "acl|deluser": "it closes others", "migrate": "it connects to another server",
	"debug": "it has no syntax", "replconf": "it has no syntax",
}

// generated returns every other command that can be sent, and so none that only holds subcommands.
var generated = sync.OnceValue(func() []*command.Spec {
	return slices.DeleteFunc(slices.Clone(command.All()), func(s *command.Spec) bool {
		return leftOut[s.Name] != "" || s.Subcommands != nil && !s.Accepts(1)
	})
})

var arguments = sync.OnceValue(func() (byID [][]syntax.Argument) {
	for _, s := range command.All() {
		byID = append(byID, syntax.Of(s))
	}
	return byID
})

func commandsWhere(holds func(*command.Spec) bool) []*command.Spec {
	return slices.DeleteFunc(slices.Clone(generated()), func(s *command.Spec) bool { return !holds(s) })
}

// changesConnection reports whether a command may leave its connection in another state than it found it in.
func changesConnection(s *command.Spec) bool {
	return s.Is(command.Barrier) && !s.Is(command.Blocking) || s.Group == command.GroupTransactions
}

// dataCommands are those on keys, but for scripts.
var dataCommands = sync.OnceValue(func() []*command.Spec {
	return commandsWhere(func(s *command.Spec) bool {
		return len(s.Keys) > 0 && !changesConnection(s) && s.Group != command.GroupScripting
	})
})

type request []string

// requestOverhead and argumentOverhead are no less than what the limit on input counts beside the arguments' bytes.
const requestOverhead, argumentOverhead = 300, 16

func (r request) size() int {
	size := requestOverhead
	for _, arg := range r {
		size += len(arg) + argumentOverhead
	}
	return size
}

// name is the command's, as in the table.
func (r request) name() string {
	s := command.Named(r[0])
	if s != nil && len(r) > 1 && s.Subcommand([]byte(r[1])) != nil {
		s = s.Subcommand([]byte(r[1]))
	}
	if s == nil {
		return "unknown"
	}
	return s.Name
}

// A shape is how large a request is: how often it repeats what may be repeated, and the bytes of each payload.
// The zero shape has a few repeats and short numbers for payloads.
type shape struct{ repeats, bytes int }

// A generator makes requests that stay within the limits on a client's input.
type generator struct {
	*rand.Rand
	maxBytes int
	prefix   string // of the keys

	// Of the request under way:
	spec    *command.Spec
	shape   shape
	request request
	left    int // bytes
	index   int // in a run of many repeats, or -1
	repeats int // of the latest run
	countAt int // the place of a number of keys or fields that is still to be counted, or 0
}

func pick[T any](g *generator, items ...T) T { return items[g.IntN(len(items))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// between makes each order of magnitude equally likely.
func (g *generator) between(least, most int) int {
	return int(float64(least) * math.Pow(float64(max(least, most))/float64(least), g.Float64()))
}

func (g *generator) maxArguments() int { return min(g.maxBytes/64, 500_000) }

// largeShape has a long payload, very many short ones, or something between.
func (g *generator) largeShape() shape {
	total := g.between(g.maxBytes/256, g.maxBytes)
	switch g.IntN(3) {
	case 0:
		return shape{1, total}
	case 1:
		return shape{g.between(1000, g.maxArguments()), 0}
	}
	repeats := g.between(2, 2000)
	return shape{repeats, total / repeats}
}

func (g *generator) anyShape() shape {
	if g.oneIn(4) {
		return g.largeShape()
	}
	return shape{}
}

func (g *generator) generate(spec *command.Spec, s shape) request {
	g.spec, g.shape, g.left, g.index, g.countAt = spec, s, g.maxBytes-4<<10, -1, 0
	g.request = strings.Fields(spec.String())
	g.sequence(arguments()[spec.ID])
	if s.repeats == 1 && g.oneIn(4) && len(g.request) > 1 { // a long argument where none is expected
		g.request[1+g.IntN(len(g.request)-1)] = g.text(min(s.bytes, g.left))
	}
	return g.request
}

func (g *generator) add(arg string) {
	g.request, g.left = append(g.request, arg), g.left-len(arg)-argumentOverhead
}

func (g *generator) sequence(parts []syntax.Argument) {
	for _, a := range parts {
		switch {
		case a.Flags&syntax.Multiple != 0:
			g.run(a)
		case a.Flags&syntax.Optional == 0 || g.oneIn(3) || a.Name == "count" && g.oneIn(2):
			g.argument(a, true)
		}
	}
}

// run repeats an argument. Very many repeats differ from each other, or the cost would be their number times a key's size.
func (g *generator) run(a syntax.Argument) {
	const mostOptions = 20
	want, follows := g.shape.repeats, a.Name == "weight" || a.Name == "id" && slices.Contains(g.request, "STREAMS")
	switch {
	case a.Flags&syntax.Optional != 0 && g.oneIn(4):
		g.repeats = 0
	case follows:
		for i := range g.repeats {
			g.argument(a, i == 0)
		}
	default:
		if want == 0 {
			want = 1 + g.IntN(3)
		} else if a.Flags&syntax.MultipleToken != 0 {
			want = min(want, mostOptions)
		}
		for g.repeats = 0; g.repeats == 0 || g.repeats < want && g.left > g.maxBytes/3 && len(g.request) < g.maxArguments()/2-16; g.repeats++ {
			if want > 3 {
				g.index = g.repeats
			}
			g.argument(a, g.repeats == 0 || a.Flags&syntax.MultipleToken != 0)
		}
		g.index = -1
	}
	if g.countAt > 0 {
		g.request[g.countAt], g.countAt = strconv.Itoa(g.repeats), 0
	}
}

func (g *generator) argument(a syntax.Argument, withToken bool) {
	if a.Token != "" && withToken {
		g.add(a.Token)
	}
	switch a.Kind {
	case syntax.Token:
	case syntax.Block:
		g.sequence(a.Parts)
	case syntax.OneOf:
		g.sequence([]syntax.Argument{pick(g, a.Parts...)})
	case syntax.Key:
		g.add(g.key())
	case syntax.Value:
		g.add(valuesOf(g.spec, a.Name)(g))
	}
}

const keysPerGroup = 3

var dataGroups = []command.Group{
	command.GroupString, command.GroupBitmap, command.GroupHyperLogLog, command.GroupBloom,
	command.GroupHash, command.GroupList, command.GroupSet, command.GroupSortedSet, command.GroupGeo, command.GroupStream,
}

func (g *generator) keyOf(group command.Group, n int) string {
	return g.prefix + string(group) + ":" + strconv.Itoa(n)
}

// key is mostly one of the command's own type.
func (g *generator) key() string {
	group := g.spec.Group
	if !slices.Contains(dataGroups, group) || g.oneIn(50) {
		group = pick(g, dataGroups...)
	}
	if g.index >= 0 {
		return g.keyOf(group, g.index)
	}
	return g.keyOf(group, g.IntN(keysPerGroup))
}
