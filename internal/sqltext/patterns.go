package sqltext

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Template is SQL that is cut at the tables whose names are patterns, such as sale_<id % 64>.
type Template struct {
	Parts  []string // one more than Tables
	Tables []Name   // without their backticks
}

// Fill returns the SQL with a name, quoted, in the place of each of Tables.
func (t *Template) Fill(name func(pattern Name) Name) string {
	text := t.Parts[0]
	for i, pattern := range t.Tables {
		text += name(pattern).Quoted() + t.Parts[i+1]
	}
	return text
}

// Quote quotes an identifier.
func Quote(identifier string) string { return "`" + strings.ReplaceAll(identifier, "`", "``") + "`" }

// Quoted returns the name as SQL.
func (n Name) Quoted() string {
	if n.Database == "" {
		return Quote(n.Name)
	}
	return Quote(n.Database) + "." + Quote(n.Name)
}

// String is the name for messages.
func (n Name) String() string { return strings.TrimPrefix(n.Database+"."+n.Name, ".") }

// NextSelector finds the first <...> in a name that starts with a placeholder, and returns the text around and in it.
func NextSelector(name string, isPlaceholder func(string) bool) (before, selector, after string, found bool) {
	for i := range len(name) {
		if n := selectorLength(name[i:], isPlaceholder); n > 0 {
			return name[:i], name[i+1 : i+n-1], name[i+n:], true
		}
	}
	return name, "", "", false
}

func selectorLength(s string, isPlaceholder func(string) bool) int {
	if !strings.HasPrefix(s, "<") {
		return 0
	}
	name := 1 + wordLength(s[1:])
	rest := strings.TrimLeft(s[name:], " %/0123456789")
	if !strings.HasPrefix(rest, ">") || !isPlaceholder(s[1:name]) {
		return 0
	}
	return len(s) - len(rest) + 1
}

// TableTemplate is the Template of a table's name that stands alone.
func TableTemplate(text string, isPlaceholder func(string) bool) (*Template, error) {
	if _, _, _, found := NextSelector(text, isPlaceholder); !found {
		if _, unknown, _, found := NextSelector(text, IsName); found && !strings.Contains(text, "`") {
			return nil, fmt.Errorf("the placeholder of <%s> is not in the key", unknown)
		}
		return &Template{Parts: []string{text}}, nil
	}
	trimmed := strings.TrimSpace(text)
	name, n := readReference(trimmed, isPlaceholder)
	if n != len(trimmed) {
		return nil, fmt.Errorf("%q is not a pattern of tables: want table or database.table, with unusual names in backticks", text)
	}
	return &Template{Parts: []string{"", ""}, Tables: []Name{name}}, nil
}

// QueryTemplate is the Template of a query. A placeholder that is not part of a table's name stays in the text.
// So does whatever Parse would refuse.
func QueryTemplate(text string, isPlaceholder func(string) bool) (*Template, error) {
	type reference struct {
		name       Name
		start, end int
	}
	const marker = "\x00" // starts no real word
	var references []reference
	var tokens tokenList
	whole := &Template{Parts: []string{text}}
	for at, t := 0, (token{}); at < len(text); {
		if name, n := readReference(text[at:], isPlaceholder); n > 0 && !t.is(".") {
			t = token{word, marker + strconv.Itoa(len(references))}
			tokens, references = append(tokens, t), append(references, reference{name, at, at + n})
			at += n
			continue
		}
		var err error
		if t, err = next(t, text[at:]); err != nil {
			return whole, nil
		}
		at += len(t.text)
		if t.kind != space && t.kind != comment {
			tokens = append(tokens, t)
		}
	}
	var q Query
	if q.findNames(tokens) != nil {
		return whole, nil
	}
	template, at := &Template{}, 0
	for i, r := range references {
		if slices.Contains(q.Tables, Name{Name: marker + strconv.Itoa(i)}) {
			template.Parts, template.Tables = append(template.Parts, text[at:r.start]), append(template.Tables, r.name)
			at = r.end
		} else if _, _, _, found := NextSelector(r.name.Database, isPlaceholder); found {
			return nil, fmt.Errorf("%s: only a table's name can be a pattern; give the table an alias, and use that", r.name)
		}
	}
	template.Parts = append(template.Parts, text[at:])
	return template, nil
}

// readReference reads the table or database.table at the start of s. Its length is 0 unless it is a pattern.
func readReference(s string, isPlaceholder func(string) bool) (name Name, length int) {
	name.Name, length = readIdentifier(s, isPlaceholder)
	if length > 0 && strings.HasPrefix(s[length:], ".") {
		if table, n := readIdentifier(s[length+1:], isPlaceholder); n > 0 {
			name, length = Name{name.Name, table}, length+1+n
		}
	}
	_, _, _, inDatabase := NextSelector(name.Database, isPlaceholder)
	before, _, after, inTable := NextSelector(name.Name, isPlaceholder)
	// A placeholder alone, or straight after a keyword, is a value.
	isValue := name.Database == "" && after == "" && s != "" && s[0] != '`' &&
		(before == "" || token{word, before}.is("SELECT", "WHERE", "HAVING", "LIMIT"))
	if !inDatabase && !inTable || isValue {
		return Name{}, 0
	}
	return name, length
}

func readIdentifier(s string, isPlaceholder func(string) bool) (name string, length int) {
	if strings.HasPrefix(s, "`") {
		t, err := nextQuoted(s)
		if err != nil || t.name() == "" {
			return "", 0
		}
		return t.name(), len(t.text)
	}
	for {
		n := max(wordLength(s[length:]), selectorLength(s[length:], isPlaceholder))
		if n == 0 {
			return s[:length], length
		}
		length += n
	}
}
