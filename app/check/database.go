package check

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/sync/mysql/binlog"
	"github.com/tiercel-cache/tiercel/sync/mysql/dsn"
	"github.com/tiercel-cache/tiercel/sync/mysql/loader"
	"github.com/tiercel-cache/tiercel/sync/mysql/role"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// queryTimeout bounds each question to a server.
const queryTimeout = 10 * time.Second

// A database is an open connection to the server under test.
type database struct {
	*Report
	dsn     *dsn.DSN
	db      *sql.DB
	server  schema.Server
	account string // quoted for GRANT
	tables  loader.Definitions
}

// connect returns nil if it has reported that the database cannot be used.
func connect(ctx context.Context, settings *config.MySQL, report *Report) *database {
	src, err := settings.DSN()
	if err != nil {
		report.add(problem, remedy{}, "%v", err)
		return nil
	}
	d := &database{Report: report, dsn: src, account: quoteAccount(src.User + "@%"), tables: loader.Definitions{}}
	if err := d.open(ctx, src); err != nil {
		d.explainRefusal(ctx, err)
		return nil
	}
	d.pass("%s at %s accepts %s", d.server, src.Addr, d.account)
	return d
}

func (d *database) open(ctx context.Context, src *dsn.DSN) (err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	d.db = schema.Open(src)
	var account string
	d.server, err = schema.ReadServer(ctx, d.db)
	if err == nil {
		err = d.db.QueryRowContext(ctx, "SELECT CURRENT_USER()").Scan(&account)
	}
	if err != nil {
		d.close()
		return err
	}
	d.account = quoteAccount(account)
	return nil
}

func (d *database) close() { _ = d.db.Close() } // nothing was written

func (d *database) ask(ctx context.Context, query string, args ...any) ([][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return schema.QueryText(ctx, d.db, query, args...)
}

func (d *database) explainRefusal(ctx context.Context, err error) {
	switch schema.LoginFailureOf(err) {
	case schema.BadCredentials:
		how := statements("check the user and password in mysql.url, and add ?tls=true if the account requires TLS; to make the account:",
			"CREATE USER "+d.account+" IDENTIFIED BY 'PASSWORD';", d.grantReplication())
		if d.dsn.Database != "" {
			how.fix = append(how.fix, d.grantSelect())
		}
		d.add(problem, how, "the database at %s refuses the login: %v", d.dsn.Addr, err)
	case schema.DatabaseDenied:
		// Without the database, the account's own name and the server's other problems can still be learnt.
		bare := *d.dsn
		bare.Database = ""
		opened := d.open(ctx, &bare) == nil
		d.add(problem, statements(d.grantSelect()), "the database %s does not exist, or %s may not read it", d.dsn.Database, d.account)
		d.dsn = &bare
		if opened {
			d.diagnose(ctx, nil)
			d.close()
		}
	case schema.NoDatabase:
		d.add(problem, remedy{fix: []string{"correct the name at the end of mysql.url"}}, "the server has no database %s", d.dsn.Database)
	case schema.NeedsTLS:
		d.add(problem, useTLS, "the database at %s accepts only encrypted connections", d.dsn.Addr)
	default:
		how := reachDatabase
		if _, unread := d.dsn.Password(); unread != nil || errors.Is(err, schema.ErrCleartext) {
			how = remedy{} // the error says it
		}
		d.add(problem, how, "cannot connect to the database at %s: %v", d.dsn.Addr, err)
	}
}

// diagnose reports on the server's binlog, and returns the problems of the watches.
func (d *database) diagnose(ctx context.Context, watches []*source.Watch) map[*source.Watch]error {
	rows, err := d.ask(ctx, `SHOW GLOBAL VARIABLES WHERE Variable_name IN ('log_bin', 'binlog_format', 'binlog_row_image')`)
	var found binlog.Diagnosis
	if err == nil {
		found, err = binlog.Diagnose(ctx, d.dsn, watches)
	}
	if err != nil {
		d.add(problem, reachDatabase, "the database stopped answering: %v", err)
		return nil
	}
	variables := map[string]string{}
	for _, row := range rows {
		variables[row[0]] = row[1]
	}
	d.judgeServer(found.Server, variables)
	return found.Watches
}

func (d *database) judgeServer(found error, variables map[string]string) {
	before := d.Problems()
	denied, logOff := errors.Is(found, binlog.ErrDenied), variables["log_bin"] != "ON"
	if denied {
		d.add(problem, statements(d.grantReplication()), "%s may not read the binlog", d.account)
	}
	refusal, refused := errors.AsType[*role.Error](found)
	if refused && len(refusal.Grants) > 0 && (!denied || refusal.Grants[0] != role.ReplicationGrants) {
		var grants []string
		for _, privileges := range refusal.Grants {
			grants = append(grants, d.grant(privileges))
		}
		d.add(problem, statements(grants...), "%s", refusal.Cause)
	}
	switch {
	case refused && len(refusal.Grants) == 0:
		how := usePrimary
		for _, fix := range refusal.Alternatives() {
			how.fix = slices.Concat(how.fix, []string{"or, " + fix})
		}
		d.add(problem, how, "%s, so its rows may be stale", refusal.Cause)
		return // the rest is to be asked of the primary
	case logOff:
		d.add(problem, turnBinlogOn, "the binlog is off, so nothing can be cached")
		return
	case found != nil && !denied && !refused:
		d.add(problem, remedy{}, "the binlog cannot be followed: %v", found)
	}
	if format := variables["binlog_format"]; format != "ROW" {
		d.add(problem, d.setVariable("binlog_format", "ROW"), "binlog_format is %s: each write that is logged as a statement can drop every cached key", format)
	}
	if d.Problems() == before {
		d.pass("the binlog is in ROW format, streams, and proves freshness")
	}
	if image := variables["binlog_row_image"]; image == "MINIMAL" {
		d.add(warning, d.setVariable("binlog_row_image", "FULL"),
			"binlog_row_image is %s: a change drops all of a policy's keys unless they are made of the primary key", image)
	}
}
