package binlog

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// grantsDigest changes with the privileges of the user and of its roles. The text itself may hold a password's hash.
type grantsDigest [sha256.Size]byte

func (c *control) readGrants(ctx context.Context) (grantsDigest, error) {
	rows, err := c.ask(ctx, "SHOW GRANTS")
	// A refusal is an answer too, as after a role of the session has been dropped.
	refusal := schema.ErrorNumber(err)
	if err != nil && refusal == 0 {
		return grantsDigest{}, err
	}
	return digestGrants(rows, refusal), nil
}

func digestGrants(rows [][]string, refusal uint16) grantsDigest {
	lines := slices.Concat(rows...)
	slices.Sort(lines)
	return sha256.Sum256(fmt.Append(nil, refusal, lines))
}

// readableColumns lists the columns that the user may SELECT. Any privilege on a table lets it see the definition.
func (c *control) readableColumns(ctx context.Context, names ...source.TableName) (map[source.TableName]string, error) {
	readable := map[source.TableName]string{}
	for batch := range inBatches(names) {
		query, args := c.server.AboutTables("COLUMN_NAME, ORDINAL_POSITION", "COLUMNS", "PRIVILEGES LIKE '%select%'", batch)
		brief, cancel := context.WithTimeout(ctx, c.timeout)
		rows, err := schema.QueryText(brief, c.db, "SELECT "+query+" ORDER BY 4", args...)
		cancel()
		if err != nil {
			return nil, err
		}
		for _, name := range batch {
			var columns []string
			for _, row := range rows {
				if c.server.IsAbout(row, name) {
					columns = append(columns, row[2])
				}
			}
			readable[name] = strings.Join(columns, "\x00")
		}
	}
	return readable, nil
}

// checkReadable refuses a watch of a table that the user may not read.
func (res *resolver) checkReadable(ctx context.Context, b *binding) error {
	name := b.watch.Table
	d := res.tables[name]
	if d.readable == "" {
		readable, err := res.readableColumns(ctx, name)
		if err != nil {
			return err
		}
		d.readable = readable[name]
		res.tables[name] = d
	}
	b.readable = d.readable
	if b.readable == "" {
		return source.Denied("table %s may not be read: run GRANT SELECT ON %s TO the user in mysql.url", name, schema.QuoteTable(name))
	}
	return nil
}

// applyGrants redefines the watches of the tables in which other columns can now be read.
func (r *reader) applyGrants(ctx context.Context, grants grantsDigest) error {
	if grants == r.grants && !r.rolesChanged {
		return nil
	}
	s := r.session
	// An open session keeps its roles, and its privileges on the server and on its database.
	s.pool.RetireConnections()
	watched, affected := map[source.TableName]bool{}, map[source.TableName]bool{}
	for w := range r.bindings {
		watched[w.Table] = true
	}
	readable, err := s.readableColumns(ctx, slices.Collect(maps.Keys(watched))...)
	if schema.ErrorNumber(err) == mysql.ER_DBACCESS_DENIED_ERROR {
		return r.refusedAfterGrants(ctx, err)
	}
	if err != nil {
		return err
	}
	for w, b := range r.bindings {
		// A problem with a table that could be seen is left to be retried.
		if t := r.tables[w.Table]; readable[w.Table] != b.readable && (b.problem == nil || t == nil || t.Stats.Engine == "") {
			affected[w.Table] = true
		}
	}
	if err := r.redefineUnlogged(ctx, affected); err != nil {
		return err
	}
	r.grants, r.rolesChanged, r.indirections.useless = grants, false, nil
	s.wantWatches.Wake()
	return nil
}

// refusedAfterGrants drops everything, since the user can no longer open its database.
func (r *reader) refusedAfterGrants(ctx context.Context, refusal error) error {
	r.startUnlogged()
	if err := r.everything(ctx, "the user's privileges have changed"); err != nil {
		return err
	}
	return gapError{explainConnection(refusal, r.session.pool.DSN)}
}
