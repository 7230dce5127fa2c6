package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"net"

	"github.com/go-mysql-org/go-mysql/client"

	"github.com/tiercel-cache/tiercel/sync/mysql/dsn"
)

// Dial opens a connection of go-mysql's, for what the driver does not show. It is closed when ctx ends, which it must.
func Dial(ctx context.Context, server *dsn.DSN) (*client.Conn, error) {
	encryption, optional, err := server.TLS()
	if err != nil {
		return nil, err
	}
	conn, err := dial(ctx, server, encryption)
	if optional && errors.Is(err, errNoTLS) {
		return dial(ctx, server, nil)
	}
	return conn, err
}

func dial(ctx context.Context, server *dsn.DSN, encryption *tls.Config) (*client.Conn, error) {
	password, err := server.Password()
	if err != nil {
		return nil, err
	}
	socket, err := new(net.Dialer).DialContext(ctx, server.Network, server.Addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	login := &LoginConn{Conn: socket, Context: ctx, Encryption: encryption, Cleartext: server.AllowsCleartext()}
	conn, err := client.ConnectWithDialer(ctx, "", LoginHost(server, encryption), server.User, password, server.Database,
		func(context.Context, string, string) (net.Conn, error) { return login, nil })
	if login.lacksTLS { // go-mysql keeps only the error's text
		return nil, errNoTLS
	}
	return conn, err
}
