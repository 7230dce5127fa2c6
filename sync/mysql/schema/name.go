package schema

import (
	"fmt"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// ParseName reads table or database.table, either part optionally in backticks.
func ParseName(text, defaultDatabase string) (source.TableName, error) {
	s := scanner{rest: text}
	name := s.name(defaultDatabase)
	if s.next().kind != endToken || s.broken || name.Table == "" {
		return source.TableName{}, fmt.Errorf("%q is not a table name: want table or database.table, with unusual names in backticks", text)
	}
	if name.Database == "" {
		return source.TableName{}, fmt.Errorf("table %q has no database: write database.table, or end mysql.url with /database", text)
	}
	return name, nil
}

// QuoteTable quotes a table's name.
func QuoteTable(n source.TableName) string {
	return sqltext.Quote(n.Database) + "." + sqltext.Quote(n.Table)
}

// QuoteList quotes identifiers and joins them with commas.
func QuoteList(identifiers []string) string {
	quoted := make([]string, len(identifiers))
	for i, identifier := range identifiers {
		quoted[i] = sqltext.Quote(identifier)
	}
	return strings.Join(quoted, ", ")
}

// IsWordByte reports whether b can be part of an unquoted identifier.
func IsWordByte(b byte) bool {
	return b|0x20 >= 'a' && b|0x20 <= 'z' || b >= '0' && b <= '9' || b == '_' || b == '$' || b >= 0x80
}

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	quotedToken // an identifier in backticks, or double quotes under ANSI_QUOTES
	stringToken
	symbolToken
)

type token struct {
	kind tokenKind
	text string // without quotes and escapes
}

// scanner splits the SQL that the server itself prints in definitions.
type scanner struct {
	rest   string
	broken bool // a quote was left open, or a name was missing
}

func (s *scanner) next() token {
	s.rest = strings.TrimLeft(s.rest, " \t\r\n")
	if s.rest == "" {
		return token{}
	}
	kind, n := symbolToken, 1
	switch first := s.rest[0]; {
	case first == '\'':
		return token{stringToken, s.quoted()}
	case first == '`' || first == '"':
		return token{quotedToken, s.quoted()}
	case IsWordByte(first):
		for kind = wordToken; n < len(s.rest) && IsWordByte(s.rest[n]); {
			n++
		}
	}
	t := token{kind, s.rest[:n]}
	s.rest = s.rest[n:]
	return t
}

func (s *scanner) quoted() string {
	quote := s.rest[0]
	var text []byte
	for i := 1; i < len(s.rest); i++ {
		b, last := s.rest[i], i+1 == len(s.rest)
		switch {
		case b == quote && (last || s.rest[i+1] != quote):
			s.rest = s.rest[i+1:]
			return string(text)
		case b == quote:
			i++
		case b == '\\' && quote == '\'' && !last:
			i++
			b = s.rest[i]
			if k := strings.IndexByte("0nrZ", b); k >= 0 {
				b = "\x00\n\r\x1a"[k]
			}
		}
		text = append(text, b)
	}
	s.rest, s.broken = "", true
	return ""
}

// accept consumes the given keywords or symbols, if all of them come next.
func (s *scanner) accept(texts ...string) bool {
	ahead := *s
	for _, text := range texts {
		if t := ahead.next(); t.kind != wordToken && t.kind != symbolToken || t.text != text {
			return false
		}
	}
	*s = ahead
	return true
}

func (s *scanner) identifier() string {
	t := s.next()
	if t.kind != wordToken && t.kind != quotedToken || t.text == "" {
		s.broken = true
	}
	return t.text
}

func (s *scanner) name(database string) source.TableName {
	first := s.identifier()
	if s.accept(".") {
		return source.TableName{Database: first, Table: s.identifier()}
	}
	return source.TableName{Database: database, Table: first}
}

// list reads the items of (a, b, c).
func (s *scanner) list() (items []string) {
	for ok := s.accept("("); ok; ok = s.accept(",") {
		items = append(items, s.next().text)
	}
	if !s.accept(")") {
		s.broken = true
	}
	return items
}
