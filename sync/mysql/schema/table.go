package schema

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// Table is an immutable table definition.
type Table struct {
	Name        source.TableName
	View        bool
	Versioned   bool // MariaDB's system versioning, which logs a delete as an update
	Engine      string
	Columns     []*Column  // in table order
	Unique      [][]string // the columns of each unique index, the primary key first
	ForeignKeys []ForeignKey

	hidesColumns bool // it may have columns that the user is not shown, for want of a privilege on them
}

// ForeignKey is a reference from a table to its parent.
type ForeignKey struct {
	Columns       []string
	Parent        source.TableName
	ParentColumns []string
	OnDelete      Action
	OnUpdate      Action
}

// Action is what a change of the parent does to the rows that refer to it.
type Action uint8

// The actions of a ForeignKey.
const (
	Restrict Action = iota // nothing
	Cascade
	SetNull
	SetDefault
)

// Equal implements source.Definition.
func (t *Table) Equal(other source.Definition) bool { return reflect.DeepEqual(t, other) }

// HoldsFor reports whether what t says is true of a later definition, which may have more unique indexes.
func (t *Table) HoldsFor(later *Table) bool {
	if later == nil {
		return false
	}
	for _, key := range t.Unique {
		if !slices.ContainsFunc(later.Unique, func(other []string) bool { return slices.Equal(key, other) }) {
			return false
		}
	}
	alike := *later
	alike.Unique = t.Unique
	return t.Equal(&alike)
}

// Without returns the definition less some columns, with the rest numbered anew. It is only for comparing.
func (t *Table) Without(leftOut func(column string) bool) *Table {
	rest := *t
	rest.Columns = nil
	for _, c := range t.Columns {
		if !leftOut(c.Name) {
			moved := *c
			moved.Index = len(rest.Columns)
			rest.Columns = append(rest.Columns, &moved)
		}
	}
	return &rest
}

// ReadTable reads the definition of a table or view, and waits about patience for a lock on it.
// Any error but a misfit or a *source.LockedError means that the server could not be asked.
func ReadTable(ctx context.Context, db Querier, name source.TableName, patience time.Duration) (*Table, error) {
	return (*Alike)(nil).ReadTable(ctx, db, name, patience)
}

// ReadTable is like the package's ReadTable, but reuses the definition of a table that was created alike.
func (a *Alike) ReadTable(ctx context.Context, db Querier, name source.TableName, patience time.Duration) (*Table, error) {
	t, err := a.readTable(ctx, db, name, patience)
	if IsTransient(err) {
		return nil, err
	}
	switch ErrorNumber(err) {
	case 0:
		return t, err
	case mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_DB_ERROR, mysql.ER_WRONG_TABLE_NAME, mysql.ER_WRONG_DB_NAME, mysql.ER_TOO_LONG_IDENT:
		return nil, &source.MisfitError{Message: fmt.Sprintf("table %s does not exist: create it, or correct its name", name), Absent: true}
	default:
		return nil, &source.MisfitError{Message: fmt.Sprintf("table %s cannot be read: %v", name, err), Denied: IsDenied(err)}
	}
}

