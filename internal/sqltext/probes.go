package sqltext

import "strings"

// A Probe is a query with a gap where one mention of a placeholder is used. What a server wants in the
// gap shows how it reads the placeholder's text there. The other placeholders are written as ?.
type Probe struct {
	Before, After string
	// Markers counts the ? in Before.
	Markers int
	// Function has the gap as its whole argument number Argument, from 1. That is 0 for any other gap.
	Function Name
	Argument int
}

// A Use is what a query does with one mention of a placeholder.
type Use struct {
	// Probes has one for each value that it meets, but for Words. There are none if it is only returned.
	Probes []Probe
	// Words are the strings that the same mention is compared with, as in <id> IN ('all', id).
	Words []string
}

// Uses returns one for each of Params.
func (q *Query) Uses() (uses []Use) {
	s := newStatement(q.SQL(func(int) string { return "<p>" }))
	for i, t := range s.tokenList {
		if t.kind == placeholder {
			uses = append(uses, s.use(i))
		}
	}
	return uses
}

// A statement is tokens that can be put together again.
type statement struct {
	tokenList
	text   string
	starts []int // of each token, and then the text's end
	// opener is the innermost ( or CASE around each token, or -1, and closer the ) or END of each of those.
	opener []int
	closer map[int]int
}

func newStatement(text string) *statement {
	s := &statement{tokenList: scan(text), text: text, closer: map[int]int{}}
	at, open := 0, -1
	for i, t := range s.tokenList {
		at += strings.Index(text[at:], t.text) // only spaces lie between
		s.starts, at = append(s.starts, at), at+len(t.text)
		if t.is(")") && s.at(open).is("(") || t.is("END") && s.at(open).is("CASE") && !s.at(i-1).is(".") {
			s.closer[open], open = i, s.opener[open]
		}
		if s.opener = append(s.opener, open); t.is("(") || t.is("CASE") && !s.at(i-1).is(".") {
			open = i
		}
	}
	s.starts = append(s.starts, len(text))
	return s
}

// A span is the tokens from first to last.
type span struct{ first, last int }

func (s *statement) use(at int) (u Use) {
	gap := span{at, at}
	for wider, ok := s.passedOn(gap); ok; wider, ok = s.passedOn(gap) {
		if s.at(wider.first).is("NULLIF") && s.at(wider.last-2).is(",") && s.at(wider.last-1).isString() {
			u.Words = append(u.Words, s.at(wider.last-1).name())
		}
		gap = wider
	}
	after := gap.last + 1
	if s.at(after).is("NOT") {
		after++
	}
	for s.at(after).is("<", ">", "=", "!") && s.at(after+1).is(">", "=", "ANY", "SOME", "ALL") {
		after++
	}
	switch {
	case s.at(after).is("IN", "ANY", "SOME", "ALL") && s.closer[after+1] > 0:
		// A server gives one type for a whole list, and MariaDB none for a subquery.
		whole := span{gap.first, s.closer[after+1]}
		for _, item := range s.items(after + 1) {
			if item.first == item.last && s.at(item.first).isString() {
				u.Words = append(u.Words, s.at(item.first).name())
			} else {
				u.Probes = append(u.Probes, s.probe(whole, " = ("+s.render(item)+")"))
			}
		}
	case s.isCount(gap): // MariaDB names no type for these, but does for a sum
		u.Probes = []Probe{s.probe(gap, " + 0")}
	case s.isOperand(gap):
		u.Probes = []Probe{s.probe(gap, "")}
	case s.isArgument(gap):
		u.Probes = []Probe{s.argumentProbe(gap)}
	}
	return u
}

func (t token) isString() bool { return t.kind == other && t.text[0] == '\'' }

