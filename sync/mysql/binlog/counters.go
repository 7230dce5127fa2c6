package binlog

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tiercel-cache/tiercel/sync/mysql/unlogged"
)

// ddlCounters names the server's counters without their "Com_". A statement counts as it starts, whether
// or not it succeeds or is logged, and also if its table is temporary.
var ddlCounters = map[string]unlogged.Kind{
	"create_table": unlogged.Create, "drop_table": unlogged.Drop, "drop_db": unlogged.Drop,
	"alter_table": unlogged.Alter, "truncate": unlogged.Truncate, "rename_table": unlogged.Rename,
	"create_view": unlogged.ViewOrFunction, "drop_view": unlogged.ViewOrFunction,
	"create_function": unlogged.ViewOrFunction, "drop_function": unlogged.ViewOrFunction,
}

var countersQuery = "SHOW GLOBAL STATUS WHERE Variable_name IN ('Innodb_rows_inserted', 'Handler_write', " +
	"'Com_change_master', 'Com_change_replication_source', 'Com_" +
	strings.Join(slices.Sorted(maps.Keys(ddlCounters)), "', 'Com_") + "')"

// counters is what the server has done since it started.
type counters struct {
	DDL      unlogged.Counts
	Inserted int64 // at least the rows inserted into InnoDB tables
	Channels int64 // the statements that pointed it at a source to replicate from
}

func (c *control) readCounters(ctx context.Context) (counters, error) {
	values, err := c.askValues(ctx, countersQuery)
	var read counters
	for name, kind := range ddlCounters {
		read.DDL[kind] += parseCount(values["com_"+name])
	}
	inserted, ok := values["innodb_rows_inserted"]
	if !ok { // from MariaDB 10.10
		inserted = values["handler_write"]
	}
	read.Channels = parseCount(values["com_change_master"]) + parseCount(values["com_change_replication_source"])
	read.Inserted = parseCount(inserted)
	return read, err
}

// parseCount takes NULL for 0.
func parseCount(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// countedAs returns the kind that the server counted a logged statement as.
func countedAs(statement []byte, mariaDB bool) (kind unlogged.Kind, counted bool) {
	w := words{statement}
	verb := w.next()
	if verb == "TRUNCATE" {
		return unlogged.Truncate, true
	}
	if verb != "CREATE" && verb != "ALTER" && verb != "DROP" && verb != "RENAME" {
		return 0, false
	}
	for {
		switch object := w.next(); {
		case object == "TEMPORARY" && mariaDB: // it has counters of its own
			return 0, false
		case object == "DEFINER":
			w.skipDefiner()
		case object == "ALGORITHM":
			w.rest = w.rest[min(1, len(w.rest)):] // the server writes no space around its =
			w.next()
		case object == "SQL":
			w.next() // SECURITY
			w.next()
		case objectModifiers[object], object == "AGGREGATE":
		case object == "VIEW":
			return unlogged.ViewOrFunction, true
		case object == "DATABASE", object == "SCHEMA":
			return unlogged.Drop, verb == "DROP"
		default:
			kind, counted = ddlCounters[strings.ToLower(verb+"_"+strings.TrimSuffix(object, "S"))]
			return kind, counted
		}
	}
}