func (a *Alike) readTable(ctx context.Context, db Querier, name source.TableName, patience time.Duration) (*Table, error) {
	// This comes first because it waits for DDL that is logged but not yet
	// committed, which information_schema does not. It is denied for a view
	// even to those who may read it.
	created, showErr := showCreate(ctx, db, name, patience)
	if n := ErrorNumber(showErr); showErr != nil && n != mysql.ER_TABLEACCESS_DENIED_ERROR && n != mysql.ER_DBACCESS_DENIED_ERROR {
		return nil, showErr
	}
	if t := a.find(name, created); t != nil {
		return t, nil
	}
	about := func(columns, from, rest string) ([][]string, error) {
		return QueryText(ctx, db, "SELECT "+columns+" FROM information_schema."+from+
			" WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? "+rest, name.Database, name.Table)
	}
	kinds, err := about("TABLE_TYPE, ENGINE", "TABLES", "")
	if err != nil {
		return nil, err
	}
	if len(kinds) == 0 || showErr != nil && kinds[0][0] != "VIEW" {
		return nil, source.Denied("table %s does not exist or may not be read: check its name, then run GRANT SELECT ON %s TO the user in mysql.url", name, QuoteTable(name))
	}
	t := &Table{Name: name, View: kinds[0][0] == "VIEW", Versioned: kinds[0][0] == "SYSTEM VERSIONED", Engine: kinds[0][1]}

	columns, err := about(columnFields, "COLUMNS", "ORDER BY ORDINAL_POSITION")
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 && !t.View { // another privilege, such as SHOW VIEW, shows the table alone
		return nil, source.Denied("table %s may not be read: run GRANT SELECT ON %s TO the user in mysql.url", name, QuoteTable(name))
	}
	for _, fields := range columns {
		c := newColumn(fields)
		if unlabelled := (c.Kind == Enum || c.Kind == Set) && c.labels == nil; c.Kind == Text || unlabelled && c.Charset != "" && c.Charset != "binary" {
			c.charset, err = loadCharset(ctx, db, c.Charset)
			if err != nil {
				return nil, err
			}
		}
		c.HoldsJSON = c.Kind == JSON || showErr == nil && isCheckedAsJSON(created[0][1], c.Name)
		t.Columns = append(t.Columns, c)
	}
	if t.View {
		return t, nil
	}

	parts, err := about("INDEX_NAME, COLUMN_NAME", "STATISTICS", "AND NON_UNIQUE = 0 ORDER BY INDEX_NAME <> 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX")
	if err != nil {
		return nil, err
	}
	t.Unique = groupByIndex(parts)
	t.hidesColumns = t.lacksColumnOf(created[0][1])
	// With only SELECT, information_schema hides the actions of foreign keys.
	var ok bool
	t.ForeignKeys, ok = parseForeignKeys(created[0][1], name.Database)
	if !ok {
		return nil, source.Misfit("the foreign keys in SHOW CREATE TABLE %s cannot be read", QuoteTable(name))
	}
	a.keep(ctx, db, t, created[0][1])
	return t, nil
}

// groupByIndex turns ordered pairs of an index and a column into each index's columns.
func groupByIndex(parts [][]string) (indexes [][]string) {
	for i, part := range parts {
		if i == 0 || part[0] != parts[i-1][0] {
			indexes = append(indexes, nil)
		}
		last := &indexes[len(indexes)-1]
		*last = append(*last, part[1]) // "" for an expression, which matches no column
	}
	return indexes
}

// showCreate does its waiting in a SELECT. MariaDB's SHOW CREATE TABLE holds a lock while it waits,
// which can make a restore's ENABLE KEYS fail with a deadlock.
func showCreate(ctx context.Context, db Querier, name source.TableName, patience time.Duration) (created [][]string, err error) {
	show := func(ctx context.Context) (err error) {
		created, err = QueryText(ctx, db, "/*M! SET STATEMENT lock_wait_timeout = 0 FOR */ SHOW CREATE TABLE "+QuoteTable(name))
		return err
	}
	const attempts = 3 // since another lock may follow the one that was waited for
	for range attempts {
		err = AwaitUnlocked(ctx, db, patience, name)
		if err == nil {
			err = UnlessLocked(ctx, db, patience, show, name)
		}
		if !ranOutOfTime(err) {
			return created, err
		}
	}
	return nil, &source.LockedError{Table: name}
}

// HasColumn reports whether a table is known to have a column of this name and type still. It takes no lock that LOCK TABLES would block.
func HasColumn(ctx context.Context, db Querier, name source.TableName, c *Column) bool {
	rows, err := QueryText(ctx, db, "SELECT COLUMN_TYPE, COLLATION_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND COLUMN_NAME = ?",
		name.Database, name.Table, c.Name)
	return err == nil && len(rows) == 1 && rows[0][0] == c.Type && rows[0][1] == c.Collation
}

// isCheckedAsJSON finds what MariaDB makes of a JSON column, as it prints that with and without ANSI_QUOTES.
func isCheckedAsJSON(definition, column string) bool {
	return strings.Contains(definition, "CHECK (json_valid("+sqltext.Quote(column)+"))") ||
		strings.Contains(definition, `CHECK (json_valid("`+strings.ReplaceAll(column, `"`, `""`)+`"))`)
}

