package binlog

import (
	"bytes"
	"context"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/mysql/wire"
)

// effect is what a logged statement can do to tables. Statements are not
// parsed: their first words say what they are, and DDL is taken to change
// every table whose name occurs anywhere in it. What is not listed here may change anything.
type effect uint8

const (
	changesAnything effect = iota // any row and any definition
	changesAnyRow
	changesNamedTables
	changesNamedDatabase
	changesNothing
	opensTransaction
	endsTransaction
	controlsXA
)

var effectByVerb = map[string]effect{
	"COMMIT": endsTransaction, "XA": controlsXA,
	"INSERT": changesAnyRow, "UPDATE": changesAnyRow, "DELETE": changesAnyRow, "REPLACE": changesAnyRow,
	"LOAD": changesAnyRow, "SELECT": changesAnyRow, "WITH": changesAnyRow, "DO": changesAnyRow,
	"TRUNCATE": changesNamedTables, "REPAIR": changesNamedTables,
	"OPTIMIZE":  changesNamedTables, // it moves CREATE_TIME, which would otherwise look like the start of a restore
	"SAVEPOINT": changesNothing, "GRANT": changesNothing, "REVOKE": changesNothing, "FLUSH": changesNothing,
}

// effectByPhrase is for verbs that say too little alone: MariaDB's ANALYZE UPDATE runs the update.
var effectByPhrase = map[[2]string]effect{
	{"BEGIN", ""}: opensTransaction, {"ROLLBACK", ""}: endsTransaction,
	{"ROLLBACK", "TO"}: changesNothing, {"RELEASE", "SAVEPOINT"}: changesNothing,
	{"SET", "PASSWORD"}: changesNothing, {"SET", "DEFAULT"}: changesNothing,
	{"ANALYZE", "TABLE"}: changesNothing, {"ANALYZE", "TABLES"}: changesNothing,
}

// effectByObject is for CREATE, ALTER, DROP and RENAME. Views, functions and the procedures
// that functions call are absent: the queries that use them need not watch them.
var effectByObject = map[string]effect{
	"TABLE": changesNamedTables, "TABLES": changesNamedTables, "INDEX": changesNamedTables, "SEQUENCE": changesNamedTables,
	"DATABASE": changesNamedDatabase, "SCHEMA": changesNamedDatabase,
	"USER": changesNothing, "ROLE": changesNothing, "TRIGGER": changesNothing, "EVENT": changesNothing,
}

var objectModifiers = map[string]bool{
	"OR": true, "REPLACE": true, "TEMPORARY": true, "UNIQUE": true, "FULLTEXT": true, "SPATIAL": true, "ONLINE": true, "IGNORE": true,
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

func classify(statement []byte) effect {
	if string(statement) == "BEGIN" {
		return opensTransaction
	}
	w := words{statement}
	switch verb := w.next(); verb {
	case "CREATE", "ALTER", "DROP", "RENAME":
		object := w.next()
		for ; objectModifiers[object] || object == "DEFINER"; object = w.next() {
			if object == "DEFINER" {
				w.skipDefiner()
			}
		}
		if verb == "CREATE" && object == "TABLE" && runsQuery(foldASCII(w.rest)) {
			return changesAnything // its functions may write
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
	return mentions(rest, "select") || queryWithoutSelect.MatchString(quotedText.ReplaceAllString(rest, " "))
}

// foldASCII leaves other bytes alone, since a statement is in its client's charset.
func foldASCII(text []byte) string {
	folded := bytes.Clone(text)
	for i, b := range folded {
		if b >= 'A' && b <= 'Z' {
			folded[i] += 'a' - 'A'
		}
	}
	return string(folded)
}

// mentions reports whether a folded statement may hold the name.
func mentions(statement, name string) bool {
	beyondASCII := func(r rune) bool { return r >= utf8.RuneSelf }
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

func (r *reader) readStatement(ctx context.Context, body []byte, compressed bool) (err error) {
	c := wire.Cursor{Rest: body}
	c.Bytes(8) // thread and duration
	databaseSize := c.Uint(1)
	c.Bytes(2) // error code
	c.Bytes(c.Uint(2))
	database := c.Bytes(databaseSize)
	if c.Bytes(1); c.Short {
		return errMalformed
	}
	statement := c.Rest
	if compressed {
		if statement, err = r.inflateMariaDB(statement); err != nil {
			return err
		}
	}
	if !r.session.server.MariaDB && bytes.Contains(statement, []byte("/*M!")) {
		statement = bytes.ReplaceAll(statement, []byte("/*M!"), []byte("/*M ")) // only MariaDB runs such a comment
	}
	r.noteStatement(statement)
	switch e := classify(statement); e {
	case opensTransaction:
		r.multi = true
	case endsTransaction:
		r.multi = false
	case controlsXA:
		w := words{statement}
		w.next()
		verb := w.next()
		return r.readXA(ctx, verb, string(bytes.TrimSpace(w.rest)))
	case changesAnyRow:
		err = r.loggedAsStatement(ctx)
	case changesAnything:
		if err = r.everything(ctx, "a statement was logged that may affect any table"); err == nil {
			err = r.redefine(ctx, func(schema.Name) bool { return true })
		}
	case changesNamedTables, changesNamedDatabase:
		folded := foldASCII(statement)
		err = r.redefine(ctx, func(name schema.Name) bool {
			named := mentions(folded, name.Database)
			if e == changesNamedDatabase {
				return named
			}
			return (named || strings.EqualFold(string(database), name.Database)) && mentions(folded, name.Table)
		})
	case changesNothing:
	}
	if !r.multi {
		r.finish()
	}
	return err
}
