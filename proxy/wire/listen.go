package wire

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"syscall"
)

// Listen opens a "tcp" or "unix" listener. A Unix socket is for its owner alone, and takes the
// place of one that a dead process left behind.
func Listen(ctx context.Context, network, address string) (net.Listener, error) {
	config := net.ListenConfig{KeepAlive: -1} // set for each connection, from tcp-keepalive
	if network != "unix" {
		return config.Listen(ctx, network, address)
	}
	if isAbandonedSocket(ctx, address) {
		if err := os.Remove(address); err != nil {
			return nil, fmt.Errorf("removing the old socket: %w", err)
		}
	}
	// Linux gives the file the socket's own mode, so there it is never open to others.
	config.Control = func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { _ = syscall.Fchmod(int(fd), ownerOnly) })
	}
	listener, err := config.Listen(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(address, ownerOnly); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

const ownerOnly = 0o600

func isAbandonedSocket(ctx context.Context, path string) bool {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return false
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err == nil {
		_ = conn.Close() // nothing was sent
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}
