package binlog

import (
	"context"
	"crypto/sha256"
	"fmt"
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
func (c *control) readableColumns(ctx context.Context, name source.TableName) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	rows, err := schema.QueryText(ctx, c.db, `SELECT COLUMN_NAME FROM information_schema.COLUMNS
		WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND PRIVILEGES LIKE '%select%' ORDER BY ORDINAL_POSITION`, name.Database, name.Table)
	return strings.Join(slices.Concat(rows...), "\x00"), err
}

// checkReadable refuses a watch of a table that the user may not read.
func (res *resolver) checkReadable(ctx context.Context, b *binding) (err error) {
	name := b.watch.Table
	d := res.tables[name]
	if d.readable == "" {
		d.readable, err = res.readableColumns(ctx, name)
		if err != nil {
			return err
		}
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
	readable, affected := map[source.TableName]string{}, map[source.TableName]bool{}
	for w, b := range r.bindings {
		if _, ok := readable[w.Table]; !ok {
			columns, err := s.readableColumns(ctx, w.Table)
			if schema.ErrorNumber(err) == mysql.ER_DBACCESS_DENIED_ERROR {
				return r.refusedAfterGrants(ctx, err)
			}
			if err != nil {
				return err
			}
			readable[w.Table] = columns
		}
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
