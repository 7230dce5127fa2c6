package binlog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/mysql/statement"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// indirections holds what the server has said of the tables that DML names.
//
// An answer describes the present triggers and views, while the statement ran earlier. So the watermark waits
// until the log is applied as far as the answer, and DDL on the way there changes everything.
type indirections struct {
	known map[source.TableName]schema.Indirection
	until position // the log's end just after the last answer; a later statement needs a new one
	// An answer that is of no use is kept for a while, so that a server which logs only statements is not asked about each.
	useless   map[source.TableName]bool
	uselessAt time.Duration
}

func (i *indirections) forget() { *i = indirections{} }

// readDML handles DML that is logged as text, which hides what triggers, views and functions wrote.
func (r *reader) readDML(ctx context.Context, e statement.Event) error {
	databases := e.Databases()
	if databases != nil && !slices.ContainsFunc(databases, func(name string) bool { return r.databases[strings.ToLower(name)] }) {
		return nil
	}
	written, used, ok := e.Tables()
	// From MySQL 9.6 a cascade may fire triggers. There is no list of databases if one is possible.
	if server := r.session.server; !ok || databases == nil && !server.MariaDB && server.Version >= 90600 {
		return r.unknownDML(ctx, "")
	}
	for _, name := range used {
		needed := schema.MayHaveTriggers
		if slices.Contains(written, name) {
			needed = schema.NoTriggers
		}
		if !r.hasIndirection(ctx, name, needed) {
			return r.unknownDML(ctx, fmt.Sprintf(", or, if %s is a table without triggers, GRANT TRIGGER ON %s to the user in mysql.url so that it can see that",
				name, schema.QuoteTable(name)))
		}
	}
	for _, name := range written {
		if p := r.planOf(name); p != nil {
			r.warnOfDML("a change to " + name.String() + " was logged as a statement, which drops all the keys that depend on it: set binlog_format=ROW")
			if err := r.unknownRows(ctx, p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) unknownDML(ctx context.Context, otherFix string) error {
	reason := "a change was logged as a statement, which drops every cached key: set binlog_format=ROW" + otherFix
	r.warnOfDML(reason)
	return r.everything(ctx, reason)
}

func (r *reader) warnOfDML(message string) {
	if !r.warnedDML {
		r.warnedDML = true
		r.session.logger.Warn(message)
	}
}

// hasIndirection reports whether a table is known to be at least as plain as needed.
func (r *reader) hasIndirection(ctx context.Context, name source.TableName, needed schema.Indirection) bool {
	if name.Database == "mysql" && strings.HasPrefix(name.Table, "rds_") { // Amazon's own, and that database can have no triggers
		return true
	}
	i, now := &r.indirections, r.session.now()
	if !r.at.before(i.until) {
		i.known = map[source.TableName]schema.Indirection{}
	}
	if i.useless == nil || now-i.uselessAt > retryProblemsEvery {
		i.useless, i.uselessAt = map[source.TableName]bool{}, now
	}
	answer, asked := i.known[name]
	if !asked && !i.useless[name] {
		var end position
		if answer, end = r.askIndirection(ctx, name); answer >= needed {
			i.known[name], i.until, r.definedAt = answer, end, end
			r.session.tracker.holdWatermark(end)
		} else {
			i.useless[name] = true
		}
	}
	return answer >= needed
}

// askIndirection takes a failure for the worst answer.
func (r *reader) askIndirection(ctx context.Context, name source.TableName) (schema.Indirection, position) {
	s := r.session
	answer, err := s.readIndirection(ctx, name, r.grants)
	if err != nil {
		return schema.MayBeView, position{}
	}
	log, err := s.readLog(ctx)
	if err != nil {
		return schema.MayBeView, position{}
	}
	return answer, log.end
}

// readIndirection trusts SHOW GRANTS only if it is as it was when the connections were last replaced,
// since it shows privileges that an older session does not have.
func (c *control) readIndirection(ctx context.Context, name source.TableName, inForce grantsDigest) (schema.Indirection, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	conn, err := c.db.Conn(ctx)
	if err != nil {
		return schema.MayBeView, err
	}
	defer func() { _ = conn.Close() }()
	rows, err := schema.QueryText(ctx, conn, "SHOW GRANTS")
	if err != nil || digestGrants(rows, 0) != inForce {
		return schema.MayBeView, err
	}
	return schema.ReadIndirection(ctx, conn, slices.Concat(rows...), name)
}

// doubtIndirections is for DDL that may add or remove a trigger or a view.
func (r *reader) doubtIndirections(ctx context.Context) error {
	early := r.at.before(r.indirections.until)
	r.indirections.forget()
	if early {
		return r.everything(ctx, "DDL followed a change that was logged as a statement, so it is not known what that wrote")
	}
	return nil
}
