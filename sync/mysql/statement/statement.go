// Package statement tells what a statement in the binlog may have changed. The first words say what a statement is,
// and DDL is taken to change every table whose name occurs anywhere in it. Only a full parse narrows that.
package statement

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// Effect is what a logged statement can do to tables. What is not listed here may change anything.
type Effect uint8

// The effects.
const (
	ChangesAnything Effect = iota // any row and any definition
	ChangesAnyRow
	ChangesNamedTables
	ChangesNamedDatabase
	ChangesViewOrRoutine
	ChangesTrigger
	ChangesNothing
	OpensTransaction
	EndsTransaction
	ControlsXA
)

var effectByVerb = map[string]Effect{
	"COMMIT": EndsTransaction, "XA": ControlsXA,
	"INSERT": ChangesAnyRow, "UPDATE": ChangesAnyRow, "DELETE": ChangesAnyRow, "REPLACE": ChangesAnyRow,
	"LOAD": ChangesAnyRow, "SELECT": ChangesAnyRow, "WITH": ChangesAnyRow, "DO": ChangesAnyRow,
	"TRUNCATE": ChangesNamedTables, "REPAIR": ChangesNamedTables,
	"OPTIMIZE":  ChangesNamedTables, // it moves CREATE_TIME, which would otherwise look like the start of a restore
	"SAVEPOINT": ChangesNothing, "GRANT": ChangesNothing, "REVOKE": ChangesNothing, "FLUSH": ChangesNothing,
}

// effectByPhrase is for verbs that say too little alone: MariaDB's ANALYZE UPDATE runs the update.
var effectByPhrase = map[[2]string]Effect{
	{"BEGIN", ""}: OpensTransaction, {"ROLLBACK", ""}: EndsTransaction,
	{"ROLLBACK", "TO"}: ChangesNothing, {"RELEASE", "SAVEPOINT"}: ChangesNothing,
	{"SET", "PASSWORD"}: ChangesNothing, {"SET", "DEFAULT"}: ChangesNothing,
	{"ANALYZE", "TABLE"}: ChangesNothing, {"ANALYZE", "TABLES"}: ChangesNothing,
}

// effectByObject is for CREATE, ALTER, DROP and RENAME.
var effectByObject = map[string]Effect{
	"TABLE": ChangesNamedTables, "TABLES": ChangesNamedTables, "INDEX": ChangesNamedTables, "SEQUENCE": ChangesNamedTables,
	"DATABASE": ChangesNamedDatabase, "SCHEMA": ChangesNamedDatabase,
	"VIEW": ChangesViewOrRoutine, "FUNCTION": ChangesViewOrRoutine, "PROCEDURE": ChangesViewOrRoutine, "TRIGGER": ChangesTrigger,
	"USER": ChangesNothing, "ROLE": ChangesNothing, "EVENT": ChangesNothing,
}

var objectModifiers = map[string]bool{
	"OR": true, "REPLACE": true, "TEMPORARY": true, "UNIQUE": true, "FULLTEXT": true, "SPATIAL": true, "ONLINE": true, "IGNORE": true,
	"AGGREGATE": true,
}

// words reads a statement's leading keywords.
type words struct{ rest []byte }

// next returns the next word in upper case, or "" if something else comes first.
func (w *words) next() string {
	for {
		w.rest = bytes.TrimLeft(w.rest, " \t\r\n\f\v")
		switch has := func(prefix string) bool { return bytes.HasPrefix(w.rest, []byte(prefix)) }; {
		case has("/*!"), has("/*M!"): // the server runs what these hold
			w.rest = bytes.TrimLeft(w.rest[bytes.IndexByte(w.rest, '!')+1:], "0123456789")
		case has("*/"):
			w.rest = w.rest[2:]
		case has("/*"):
			_, w.rest, _ = bytes.Cut(w.rest[2:], []byte("*/"))
		case has("--"), has("#"):
			_, w.rest, _ = bytes.Cut(w.rest, []byte("\n"))
		default:
			n := 0
			for n < len(w.rest) && schema.IsWordByte(w.rest[n]) {
				n++
			}
			word := w.rest[:n]
			w.rest = w.rest[n:]
			return strings.ToUpper(string(word))
		}
	}
}

