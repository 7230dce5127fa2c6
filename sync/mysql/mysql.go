// Package mysql is the source.Database for MySQL and MariaDB. It puts together the packages below it,
// which alone use a database driver.
package mysql

import (
	"context"
	"database/sql"
	"log/slog"
	"time"

	"github.com/tiercel-cache/tiercel/internal/memory"
	"github.com/tiercel-cache/tiercel/internal/sqltext"
	"github.com/tiercel-cache/tiercel/policy"
	"github.com/tiercel-cache/tiercel/sync/limit"
	"github.com/tiercel-cache/tiercel/sync/mysql/binlog"
	"github.com/tiercel-cache/tiercel/sync/mysql/dsn"
	"github.com/tiercel-cache/tiercel/sync/mysql/loader"
	"github.com/tiercel-cache/tiercel/sync/mysql/pool"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/source"
)

// spareConnections serve planning and scans, beside the queries for keys.
const spareConnections = 4

// Config sets up a Database.
type Config struct {
	DSN    *dsn.DSN
	MaxLag time.Duration
	Limits limit.Limits
	// MaxBytes bounds the values of one query. They and the binlog's large events are reserved in Memory, if it is set.
	MaxBytes int
	Memory   *memory.Budget
	Logger   *slog.Logger
}

type database struct {
	*pool.Pool
	*loader.Loader
	cfg Config
	db  *sql.DB
	// settingsDB keeps the check of the server's settings from waiting behind slow loads.
	settingsDB *sql.DB
	settings   *loader.Loader
}

// Open returns a Database that connects on first use.
func Open(cfg Config) source.Database {
	timeout := cfg.Limits.QueryTimeout
	p := pool.New(schema.Connector{DSN: cfg.DSN, Timeout: timeout}, cfg.MaxLag)
	d := &database{Pool: p, cfg: cfg, db: p.OpenDB(), settingsDB: p.OpenDB()}
	d.db.SetMaxOpenConns(cfg.Limits.Peak() + spareConnections)
	d.db.SetMaxIdleConns(cfg.Limits.MaxQueries)
	d.db.SetConnMaxIdleTime(time.Minute)
	d.Loader, d.settings = loader.New(d.db, cfg.DSN, timeout, cfg.MaxBytes), loader.New(d.settingsDB, cfg.DSN, timeout, cfg.MaxBytes)
	if cfg.Memory != nil {
		d.Admit, d.Memory = cfg.Memory.Admit, cfg.Memory
	}
	return d
}

func (d *database) Log() source.Log {
	f := binlog.New(d.Pool, d.cfg.Logger)
	f.Memory = d.cfg.Memory
	return f
}

func (d *database) Ping(ctx context.Context) error {
	err := d.db.PingContext(ctx)
	if source.IsMisfit(schema.Classify(err)) {
		return source.Denied("mysql.url: %v; check the database's name, and GRANT SELECT on it", err)
	}
	return err
}

func (d *database) Planner() source.Planner {
	known := loader.Definitions{}
	return func(ctx context.Context, p *policy.Policy) (*source.Plan, error) { return d.Plan(ctx, p, known) }
}

func (d *database) ListTables(ctx context.Context, database, table string) ([]sqltext.Name, bool, error) {
	return schema.ListTables(ctx, d.settingsDB, database, table)
}

func (d *database) Settings(ctx context.Context) (uint64, error) { return d.settings.Settings(ctx) }

func (d *database) OldestTransaction(ctx context.Context) (source.Transaction, error) {
	return schema.OldestTransaction(ctx, d.db)
}

func (d *database) CloseIdle() {
	d.db.SetMaxIdleConns(0)
	d.db.SetMaxIdleConns(d.cfg.Limits.MaxQueries)
}

func (d *database) Close() {
	d.db.Close()
	d.settingsDB.Close()
}
