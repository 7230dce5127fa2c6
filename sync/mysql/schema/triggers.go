package schema

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/sync/source"
)

// Indirection is how much more than a table itself a statement that names it may change.
type Indirection uint8

// The values, from the one that may change the most to the one that may change the least.
const (
	MayBeView       Indirection = iota // reading it may call a function
	MayHaveTriggers                    // reading it changes nothing
	NoTriggers                         // writing it changes only itself, and what it cascades to
)

// ReadIndirection asks a session, whose SHOW GRANTS gave the lines in grants. It does not wait for locks.
func ReadIndirection(ctx context.Context, conn *sql.Conn, grants []string, name source.TableName) (Indirection, error) {
	const noWait = "/*M! SET STATEMENT lock_wait_timeout = 0 FOR */ "
	kinds, err := QueryText(ctx, conn, noWait+"SELECT TABLE_TYPE FROM information_schema.TABLES WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?", name.Database, name.Table)
	if err != nil || len(kinds) != 1 || kinds[0][0] != "BASE TABLE" && kinds[0][0] != "SYSTEM VERSIONED" {
		return MayBeView, err
	}
	// MariaDB answers with a warning and no rows for a table that it cannot open.
	warned := func() bool {
		var warnings int
		err = conn.QueryRowContext(ctx, "SELECT @@warning_count").Scan(&warnings)
		return err != nil || warnings > 0
	}
	if warned() {
		return MayBeView, err
	}
	if !grantsTrigger(grants, name) { // without which the server lists none
		return MayHaveTriggers, nil
	}
	triggers, err := QueryText(ctx, conn, noWait+"SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = ? AND EVENT_OBJECT_TABLE = ?", name.Database, name.Table)
	if err != nil || len(triggers) > 0 || warned() {
		return MayHaveTriggers, err
	}
	return NoTriggers, nil
}

// grantsTrigger reports whether the lines of SHOW GRANTS surely give the TRIGGER privilege on a table.
func grantsTrigger(grants []string, name source.TableName) bool {
	escaped := strings.NewReplacer(`\`, `\\`, "_", `\_`, "%", `\%`).Replace(name.Database)
	onDatabase, granted := map[string]bool{}, false
	for _, line := range grants {
		s := scanner{rest: line}
		if s.accept("REVOKE") { // MySQL's partial revokes
			return false
		}
		hasTrigger := false
		for s.rest != "" && !s.accept("ON") {
			if s.accept("(") { // columns, whose names may be unquoted
				for s.rest != "" && !s.accept(")") {
					s.next()
				}
			} else if t := s.next(); t.kind == wordToken && slices.Contains([]string{"TRIGGER", "ALL"}, t.text) {
				hasTrigger = true
			}
		}
		if s.accept("*", ".", "*") {
			granted = granted || hasTrigger
		} else if database := s.next().text; s.accept(".", "*") {
			onDatabase[database] = onDatabase[database] || hasTrigger
		} else if s.accept(".") && database == name.Database && s.next().text == name.Table {
			granted = granted || hasTrigger
		}
	}
	// Of the patterns that match a database, the server applies only the most specific.
	if hasTrigger, listed := onDatabase[escaped]; listed {
		return granted || hasTrigger
	}
	return granted || onDatabase[name.Database]
}