// skipDefiner passes =`user`@`host`, as the server writes it after DEFINER.
func (w *words) skipDefiner() {
	quoted := false
	for ; len(w.rest) > 0 && (quoted || w.rest[0] != ' '); w.rest = w.rest[1:] {
		quoted = quoted != (w.rest[0] == '`')
	}
}

// object returns the kind of thing that DDL applies to, given the words after its verb.
func (w *words) object() (object string, temporary bool) {
	for {
		switch object = w.next(); {
		case object == "DEFINER":
			w.skipDefiner()
		case object == "ALGORITHM":
			w.rest = w.rest[min(1, len(w.rest)):] // the server writes no space around its =
			w.next()
		case object == "SQL":
			w.next() // SECURITY
			w.next()
		case objectModifiers[object]:
			temporary = temporary || object == "TEMPORARY"
		default:
			return object, temporary
		}
	}
}

// Classify goes by a statement's first words.
func Classify(statement []byte) Effect {
	if string(statement) == "BEGIN" {
		return OpensTransaction
	}
	w := words{statement}
	switch verb := w.next(); verb {
	case "CREATE", "ALTER", "DROP", "RENAME":
		object, _ := w.object()
		if object == "FUNCTION" && Mentions(FoldASCII(w.rest), "soname") {
			return ChangesAnything // a loadable function, which no policy declares
		}
		if verb == "CREATE" && object == "TABLE" && runsQuery(FoldASCII(w.rest)) {
			return ChangesAnything // its functions may write
		}
		return effectByObject[object]
	default:
		if e, listed := effectByVerb[verb]; listed {
			return e
		}
		return effectByPhrase[[2]string{verb, w.next()}]
	}
}

var (
	quotedText = regexp.MustCompile("(?s)`[^`]*`|'[^']*'|\"[^\"]*\"|/\\*[^!m].*?\\*/")
	// A partition's VALUES is followed by LESS THAN or IN.
	queryWithoutSelect = regexp.MustCompile(`\btable\b|\bvalues\b\s*[^\sli]`)
)

// runsQuery reports whether the folded rest of a CREATE TABLE may fill the table from a query.
func runsQuery(rest string) bool {
	return Mentions(rest, "select") || queryWithoutSelect.MatchString(quotedText.ReplaceAllString(rest, " "))
}

// FoldASCII leaves other bytes alone, since a statement is in its client's charset.
func FoldASCII(text []byte) string {
	folded := bytes.Clone(text)
	for i, b := range folded {
		if b >= 'A' && b <= 'Z' {
			folded[i] += 'a' - 'A'
		}
	}
	return string(folded)
}

func beyondASCII(r rune) bool { return r >= utf8.RuneSelf }

// Mentions reports whether a folded statement may hold the name.
func Mentions(statement, name string) bool {
	switch {
	case strings.ContainsAny(name, "`\""): // it would be escaped
		return true
	case strings.ContainsFunc(name, beyondASCII): // it could be in any charset
		return strings.ContainsFunc(statement, beyondASCII)
	}
	name = strings.ToLower(name)
	// A digit may end a comment's version, and a high byte may be a space in the client's charset.
	joins := func(b byte) bool { return schema.IsWordByte(b) && b < utf8.RuneSelf }
	for from := 0; from < len(statement); {
		i := strings.Index(statement[from:], name)
		if i < 0 {
			break
		}
		start, end := from+i, from+i+len(name)
		if (start == 0 || !joins(statement[start-1]) || statement[start-1]-'0' <= 9) && (end == len(statement) || !joins(statement[end])) {
			return true
		}
		from = start + 1
	}
	return false
}

// XA returns the verb and the XID of a statement whose Effect is ControlsXA.
func XA(statement []byte) (verb, xid string) {
	w := words{statement}
	w.next()
	verb = w.next()
	return verb, string(bytes.TrimSpace(w.rest))
}

// SetsDefaultRole reports whether a logged statement may change the roles that new sessions start with,
// which SHOW GRANTS on an open one need not show.
func SetsDefaultRole(statement []byte) bool {
	w := words{statement}
	verb := w.next()
	if verb != "SET" && verb != "ALTER" {
		return false
	}
	object := w.next()
	return object == "DEFAULT" || object == "USER" && Mentions(FoldASCII(w.rest), "role")
}
