package differential

import (
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tiercel-cache/tiercel/internal/command"
)

// family is a set of templates that exercise related commands.
type family struct {
	name string
	// keys gives the names of the family's keys.
	keys string
	// create gives requests that store a value of the family's type in $own, which
	// is one of its keys. Other families run it to meet that type.
	create    string
	variables map[string]string
	templates string
}

var families []family

func register(f family) bool {
	families = append(families, f)
	return true
}

// sharedVariables are known to every family, as are $own, $other and $key.
var sharedVariables = map[string]string{
	"value": `6:v<0..9>|3:<-20..20>|2:x^{62,67}|y^{200,300}|""|"a\x00\r\n\xff"|$int|$float`,
	"int":   `12:<-10..10>|<-100000..100000>|9223372036854775807|-9223372036854775808|9223372036854775800|4294967296`,
	"float": `4:<-9..9>.(5|25|125)|2:<-9..9>.<0..999>|2:<-20..20>|<1..9>e<-5..18>|0.1|-0|.5|3.|inf|-inf`,
	// Lifetimes are long and all but unique, so that no outcome depends on the clock.
	"seconds": `<100000..9000000>`,
	"millis":  `<100000000..9000000000>`,
	// Deadlines are past farFuture, and few, so that equal ones meet.
	"atSeconds": `410244480<0..3>`,
	"atMillis":  `410244480<0..3>(000|499|500|999)`,
	"expiry":    `EX $seconds|PX $millis|EXAT $atSeconds|PXAT $atMillis`,
	"badTime":   `0|-1|x|1.5|9223372036854775807|-9223372036854775808`,
}

// damage holds what replaces an argument. It has no number that would make a
// server allocate much, as 2^31 would in SETBIT.
var damage = []string{
	"", "x", "0", "1", "-1", "2", "1.5", "+1", "01", "-0", " 1", "1 ", "1e3", "nan", "inf", "\x00", "(", "*",
	"9223372036854775807", "-9223372036854775808", "9223372036854775808", "NX", "COUNT",
}

// request is one command, or a pause.
type request struct {
	args    []string
	compare comparison // nil for the command's own rule
}

func (r request) isPause() bool { return r.args[0] == "PAUSE" }

// spec returns the request's command or subcommand, or nil.
func (r request) spec() *command.Spec {
	s := command.Lookup([]byte(r.args[0]))
	if s != nil && s.Subcommands != nil && len(r.args) > 1 {
		return s.Subcommand([]byte(r.args[1]))
	}
	return s
}

// step is what one template gave. Shrinking keeps or drops it whole.
type step struct {
	requests []request
	// pipelined sends the next step without waiting for this one's replies.
	pipelined bool
}

type template struct {
	node
	fragile bool // must not be damaged
}

// generator makes a family's rounds for a reference server of some version.
type generator struct {
	reference version
	creators  []node
	templates weighted[template]
}

var versionPattern = regexp.MustCompile(`^ *@([\d.]+)`)

var creators = sync.OnceValue(func() (all []node) {
	for _, f := range families {
		all = append(all, compile(f.create, f.scope()))
	}
	return all
})

func newGenerator(f family, reference version) *generator {
	g, scope := &generator{reference: reference, creators: creators()}, f.scope()
	for line := range strings.Lines(f.templates) {
		p := parser{rest: strings.TrimSpace(line)}
		if p.rest == "" || p.take("//") {
			continue
		}
		weight := p.weight()
		if groups := p.match(versionPattern); groups != nil && reference.before(groups[1]) {
			continue
		}
		p.match(spacePattern)
		fragile := p.take("!")
		g.templates.add(template{compile(p.rest, scope), fragile}, weight)
	}
	return g
}

func (f family) scope() *scope {
	var others []string
	for _, other := range families {
		others = append(others, "("+other.keys+")")
	}
	definitions := map[string]string{"own": f.keys, "other": strings.Join(others, "|"), "key": "9:$own|$other"}
	maps.Copy(definitions, sharedVariables)
	maps.Copy(definitions, f.variables)
	return &scope{definitions, map[string]node{}}
}

const (
	stepsPerRound = 400
	// favourites is how many cacheable reads a round keeps repeating, so that they
	// enter L1 and must then leave it as their keys change.
	favourites = 6
	// burst is enough repeats for L1 to find a request hot. It ends its pipeline, so that the next repeat can hit.
	burst = 18
)

// round makes the steps that a seed stands for.
func (g *generator) round(seed uint64) []step {
	random := rand.New(rand.NewPCG(seed, 0))
	depth := pick(random, []int{1, 4, 16, 16, 64, 64, stepsPerRound})
	var steps []step
	var repeated [][]request
	for len(steps) < stepsPerRound {
		var requests []request
		switch n := random.IntN(100); {
		case n < 3 || len(steps) < len(g.creators):
			requests = pick(random, g.creators).requests(random)
		case n < 25 && len(repeated) > 0:
			requests = pick(random, repeated)
			if n < 8 && !g.tooNew(requests[0]) {
				steps = append(steps, step{requests: slices.Repeat(requests, burst)})
			}
		default:
			requests = g.fresh(random)
			if len(requests) == 1 && len(repeated) < favourites && requests[0].is(command.Cacheable) {
				repeated = append(repeated, requests)
			}
		}
		if !slices.ContainsFunc(requests, g.tooNew) {
			steps = append(steps, step{requests, random.IntN(depth) > 0})
		}
	}
	return steps
}

func (r request) is(flags command.Flags) bool {
	s := r.spec()
	return s != nil && s.Is(flags)
}

func (g *generator) tooNew(r request) bool {
	s := r.spec()
	return s != nil && g.reference.before(s.Since)
}

func (g *generator) fresh(random *rand.Rand) []request {
	t := pick(random, g.templates)
	requests := t.requests(random)
	if len(requests) != 1 || t.fragile || random.IntN(8) > 0 || !g.reference.judgesErrors() {
		return requests
	}
	if r := requests[0]; r.compare == nil && !r.is(command.Barrier) {
		if damaged := (request{args: damageArgs(random, r.args)}); predictable(damaged) {
			return []request{damaged}
		}
	}
	return requests
}

// damageArgs makes one mistake, or changes the case of a word.
func damageArgs(random *rand.Rand, original []string) []string {
	args := slices.Clone(original)
	if len(args) == 1 {
		return append(args, pick(random, damage))
	}
	i, j := 1+random.IntN(len(args)-1), 1+random.IntN(len(args)-1)
	switch random.IntN(10) {
	case 0:
		return args[:i]
	case 1:
		return slices.Delete(args, i, i+1)
	case 2:
		return slices.Insert(args, i+1, pick(random, damage))
	case 3:
		return append(args, args[i:]...)
	case 4:
		args[i], args[j] = args[j], args[i]
	case 5:
		args[0], args[i] = strings.ToLower(args[0]), strings.ToLower(args[i])
	default:
		args[i] = pick(random, damage)
	}
	return args
}
