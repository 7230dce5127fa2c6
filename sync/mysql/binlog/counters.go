package binlog

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ddlKind groups the statements that can change a table's rows or definition.
type ddlKind int

const (
	ddlCreate ddlKind = iota
	ddlDrop
	ddlAlter
	ddlTruncate
	ddlRename
	ddlViewOrFunction
	ddlKinds
)

// ddlCounts has a number of statements for each kind.
type ddlCounts [ddlKinds]int64

// ddlCounters names the server's counters without their "Com_". A statement counts as it starts, whether
// or not it succeeds or is logged, and also if its table is temporary.
var ddlCounters = map[string]ddlKind{
	"create_table": ddlCreate, "drop_table": ddlDrop, "drop_db": ddlDrop,
	"alter_table": ddlAlter, "truncate": ddlTruncate, "rename_table": ddlRename,
	"create_view": ddlViewOrFunction, "drop_view": ddlViewOrFunction,
	"create_function": ddlViewOrFunction, "drop_function": ddlViewOrFunction,
}

var countersQuery = "SHOW GLOBAL STATUS WHERE Variable_name IN ('Innodb_rows_inserted', 'Handler_write', " +
	"'Com_change_master', 'Com_change_replication_source', 'Com_" +
	strings.Join(slices.Sorted(maps.Keys(ddlCounters)), "', 'Com_") + "')"

// counters is what the server has done since it started.
type counters struct {
	DDL      ddlCounts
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
func countedAs(statement []byte, mariaDB bool) (kind ddlKind, counted bool) {
	w := words{statement}
	verb := w.next()
	if verb == "TRUNCATE" {
		return ddlTruncate, true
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
			return ddlViewOrFunction, true
		case object == "DATABASE", object == "SCHEMA":
			return ddlDrop, verb == "DROP"
		default:
			kind, counted = ddlCounters[strings.ToLower(verb+"_"+strings.TrimSuffix(object, "S"))]
			return kind, counted
		}
	}
}

// outstandingFor is how long a statement that the log has not shown is expected to take effect. It may
// be waiting for a lock.
const outstandingFor = 10 * time.Minute

// ddlBalance compares the statements that the server has counted with those in the log. Only changes
// of the difference mean anything, since the two counts start at different times.
type ddlBalance struct {
	logged   ddlCounts
	unlogged ddlCounts // counted less logged, at the last comparison
	lowest   ddlCounts // what unlogged would be with no statement outstanding
	roseAt   [ddlKinds]time.Duration
}

func (c ddlCounts) less(other ddlCounts) ddlCounts {
	for kind := range c {
		c[kind] -= other[kind]
	}
	return c
}

func (b *ddlBalance) update(unlogged ddlCounts, now time.Duration) {
	for kind, n := range unlogged {
		if n > b.unlogged[kind] {
			b.roseAt[kind] = now
		}
		if n < b.lowest[kind] || now-b.roseAt[kind] > outstandingFor {
			b.lowest[kind] = n
		}
	}
	b.unlogged = unlogged
}

// outstanding reports whether a statement of this kind has lately been counted, and not logged.
func (b *ddlBalance) outstanding(kind ddlKind) bool { return b.unlogged[kind] > b.lowest[kind] }

func (b *ddlBalance) anyOutstanding() bool { return b.unlogged != b.lowest }
