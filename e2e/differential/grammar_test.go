package differential

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
)

// expansion collects the requests that one template gives.
type expansion struct {
	random   *rand.Rand
	pin      uint64 // seeds the numbered variables
	index    int    // of the innermost repeat
	word     []byte
	inWord   bool // word has begun, though it may be empty
	current  request
	requests []request
}

func (e *expansion) write(text string) {
	e.word, e.inWord = append(e.word, text...), true
}

func (e *expansion) endWord() {
	if e.inWord {
		e.current.args = append(e.current.args, string(e.word))
	}
	e.word, e.inWord = e.word[:0], false
}

func (e *expansion) endRequest() {
	e.endWord()
	if len(e.current.args) > 0 {
		e.requests = append(e.requests, e.current)
	}
	e.current = request{}
}

// node is a compiled part of a template.
type node func(*expansion)

func (n node) requests(random *rand.Rand) []request {
	e := expansion{random: random, pin: random.Uint64()}
	n(&e)
	e.endRequest()
	return e.requests
}

// weighted is a choice in which each item appears as often as its weight.
type weighted[T any] []T

func (w *weighted[T]) add(item T, weight int) {
	for range weight {
		*w = append(*w, item)
	}
}

func pick[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }

var (
	weightPattern     = regexp.MustCompile(`^ *(\d+):`)
	spacePattern      = regexp.MustCompile(`^\s+`)
	comparisonPattern = regexp.MustCompile(`^=> *(\w+)`)
	quotedPattern     = regexp.MustCompile(`^"(?:[^"\\]|\\.)*"`)
	rangePattern      = regexp.MustCompile(`^<(-?\d+)\.\.(-?\d+)>`)
	variablePattern   = regexp.MustCompile(`^\$([a-zA-Z]+)(\d?)`)
	repeatPattern     = regexp.MustCompile(`^(\^?)\{(\d+)(?:,(\d+))?\}`)
	plainPattern      = regexp.MustCompile(`^[^][(){}<>|$#^;"\s]+`)
)

// parser compiles the grammar that the package comment describes. It panics on
// a bad template, which is a mistake in the test itself.
type parser struct {
	rest      string
	variables *scope
}

// scope holds a family's variables, each compiled when it is first used.
type scope struct {
	definitions map[string]string
	compiled    map[string]node
}

func compile(template string, variables *scope) node {
	p := parser{rest: template, variables: variables}
	n := p.choice()
	p.require(p.rest == "", "an unmatched bracket")
	return n
}

func (p *parser) require(ok bool, problem string) {
	if !ok {
		panic(fmt.Sprintf("template has %s before %q", problem, p.rest))
	}
}

func (p *parser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *parser) match(pattern *regexp.Regexp) []string {
	groups := pattern.FindStringSubmatch(p.rest)
	if groups != nil {
		p.rest = p.rest[len(groups[0]):]
	}
	return groups
}

func (p *parser) number(text string) int {
	n, err := strconv.Atoi(text)
	p.require(err == nil, "a bad number")
	return n
}

func (p *parser) weight() int {
	if groups := p.match(weightPattern); groups != nil {
		return p.number(groups[1])
	}
	return 1
}

func (p *parser) choice() node {
	var choices weighted[node]
	for more := true; more; more = p.take("|") {
		weight := p.weight()
		choices.add(p.sequence(), weight)
	}
	return func(e *expansion) { pick(e.random, choices)(e) }
}

func (p *parser) sequence() node {
	var parts []node
	for p.rest != "" && !strings.ContainsAny(p.rest[:1], "|)]") {
		parts = append(parts, p.repeat())
	}
	return func(e *expansion) {
		for _, part := range parts {
			part(e)
		}
	}
}

func (p *parser) repeat() node {
	counted := p.take("#")
	body := p.atom()
	groups := p.match(repeatPattern)
	if groups == nil {
		p.require(!counted, "# without a repeat")
		return body
	}
	joined, least := groups[1] != "", p.number(groups[2])
	most := least
	if groups[3] != "" {
		most = p.number(groups[3])
	}
	return func(e *expansion) {
		count, outer := least+e.random.IntN(most-least+1), e.index
		if counted {
			e.write(strconv.Itoa(count))
		}
		for i := range count {
			if !joined {
				e.endWord()
			}
			e.index = i
			body(e)
		}
		e.index = outer
	}
}

func (p *parser) atom() node {
	switch {
	case p.match(spacePattern) != nil:
		return (*expansion).endWord
	case p.take(";"):
		return (*expansion).endRequest
	case p.take("<i>"):
		return func(e *expansion) { e.write(strconv.Itoa(e.index)) }
	case p.take("("):
		return p.group(")")
	case p.take("["):
		body := p.group("]")
		return func(e *expansion) {
			if e.random.IntN(2) == 0 {
				body(e)
			}
		}
	}
	if groups := p.match(comparisonPattern); groups != nil {
		compare := comparisons[groups[1]]
		p.require(compare != nil, "an unknown comparison")
		return func(e *expansion) { e.current.compare = compare }
	}
	if groups := p.match(rangePattern); groups != nil {
		least, most := p.number(groups[1]), p.number(groups[2])
		return func(e *expansion) { e.write(strconv.Itoa(least + e.random.IntN(most-least+1))) }
	}
	if groups := p.match(variablePattern); groups != nil {
		return p.variable(groups[1], groups[2])
	}
	text := p.text()
	return func(e *expansion) { e.write(text) }
}

func (p *parser) group(closing string) node {
	body := p.choice()
	p.require(p.take(closing), "no "+closing)
	return body
}

func (p *parser) text() string {
	if groups := p.match(quotedPattern); groups != nil {
		text, err := strconv.Unquote(groups[0])
		p.require(err == nil, "a bad escape")
		return text
	}
	groups := p.match(plainPattern)
	p.require(groups != nil, "a character that needs quotes")
	return groups[0]
}

func (p *parser) variable(name, digit string) node {
	definition, known := p.variables.definitions[name]
	p.require(known, "the unknown variable $"+name)
	if p.variables.compiled[name] == nil {
		p.variables.compiled[name] = compile(definition, p.variables)
	}
	body := p.variables.compiled[name]
	if digit == "" {
		return body
	}
	stream := hash(name + digit)
	return func(e *expansion) {
		outer := e.random
		e.random = rand.New(rand.NewPCG(e.pin, stream))
		body(e)
		e.random = outer
	}
}

func hash(text string) uint64 { return uint64(crc32.ChecksumIEEE([]byte(text))) }
