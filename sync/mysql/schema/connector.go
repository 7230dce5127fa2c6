// Package schema connects to MySQL or MariaDB, reads table definitions with
// only SELECT, and gives each column value its canonical form in a key, whether
// the value comes from the binlog, a query or a client.
//
// It knows nothing of policies or caching, and does not encode rows.
package schema

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/tiercel-cache/tiercel/sync/mysql/dsn"
)

const dialTimeout = 5 * time.Second

// ErrCleartext is the refusal to send a password in clear to a server that could be an impostor.
var ErrCleartext = errors.New("the server asks for the password in clear, which is sent only over verified TLS: " +
	"add ?tls=true to mysql.url, with &tls_ca=FILE if the certificate's authority is private")

// A Connector is a driver.Connector for a DSN.
type Connector struct {
	*dsn.DSN
	// Timeout is how long its client waits for a query. MySQL does not notice when a client gives up on a
	// locked table, so without a limit of its own such sessions would use up its connections.
	Timeout time.Duration
}

// Open returns a pool that connects on first use. Its sessions use utf8mb4,
// UTC and autocommit; times arrive as text; arguments are bound by the server.
// Fills must use pool.Pool.OpenDB instead.
func Open(d *dsn.DSN) *sql.DB { return sql.OpenDB(Connector{DSN: d}) }

// Driver implements driver.Connector.
func (c Connector) Driver() driver.Driver { return mysql.MySQLDriver{} }

// Connect opens one *Conn, set up as Open describes.
func (c Connector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.logIn(ctx)
	if err != nil {
		return nil, err
	}
	if err := conn.setUp(ctx, cmp.Or(c.Timeout, dialTimeout)); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (c Connector) logIn(ctx context.Context) (*Conn, error) {
	cfg := mysql.NewConfig()
	cfg.Net, cfg.Addr, cfg.User, cfg.DBName = c.Network, c.Addr, c.User, c.Database
	cfg.AllowCleartextPasswords = c.AllowsCleartext()
	cfg.Timeout = dialTimeout
	cfg.Logger = &mysql.NopLogger{}
	conn := &Conn{}
	cfg.DialFunc = func(ctx context.Context, network, addr string) (_ net.Conn, err error) {
		conn.socket.Conn, err = new(net.Dialer).DialContext(ctx, network, addr)
		return &conn.socket, err
	}
	var err error
	cfg.Passwd, err = c.Password()
	if err != nil {
		return nil, err
	}
	cfg.TLS, cfg.AllowFallbackToPlaintext, err = c.TLS()
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	opened, err := connector.Connect(ctx)
	if err != nil {
		return nil, explainLogin(err)
	}
	conn.driverConn = opened.(driverConn)
	return conn, nil
}

// explainLogin replaces the driver's advice, which is about its own options.
func explainLogin(err error) error {
	switch {
	case errors.Is(err, mysql.ErrCleartextPassword):
		return ErrCleartext
	case errors.Is(err, mysql.ErrUnknownPlugin):
		return fmt.Errorf("%w (for PAM on MariaDB, start the server with pam_use_cleartext_plugin)", err)
	}
	return err
}
