package binlog

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tiercel-cache/tiercel/sync/mysql/role"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

var errOtherServer = errors.New("mysql.url now leads to another server, or the server restarted " +
	"(if this repeats, point it at the primary itself and not at a load balancer)")

// serverIdentity names the server that the latest connection reached.
type serverIdentity struct {
	id         string
	generation uint64 // counts changes of identity
	poolEpoch  uint64 // counts those and broken links; older connections are discarded
}

// observeServer records the server behind a new connection. A different one resets
// the freshness watermark and ends the session, whose successor starts afresh.
func (f *Follower) observeServer(identity string) serverIdentity {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.identity.Load()
	if p.id != identity {
		f.freshAsOf.Store(0)
		f.visible.Store(0)
		p = &serverIdentity{identity, p.generation + 1, p.poolEpoch + 1}
		f.identity.Store(p)
		if f.session != nil {
			f.session.fail(errOtherServer)
		}
	}
	return *p
}

// connector opens connections that have told the follower which server they reach.
type connector struct {
	*schema.Source
	follower *Follower
}

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	opened, err := c.Source.Connect(ctx)
	if schema.ErrorNumber(err) == mysql.ER_DBACCESS_DENIED_ERROR {
		c.follower.RetireConnections() // those that are open keep the privileges that they had on the database
	}
	if err != nil {
		return nil, err
	}
	conn := opened.(*schema.Conn)
	identity, err := readIdentity(ctx, conn)
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("identifying the server: %w", err)
	}
	return &pinnedConn{Conn: conn, follower: c.follower, opened: c.follower.observeServer(identity)}, nil
}

func readIdentity(ctx context.Context, conn *schema.Conn) (string, error) {
	rows, err := conn.QueryContext(ctx, schema.IdentityQuery, nil)
	if err != nil {
		return "", err
	}
	row := make([]driver.Value, 1)
	err = rows.Next(row)
	identity, _ := row[0].([]byte)
	text := string(identity)
	return text, errors.Join(err, rows.Close())
}

// pinnedConn refuses work once another server has been observed. The pool then
// retries on a new connection.
type pinnedConn struct {
	*schema.Conn
	follower *Follower
	opened   serverIdentity
	role     role.Checker
	// lacksGrant retires the connection, since a GRANT reaches only new ones.
	lacksGrant bool
}

func (c *pinnedConn) strayed() bool {
	return c.follower.identity.Load().generation != c.opened.generation
}

func (c *pinnedConn) ResetSession(ctx context.Context) error {
	if c.follower.identity.Load().poolEpoch != c.opened.poolEpoch || c.lacksGrant {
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

func (c *pinnedConn) Read(ctx context.Context, query string, args []any, read func(schema.Rows) error) error {
	if c.strayed() {
		return driver.ErrBadConn
	}
	if !c.follower.isPrimary() {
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
