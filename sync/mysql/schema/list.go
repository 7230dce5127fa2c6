package schema

import (
	"context"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/sqltext"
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
