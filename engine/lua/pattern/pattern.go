// Package pattern matches the patterns of Lua 5.1's string library, by backtracking.
package pattern

import "strings"

const (
	maxCaptures  = 32
	maxDepth     = 10_000
	stepsPerPoll = 4096

	noMatch    = -1
	unfinished = -1
	position   = -2
)

// Error is what Find panics with for a malformed pattern, of which Lua reads only as much as it reaches.
type Error string

// A Matcher tries one pattern on one text.
type Matcher struct {
	// Poll is called now and then during a match, which it may end by panicking.
	Poll func()

	text, pattern string
	captures      [maxCaptures]capture
	count         int
	depth, steps  int
}

type capture struct{ start, length int }

// IsPlain reports whether a pattern matches only itself.
func IsPlain(pattern string) bool { return !strings.ContainsAny(pattern, "^$*+?.([%-") }

// Reset chooses the text and the pattern, which ends at a zero byte. A leading ^ is no anchor here.
func (m *Matcher) Reset(text, pattern string) {
	m.text = text
	m.pattern, _, _ = strings.Cut(pattern, "\x00")
}

// Find returns the first match at or after from; if anchored, only one right there.
func (m *Matcher) Find(from int, anchored bool) (start, end int, found bool) {
	for start = from; start <= len(m.text); start++ {
		m.count, m.depth = 0, 0
		end = m.match(start, 0)
		if end != noMatch {
			return start, end, true
		}
		if anchored {
			break
		}
	}
	return 0, 0, false
}

// Captures is how many the last match made.
func (m *Matcher) Captures() int { return m.count }

// Capture returns the text of one, or else its position, counted from 1.
func (m *Matcher) Capture(i int) (text string, at int) {
	if i >= m.count {
		panic(Error("invalid capture index"))
	}
	switch c := m.captures[i]; c.length {
	case unfinished:
		panic(Error("unfinished capture"))
	case position:
		return "", c.start + 1
	default:
		return m.text[c.start : c.start+c.length], 0
	}
}

func (m *Matcher) spend(steps int) {
	m.steps += steps
	if m.steps >= stepsPerPoll {
		m.steps = 0
		m.Poll()
	}
}

// match returns where pattern[p:] ends if it matches at text[t].
func (m *Matcher) match(t, p int) int {
	m.depth++
	if m.depth > maxDepth {
		panic(Error("pattern too complex"))
	}
	for t != noMatch && p < len(m.pattern) {
		m.spend(1)
		t, p = m.step(t, p)
	}
	m.depth--
	return t
}

// step matches one item and returns the positions after it. Items that may have to backtrack
// match the whole rest.
func (m *Matcher) step(t, p int) (int, int) {
	done, rest := len(m.pattern), m.pattern[p+1:]
	switch c := m.pattern[p]; {
	case c == '(':
		return m.open(t, p+1), done
	case c == ')':
		return m.close(t, p+1), done
	case c == '$' && rest == "" && t == len(m.text):
		return t, done
	case c == '$' && rest == "":
		return noMatch, done
	case c != '%' || rest == "":
	case rest[0] == 'b':
		return m.balanced(t, rest[1:]), p + 4
	case rest[0] == 'f':
		return m.frontier(t, p+2)
	case isDigit(rest[0]):
		return m.repeated(t, int(rest[0])-'1'), p + 2
	}
	return m.quantified(t, p)
}

func (m *Matcher) quantified(t, p int) (int, int) {
	class := m.classAt(p)
	done, next := len(m.pattern), p+len(class)
	accepted := m.accepts(class, t)
	switch suffix := m.pattern[next:min(next+1, done)]; {
	case suffix == "*":
		return m.longest(t, class, next+1), done
	case suffix == "-":
		return m.shortest(t, class, next+1), done
	case suffix == "?":
		if accepted {
			if end := m.match(t+1, next+1); end != noMatch {
				return end, done
			}
		}
		return t, next + 1
	case !accepted:
		return noMatch, done
	case suffix == "+":
		return m.longest(t+1, class, next+1), done
	}
	return t + 1, next
}

func (m *Matcher) longest(t int, class string, p int) int {
	last := t
	for m.accepts(class, last) {
		last++
	}
	for ; last >= t; last-- {
		if end := m.match(last, p); end != noMatch {
			return end
		}
	}
	return noMatch
}

func (m *Matcher) shortest(t int, class string, p int) int {
	for ; ; t++ {
		if end := m.match(t, p); end != noMatch || !m.accepts(class, t) {
			return end
		}
	}
}

func (m *Matcher) open(t, p int) int {
	if m.count == maxCaptures {
		panic(Error("too many captures"))
	}
	m.captures[m.count] = capture{t, unfinished}
	if strings.HasPrefix(m.pattern[p:], ")") {
		m.captures[m.count].length = position
		p++
	}
	m.count++
	end := m.match(t, p)
	if end == noMatch {
		m.count--
	}
	return end
}

func (m *Matcher) close(t, p int) int {
	for i := m.count - 1; i >= 0; i-- {
		if c := &m.captures[i]; c.length == unfinished {
			c.length = t - c.start
			end := m.match(t, p)
			if end == noMatch {
				c.length = unfinished
			}
			return end
		}
	}
	panic(Error("invalid pattern capture"))
}

// repeated matches the text of an earlier capture again.
func (m *Matcher) repeated(t, i int) int {
	if i < 0 || i >= m.count || m.captures[i].length == unfinished {
		panic(Error("invalid capture index"))
	}
	text, at := m.Capture(i)
	m.spend(len(text) / 16)
	if at > 0 || !strings.HasPrefix(m.text[t:], text) {
		return noMatch
	}
	return t + len(text)
}

func (m *Matcher) balanced(t int, pair string) int {
	if len(pair) < 2 {
		panic(Error("unbalanced pattern"))
	}
	if t == len(m.text) || m.text[t] != pair[0] {
		return noMatch
	}
	for open := 1; t+1 < len(m.text); {
		m.spend(1)
		t++
		switch m.text[t] {
		case pair[1]:
			open--
			if open == 0 {
				return t + 1
			}
		case pair[0]:
			open++
		}
	}
	return noMatch
}

func (m *Matcher) frontier(t, p int) (int, int) {
	if !strings.HasPrefix(m.pattern[p:], "[") {
		panic(Error("missing '[' after '%f' in pattern"))
	}
	var before, after byte
	if t > 0 {
		before = m.text[t-1]
	}
	if t < len(m.text) {
		after = m.text[t]
	}
	set := m.classAt(p)
	m.spend(len(set))
	if inSet(set, before) || !inSet(set, after) {
		t = noMatch
	}
	return t, p + len(set)
}
