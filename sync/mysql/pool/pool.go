// Package pool opens the connections to one MySQL address. Each says which server it reached, so that a failover
// is noticed before the new server answers a query, and none loads rows from a server that is not a primary.
package pool

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/sync/mysql/dsn"
	"github.com/tiercel-cache/tiercel/sync/mysql/role"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// A Pool implements source.Server for the connections of its OpenDBs. It is safe for concurrent use.
type Pool struct {
	DSN    *dsn.DSN
	MaxLag time.Duration // the role is checked several times within it

	connector schema.Connector
	mu        sync.Mutex
	identity  atomic.Pointer[serverIdentity] // replaced under mu
	role      atomic.Pointer[roleVerdict]    // replaced under mu
	// OnServerChange, if set before the first connection, is called before any that reached another server is used.
	OnServerChange func()
}

// serverIdentity names the server that the latest connection reached.
type serverIdentity struct {
	id         string
	generation uint64 // counts changes of identity
	epoch      uint64 // counts those and broken links; older connections are discarded
}

// New returns a Pool without connecting.
func New(c schema.Connector, maxLag time.Duration) *Pool {
	p := &Pool{DSN: c.DSN, MaxLag: maxLag, connector: c, OnServerChange: func() {}}
	p.identity.Store(&serverIdentity{})
	p.role.Store(&roleVerdict{})
	return p
}

// PollInterval is how often the server is asked about its state.
func (p *Pool) PollInterval() time.Duration {
	return min(max(p.MaxLag/8, 2*time.Millisecond), time.Second)
}

// Timeout bounds each such question.
func (p *Pool) Timeout() time.Duration { return min(max(p.MaxLag, 3*time.Second), 10*time.Second) }

// OpenDB is schema.Open for connections of the Pool. Their Read fails with a *role.Error unless the server is a primary.
func (p *Pool) OpenDB() *sql.DB { return sql.OpenDB(connector{p.connector, p}) }

// ObservedServer implements source.Server.
func (p *Pool) ObservedServer() (identity string, generation uint64) {
	now := p.identity.Load()
	return now.id, now.generation
}

// Observe records the server behind a connection that was opened elsewhere, and returns its generation.
func (p *Pool) Observe(identity string) uint64 { return p.observe(identity).generation }

func (p *Pool) observe(identity string) *serverIdentity {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := p.identity.Load(); last.id != identity {
		p.identity.Store(&serverIdentity{identity, last.generation + 1, last.epoch + 1})
		p.OnServerChange()
	}
	return p.identity.Load()
}

// RetireConnections implements source.Server.
func (p *Pool) RetireConnections() {
	p.mu.Lock()
	defer p.mu.Unlock()
	retired := *p.identity.Load()
	retired.epoch++
	p.identity.Store(&retired)
}

// Redial implements source.Server.
func (p *Pool) Redial(ctx context.Context) error {
	conn, err := connector{p.connector, p}.Connect(ctx)
	if err == nil {
		_ = conn.Close()
	}
	return err
}

// connector opens connections that have told the Pool which server they reach.
type connector struct {
	schema.Connector
	pool *Pool
}

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	opened, err := c.Connector.Connect(ctx)
	if schema.LoginFailureOf(err) == schema.DatabaseDenied {
		c.pool.RetireConnections() // those that are open keep the privileges that they had on the database
	}
	if err != nil {
		return nil, err
	}
	conn := opened.(*schema.Conn)
	_, rows, err := conn.Ask(ctx, schema.IdentityQuery)
	if err != nil || len(rows) == 0 {
		_ = conn.Close()
		return nil, fmt.Errorf("identifying the server: %w", cmp.Or(err, io.EOF))
	}
	return &pinnedConn{Conn: conn, pool: c.pool, opened: c.pool.observe(rows[0][0])}, nil
}

// pinnedConn refuses work once another server has been observed. The pool then
// retries on a new connection.
type pinnedConn struct {
	*schema.Conn
	pool   *Pool
	opened *serverIdentity
	role   role.Checker
	// lacksGrant retires the connection, since a GRANT reaches only new ones.
	lacksGrant bool
}

func (c *pinnedConn) strayed() bool {
	return c.pool.identity.Load().generation != c.opened.generation
}

func (c *pinnedConn) ResetSession(ctx context.Context) error {
	if c.pool.identity.Load().epoch != c.opened.epoch || c.lacksGrant {
		return driver.ErrBadConn
	}
	return c.Conn.ResetSession(ctx)
}

// The pool does not reset a connection before its first use, so queries check too.

func (c *pinnedConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if c.strayed() {
		return nil, driver.ErrBadConn
	}
	return c.Conn.QueryContext(ctx, query, args)
}

func (c *pinnedConn) Read(ctx context.Context, query string, args []driver.Value, read func(schema.Rows) error) error {
	if c.strayed() {
		return driver.ErrBadConn
	}
	if !c.pool.isPrimary() {
		if _, err := c.checkRole(ctx); err != nil {
			return err
		}
	}
	return c.Conn.Read(ctx, query, args, read)
}

func (c *pinnedConn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	if c.strayed() {
		return nil, driver.ErrBadConn
	}
	return c.Conn.PrepareContext(ctx, query)
}
