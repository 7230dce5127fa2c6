package binlog

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tiercel-cache/tiercel/sync/mysql/statement"
	"github.com/tiercel-cache/tiercel/sync/mysql/unlogged"
)

var countersQuery = "SHOW GLOBAL STATUS WHERE Variable_name IN ('Innodb_rows_inserted', 'Handler_write', " +
	"'Com_change_master', 'Com_change_replication_source', 'Com_" +
	strings.Join(slices.Sorted(maps.Keys(statement.DDLCounters)), "', 'Com_") + "')"

// counters is what the server has done since it started.
type counters struct {
	DDL      unlogged.Counts
	Inserted int64 // at least the rows inserted into InnoDB tables
	Channels int64 // the statements that pointed it at a source to replicate from
}

func (c *control) readCounters(ctx context.Context) (counters, error) {
	values, err := c.askValues(ctx, countersQuery)
	var read counters
	for name, kind := range statement.DDLCounters {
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
