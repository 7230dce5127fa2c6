package schema

import (
	"context"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// ListTables is a shard.Lister for the tables and views that the user can see. It opens none, so no lock holds it up.
func ListTables(ctx context.Context, db Querier, database, table string) (names []sqltext.Name, ignoresCase bool, err error) {
	// Whether a backslash escapes depends on sql_mode, and listing too much does no harm.
	widen := strings.NewReplacer(`\`, "%").Replace
	where, args := "TABLE_SCHEMA = DATABASE()", []any{widen(table)}
	switch {
	case strings.Contains(database, "%"):
		where, args = "TABLE_SCHEMA LIKE ?", append(args, widen(database))
	case database != "":
		where, args = "TABLE_SCHEMA = ?", append(args, database)
	}
	rows, err := QueryText(ctx, db, "SELECT TABLE_SCHEMA, TABLE_NAME, @@lower_case_table_names <> 0 FROM information_schema.TABLES WHERE TABLE_NAME LIKE ? AND "+where, args...)
	for _, row := range rows {
		names, ignoresCase = append(names, sqltext.Name{Database: row[0], Name: row[1]}), row[2] == "1"
	}
	return names, ignoresCase, err
}

// TablesPerQuery is the most that AboutTables should be given.
const TablesPerQuery = 64

// AboutTables returns what follows SELECT in a query of one view of information_schema for some tables, which
// may be in different databases. Each row starts with the database and the table.
func (s Server) AboutTables(columns, view, condition string, names []source.TableName) (query string, args []any) {
	from := "TABLE_SCHEMA, TABLE_NAME, " + columns + " FROM information_schema." + view + " WHERE " + condition
	var databases, pairs []any
	tables := map[any][]any{}
	for _, name := range names {
		if tables[name.Database] == nil {
			databases = append(databases, name.Database)
		}
		tables[name.Database], pairs = append(tables[name.Database], name.Table), append(pairs, name.Database, name.Table)
	}
	list := func(item string, n int) string { return "(" + item + strings.Repeat(", "+item, n-1) + ")" }
	if !s.MariaDB && len(databases) > 1 {
		// MySQL spends far longer on planning such a query than on a table.
		query = from + " AND TABLE_SCHEMA IN " + list("?", len(databases)) + " AND (TABLE_SCHEMA, TABLE_NAME) IN " + list("(?, ?)", len(names))
		return query, append(databases, pairs...)
	}
	var parts []string // MariaDB reads every database's directory unless it is given one name
	for _, database := range databases {
		parts = append(parts, from+" AND TABLE_SCHEMA = ? AND TABLE_NAME IN "+list("?", len(tables[database])))
		args = append(append(args, database), tables[database]...)
	}
	return strings.Join(parts, " UNION ALL SELECT "), args
}

// IsAbout reports whether a row of AboutTables concerns a table.
func (s Server) IsAbout(row []string, name source.TableName) bool {
	return s.SameName(row[0], name.Database) && s.SameName(row[1], name.Table)
}