// passedOn returns the expression around a value if that can have the value as its result, apart from case and spaces.
func (s *statement) passedOn(value span) (_ span, ok bool) {
	open, before, after := s.opener[value.first], s.at(value.first-1), s.at(value.last+1)
	last, closed := s.closer[open]
	call, name := span{open - 1, last}, s.at(open-1)
	alone, listed := before.is("(") && after.is(")"), before.is("(", ",") && after.is(",", ")")
	switch {
	case !closed || s.at(open-2).is("."):
		return span{}, false
	case s.at(open).is("CASE"):
		return span{open, last}, before.is("THEN", "ELSE") && after.is("WHEN", "ELSE", "END")
	case name.is("TRIM", "LTRIM", "RTRIM", "LOWER", "LCASE", "UPPER", "UCASE", "CONCAT"):
		return call, alone
	case name.is("CAST", "CONVERT"):
		return call, before.is("(") && (after.is("USING") || after.is("AS", ",") && s.at(value.last+2).is("CHAR"))
	case name.is("COALESCE", "IFNULL"):
		return call, listed
	case name.is("NULLIF"):
		return call, listed && before.is("(")
	case name.is("IF"):
		return call, listed && before.is(",")
	case name.isName() && !name.is("SELECT", "WHERE", "ON", "HAVING", "AND", "OR", "NOT", "WHEN", "THEN", "ELSE", "BETWEEN"):
		return span{}, false
	}
	return span{open, last}, alone || before.is("SELECT") && value.first == open+2 && after.is(")")
}

// isCount reports whether a value is an operand of DIV, or an interval of one unit.
func (s *statement) isCount(value span) bool {
	before, after := s.at(value.first-1), s.at(value.last+1)
	return before.is("DIV") || after.is("DIV") || before.is("INTERVAL") && after.kind == word && !strings.Contains(after.text, "_")
}

func (s *statement) isOperand(value span) bool {
	operators := []string{"=", "<", ">", "!", "+", "-", "*", "/", "%", "&", "|", "^", "~", "MOD", "BETWEEN"}
	before, after := s.at(value.first-1), s.at(value.last+1)
	return before.is(operators...) || after.is(operators...) || before.is("AND", "WHEN") || after.is("NOT") ||
		before.is("CASE") && !s.hasStringCase(value.first-1)
}

// hasStringCase reports whether a CASE compares its operand with a string.
func (s *statement) hasStringCase(open int) bool {
	for i := open; i < s.closer[open]; i++ {
		if s.opener[i] == open && s.at(i).is("WHEN") && s.at(i+1).isString() {
			return true
		}
	}
	return false
}

// isArgument reports whether a value is in a call, a list or a row. It leaves out the functions for which
// MySQL names a number, though they take any text.
func (s *statement) isArgument(value span) bool {
	open := s.opener[value.first]
	return s.at(open).is("(") && !s.at(open+1).is("SELECT", "WITH") && !s.at(open-1).is("CONV", "FIELD", "LAG", "LEAD", "ROW")
}

func (s *statement) argumentProbe(value span) Probe {
	p, open := s.probe(value, ""), s.opener[value.first]
	for i, item := range s.items(open) {
		if item == value && s.at(open-1).isName() {
			p.Function.Name, p.Argument = s.at(open-1).name(), i+1
		}
	}
	if p.Argument > 0 && s.at(open-2).is(".") {
		p.Function.Database = s.at(open - 3).name()
	}
	return p
}

// items splits what is in a pair of parentheses at its commas, unless it is a query.
func (s *statement) items(open int) []span {
	items := []span{{open + 1, s.closer[open] - 1}}
	for i := open + 1; i < s.closer[open] && !s.at(open+1).is("SELECT", "WITH"); i++ {
		if last := &items[len(items)-1]; s.opener[i] == open && s.at(i).is(",") {
			rest := span{i + 1, last.last}
			last.last = i - 1
			items = append(items, rest)
		}
	}
	return items
}

// probe replaces some tokens with the gap and what follows it.
func (s *statement) probe(replaced span, following string) Probe {
	p := Probe{Before: s.render(span{0, replaced.first - 1}), After: following + " " + s.render(span{replaced.last + 1, len(s.tokenList) - 1})}
	for _, t := range s.tokenList[:replaced.first] {
		if t.kind == placeholder {
			p.Markers++
		}
	}
	return p
}

func (s *statement) render(part span) string {
	var b strings.Builder
	for i := part.first; i <= part.last; i++ {
		if text := s.text[s.starts[i]:s.starts[i+1]]; s.tokenList[i].kind == placeholder {
			b.WriteString("?" + text[len(s.tokenList[i].text):])
		} else {
			b.WriteString(text)
		}
	}
	return b.String()
}
