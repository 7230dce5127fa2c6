// Package sqltext finds the placeholders in a user's SELECT, and every name
// that could be a table or function it reads.
//
// It does not check grammar, which is the server's job, and it errs towards
// reporting too many names: callers look each one up.
package sqltext

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Name is a table or function. Database is empty if the query leaves it out.
type Name struct{ Database, Name string }

// Query is a SELECT, cut at its placeholders and without its comments.
type Query struct {
	Parts     []string // one more than Params
	Params    []string
	Strings   []string // what it has in quotes, where <name> is no placeholder
	Tables    []Name
	Functions []Name
	// Volatile is as the function of that name gives it.
	Volatile string
	// EscapesQuote tells whether a quote follows a backslash, so that where strings end depends on sql_mode.
	EscapesQuote bool
	Shape
}

// Parse reads one SELECT with <name> placeholders.
func Parse(text string) (*Query, error) {
	q := &Query{}
	var part strings.Builder
	var tokens tokenList
	var t token
	for text = strings.TrimRight(text, "; \t\r\n"); text != ""; {
		var err error
		t, err = next(t, text)
		if err != nil {
			return nil, err
		}
		text = text[len(t.text):]
		switch {
		case t.kind == space || t.kind == comment:
			part.WriteByte(' ')
			continue
		case t.is(";"):
			return nil, errors.New("want one statement")
		case t.kind == word && strings.ContainsFunc(t.text, unicode.IsSpace):
			return nil, fmt.Errorf("%.40q has a no-break or other special space, which SQL takes as part of a name; use a plain one", t.text)
		case t.is("?"):
			return nil, errors.New("write a placeholder as <name>, not ?")
		case t.kind == placeholder:
			q.Parts, q.Params = append(q.Parts, part.String()), append(q.Params, t.name())
			part.Reset()
		case t.text[0] == '\'' || t.text[0] == '"':
			q.Strings = append(q.Strings, t.name())
			part.WriteString(t.text)
		default:
			part.WriteString(t.text)
		}
		tokens, q.EscapesQuote = append(tokens, t), q.EscapesQuote || t.escapesQuote()
	}
	q.Parts = append(q.Parts, part.String())
	first := slices.IndexFunc(tokens, func(t token) bool { return !t.is("(") })
	if first < 0 || !tokens[first].is("SELECT") && !tokens[first].is("WITH") {
		return nil, errors.New("want a SELECT")
	}
	if tokens.hasUserVariable() {
		return nil, errors.New("a user variable (@name) carries values from one key's rows to another's; use a window function, such as ROW_NUMBER()")
	}
	if err := q.findNames(tokens); err != nil {
		return nil, err
	}
	q.Volatile, q.Shape = tokens.volatile(), tokens.shape()
	return q, nil
}

// IsPlaceholder reports whether s has the form <name>.
func IsPlaceholder(s string) bool {
	return len(s) > 2 && s[0] == '<' && s[len(s)-1] == '>' && IsName(s[1:len(s)-1])
}

// SQL returns the query with each placeholder replaced by what marker returns for its index.
func (q *Query) SQL(marker func(i int) string) string {
	var b strings.Builder
	for i, part := range q.Parts {
		if i > 0 {
			b.WriteString(marker(i - 1))
		}
		b.WriteString(part)
	}
	return b.String()
}

// A scope is the state within one pair of parentheses.
type scope struct {
	selecting  bool // so FROM starts tables, unlike in EXTRACT(YEAR FROM d)
	inTables   bool // so a comma starts another table
	wantsTable bool
}

func (q *Query) findNames(tokens tokenList) error {
	at := tokens.at
	var outer []scope
	var s scope
	for i := 0; i < len(tokens); i++ {
		switch t := tokens[i]; {
		case t.is("("):
			inner := scope{inTables: s.wantsTable, wantsTable: s.wantsTable}
			s.wantsTable = false
			outer, s = append(outer, s), inner
		case t.is(")"):
			if len(outer) == 0 {
				return errors.New("a ) has no (")
			}
			outer, s = outer[:len(outer)-1], outer[len(outer)-1]
		case t.is(","):
			s.wantsTable = s.inTables
		case t.kind == word && !at(i-1).is("FOR") && !at(i-1).is("@") && !at(i+1).is(".") && s.keyword(t):
		case t.isName():
			name := Name{Name: t.name()}
			for ; at(i+1).is(".") && at(i+2).isName(); i += 2 {
				name = Name{Database: name.Name, Name: at(i + 2).name()}
			}
			if s.wantsTable {
				q.Tables = append(q.Tables, name)
			}
			if at(i + 1).is("(") {
				q.Functions = append(q.Functions, name)
			}
			// MariaDB allows a table named lateral, so the word is both a name and a prefix.
			s.wantsTable = s.wantsTable && (t.is("LATERAL") || t.is("OJ"))
		}
	}
	if len(outer) > 0 {
		return errors.New("a ( has no )")
	}
	return nil
}

// keyword follows a reserved word that starts or ends a list of tables, or reports that t is none.
func (s *scope) keyword(t token) bool {
	switch strings.ToUpper(t.text) {
	case "SELECT":
		*s = scope{selecting: true}
	case "FROM":
		s.inTables, s.wantsTable = s.selecting, s.selecting
	case "JOIN", "STRAIGHT_JOIN":
		s.wantsTable = s.inTables
	case "TABLE":
		s.wantsTable = true
	case "WITH", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "FETCH":
		s.inTables, s.wantsTable = false, false
	default:
		return false
	}
	return true
}
