package sqltext

import "strings"

// scan splits any SQL text as far as it can, and takes what it cannot for punctuation.
func scan(text string) (tokens tokenList) {
	for t := (token{}); text != ""; text = text[len(t.text):] {
		var err error
		t, err = next(t, text)
		if err != nil {
			t = token{other, text[:1]}
		}
		if t.kind != space && t.kind != comment {
			tokens = append(tokens, t)
		}
	}
	return tokens
}

// CountWords counts the unquoted words of any SQL text that are no part of a qualified name, in upper case.
func CountWords(text string) map[string]int {
	counts, tokens := map[string]int{}, scan(text)
	for i, t := range tokens {
		if t.kind == word && !tokens.at(i-1).is(".") && !tokens.at(i+1).is(".") {
			counts[strings.ToUpper(t.text)]++
		}
	}
	return counts
}

// AddHint gives an optimizer hint to a statement's own SELECT: the first that is not in a common table expression.
func AddHint(text, hint string) string {
	depth, defining := 0, false
	for at, t := 0, (token{}); at < len(text); {
		var err error
		if t, err = next(t, text[at:]); err != nil {
			break
		}
		at += len(t.text)
		switch {
		case t.is("("):
			depth++
		case t.is(")"):
			depth--
		case t.is("WITH"):
			defining = true
		case t.is("SELECT") && (depth == 0 || !defining):
			if rest, hinted := strings.CutPrefix(strings.TrimLeft(text[at:], " "), "/*+"); hinted { // the server reads only one comment
				return text[:at] + " /*+ " + hint + " " + rest
			}
			return text[:at] + " /*+ " + hint + " */" + text[at:]
		}
	}
	return text
}

// A Body is what the definition of a view or a stored routine names.
type Body struct {
	// Tables may be common table expressions, if they are in Defined too.
	Tables, Defined []Name
	// Routines has every name that is called, whether stored or built in.
	Routines []Name
}

// ParseBody reads any number of statements.
func ParseBody(text string) (*Body, error) {
	var q Query
	var body Body
	var statement tokenList
	tokens := append(scan(text), token{other, ";"})
	for i, t := range tokens {
		switch after := tokens.at(i + 1); {
		case t.is(";"):
			if err := q.findNames(statement); err != nil {
				return nil, err
			}
			statement = statement[:0]
			continue
		case t.is("FOR") && after.is("SELECT", "WITH"): // a cursor's
			continue
		case t.is("CALL") && after.isName() && tokens.at(i+2).is(".") && tokens.at(i+3).isName():
			q.Functions = append(q.Functions, Name{after.name(), tokens[i+3].name()})
		case t.is("CALL") && after.isName():
			q.Functions = append(q.Functions, Name{Name: after.name()})
		case t.isName() && tokens.at(i-1).is("WITH", "RECURSIVE", ",") && tokens.definesTable(i+1):
			body.Defined = append(body.Defined, Name{Name: t.name()})
		}
		statement = append(statement, t)
	}
	body.Tables, body.Routines = q.Tables, q.Functions
	return &body, nil
}

// definesTable reports whether `AS (` comes at i, perhaps after a list of columns.
func (ts tokenList) definesTable(i int) bool {
	if ts.at(i).is("(") {
		for i++; ts.at(i).isName() || ts.at(i).is(","); {
			i++
		}
		i++
	}
	return ts.at(i).is("AS") && ts.at(i+1).is("(")
}
