package statement

import (
	"strings"

	"github.com/tiercel-cache/tiercel/sync/mysql/unlogged"
)

// DDLCounters names the server's counters without their "Com_". A statement counts as it starts, whether
// or not it succeeds or is logged, and also if its table is temporary.
var DDLCounters = map[string]unlogged.Kind{
	"create_table": unlogged.Create, "drop_table": unlogged.Drop, "drop_db": unlogged.Drop,
	"alter_table": unlogged.Alter, "truncate": unlogged.Truncate, "rename_table": unlogged.Rename,
	"create_view": unlogged.ViewOrFunction, "drop_view": unlogged.ViewOrFunction,
	"create_function": unlogged.ViewOrFunction, "drop_function": unlogged.ViewOrFunction,
}

// CountedAs returns the kind that the server counted a logged statement as.
func CountedAs(statement []byte, mariaDB bool) (kind unlogged.Kind, counted bool) {
	w := words{statement}
	verb := w.next()
	if verb == "TRUNCATE" {
		return unlogged.Truncate, true
	}
	if verb != "CREATE" && verb != "ALTER" && verb != "DROP" && verb != "RENAME" {
		return 0, false
	}
	switch object, temporary := w.object(); {
	case temporary && mariaDB: // it has counters of its own
		return 0, false
	case object == "VIEW":
		return unlogged.ViewOrFunction, true
	case object == "DATABASE", object == "SCHEMA":
		return unlogged.Drop, verb == "DROP"
	default:
		kind, counted = DDLCounters[strings.ToLower(verb+"_"+strings.TrimSuffix(object, "S"))]
		return kind, counted
	}
}
