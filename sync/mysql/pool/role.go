package pool

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/sync/mysql/role"
)

// roleVerdict is the outcome of the latest check of a server's role.
type roleVerdict struct {
	generation uint64
	at         time.Time // when it was asked for
	refusal    error     // nil for a primary
}

func (p *Pool) recordRole(v roleVerdict) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := p.role.Load(); v.generation == p.identity.Load().generation && (v.generation != last.generation || v.at.After(last.at)) {
		p.role.Store(&v)
	}
}

// Refusal returns the *role.Error of the server's latest check, or nil. It takes no lock.
func (p *Pool) Refusal() error { return p.verdict().refusal }

func (p *Pool) verdict() roleVerdict {
	if v := p.role.Load(); v.generation == p.identity.Load().generation {
		return *v
	}
	return roleVerdict{}
}

// isPrimary reports whether the server was found to be one well within MaxLag.
func (p *Pool) isPrimary() bool {
	v := p.verdict()
	return v.refusal == nil && time.Since(v.at) < p.MaxLag/4*3
}

// ConfirmPrimary implements source.Server.
func (p *Pool) ConfirmPrimary(identity string, at time.Time) {
	if now := p.identity.Load(); now.id == identity {
		p.recordRole(roleVerdict{generation: now.generation, at: at})
	}
}

// WatchRole implements source.Server.
func (p *Pool) WatchRole(ctx context.Context) {
	for wait := p.PollInterval(); syncx.Sleep(ctx, wait); {
		wait = p.PollInterval()
		if !p.isPrimary() && p.checkRoleAnew(ctx) != nil {
			wait = time.Second
		}
	}
}

// checkRoleAnew uses a new connection, which also finds out where the address leads now.
func (p *Pool) checkRoleAnew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, p.Timeout())
	defer cancel()
	conn, err := connector{p.connector, p}.Connect(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	_, err = conn.(*pinnedConn).checkRole(ctx)
	return err
}

// CheckRole asks on one of the connections of an OpenDB. The error of a server that is no primary is a *role.Error.
func CheckRole(ctx context.Context, db *sql.DB) (readOnly bool, err error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer func() { _ = conn.Close() }() // fails only if Raw has closed it
	err = conn.Raw(func(raw any) (err error) {
		readOnly, err = raw.(*pinnedConn).checkRole(ctx)
		return err
	})
	return readOnly, err
}

// checkRole asks the connection's own server, and records the verdict.
func (c *pinnedConn) checkRole(ctx context.Context) (readOnly bool, err error) {
	p := c.pool
	sent := time.Now()
	c.role.Declared = p.DSN.IsPrimary
	c.role.Query = func(query string) ([]role.Record, error) { return c.queryRecords(ctx, query) }
	readOnly, err = c.role.Confirm(p.isPrimary())
	refusal, refused := errors.AsType[*role.Error](err)
	if err == nil || refused {
		p.recordRole(roleVerdict{c.opened.generation, sent, err})
	}
	c.lacksGrant = refused && len(refusal.Grants) > 0
	return readOnly, err
}

func (c *pinnedConn) queryRecords(ctx context.Context, query string) (records []role.Record, err error) {
	if c.strayed() {
		return nil, driver.ErrBadConn
	}
	names, rows, err := c.Ask(ctx, query)
	for _, row := range rows {
		record := role.Record{}
		for i, name := range names {
			record[strings.ToLower(name)] = row[i]
		}
		records = append(records, record)
	}
	return records, err
}