// lacksColumnOf reports whether a CREATE TABLE has an item that is neither one of t's columns nor a key or constraint.
func (t *Table) lacksColumnOf(definition string) bool {
	isKey := func(s scanner) bool {
		return s.accept("PERIOD", "FOR") || s.accept("VECTOR", "KEY") ||
			slices.ContainsFunc([]string{"PRIMARY", "UNIQUE", "KEY", "FULLTEXT", "SPATIAL", "CONSTRAINT"}, func(word string) bool { return s.accept(word) })
	}
	for s, depth := (scanner{rest: definition}), 0; s.rest != ""; {
		switch {
		case s.accept("("):
			depth++
		case s.accept(")"):
			if depth--; depth == 0 {
				return false
			}
			continue
		case !s.accept(","):
			s.next()
			continue
		}
		if depth == 1 && !isKey(s) {
			if name := s.next().text; !slices.ContainsFunc(t.Columns, func(c *Column) bool { return c.Name == name }) {
				return true
			}
		}
	}
	return true
}

func parseForeignKeys(definition, database string) (keys []ForeignKey, ok bool) {
	s := scanner{rest: definition}
	for s.rest != "" {
		if !s.accept("FOREIGN", "KEY") {
			s.next()
			continue
		}
		key := ForeignKey{Columns: s.list()}
		if !s.accept("REFERENCES") {
			return nil, false
		}
		key.Parent = s.name(database)
		key.ParentColumns = s.list()
		if s.accept("MATCH") {
			s.next()
		}
		if s.accept("ON", "DELETE") {
			key.OnDelete = s.action()
		}
		if s.accept("ON", "UPDATE") {
			key.OnUpdate = s.action()
		}
		keys = append(keys, key)
	}
	return keys, !s.broken
}

func (s *scanner) action() Action {
	switch {
	case s.accept("CASCADE"):
		return Cascade
	case s.accept("SET", "NULL"):
		return SetNull
	case s.accept("SET", "DEFAULT"):
		return SetDefault
	case !s.accept("RESTRICT") && !s.accept("NO", "ACTION"):
		s.broken = true
	}
	return Restrict
}

// Column finds a column, ignoring case, or returns a *source.MisfitError.
func (t *Table) Column(name string) (*Column, error) {
	var names []string
	for _, c := range t.Columns {
		if strings.EqualFold(c.Name, name) {
			return c, nil
		}
		names = append(names, c.Name)
	}
	return nil, source.Misfit("table %s has no column %q: use one of %s", t.Name, name, strings.Join(names, ", "))
}

// Inputs returns the stored columns that decide the values of the named ones: those themselves, and in place of a
// virtual column, whose logged value may not have been computed, those that it is made of. It is nil if they are not all known.
func (t *Table) Inputs(names []string) []*Column {
	inputs := []*Column{}
	for _, name := range names {
		c, err := t.Column(name)
		if err != nil || c.Expression != "" && t.hidesColumns {
			return nil
		}
		if !slices.Contains(inputs, c) {
			inputs = append(inputs, c)
		}
	}
	for i := 0; i < len(inputs); i++ {
		expression := strings.ToLower(inputs[i].Expression)
		for _, c := range t.Columns {
			if expression != "" && mayName(expression, strings.ToLower(c.Name)) && !slices.Contains(inputs, c) {
				inputs = append(inputs, c)
			}
		}
	}
	return slices.DeleteFunc(inputs, func(c *Column) bool { return c.Expression != "" })
}

// mayName reports whether an expression that the server printed may refer to a column. Servers differ in how they
// quote names and escape strings there, so it looks for the name as a word, and takes an unusual one to be present.
func mayName(expression, column string) bool {
	isBreak := func(r rune) bool { return r >= utf8.RuneSelf || !IsWordByte(byte(r)) }
	return strings.ContainsFunc(column, isBreak) || slices.Contains(strings.FieldsFunc(expression, isBreak), column)
}

// KeyColumn is Column, but also refuses a type that has no canonical form (JSON, spatial, vector).
func (t *Table) KeyColumn(name string) (*Column, error) {
	c, err := t.Column(name)
	if err == nil && (c.Kind == Opaque || c.Kind == JSON) {
		return nil, source.Misfit("column %s of %s has type %s, which cannot be part of a key: use a generated column of the part you need", c.Name, t.Name, c.Type)
	}
	return c, err
}
