package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// Peer is what a handshake learned of the server.
type Peer struct {
	ClientID   int64
	Server     string // redis or valkey
	ServerMode string // standalone, cluster or sentinel
	// Busy says that a script kept the server from saying who it is.
	Busy bool
	Identity
}

// Identity tells one server's data from another's. Its names are empty if INFO is not allowed.
type Identity struct {
	Primary bool
	RunID   string
	// ReplID is the replication ID, which a restart and a promotion both change.
	// While it is unchanged, no write to the server has been undone.
	ReplID string
}

func (n *Node) dial(ctx context.Context) (net.Conn, error) {
	opts := n.opts
	// A blocked or subscribed connection cannot be asked whether it is still there.
	probe := max(opts.Timeout, time.Second)
	dialer := &net.Dialer{Timeout: opts.Timeout, KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: probe, Interval: probe / 2, Count: 3}}
	n.Counts.Dials.Add(1)
	if opts.Dial != nil {
		return opts.Dial(n.Addr)
	} else if opts.TLS != nil {
		return (&tls.Dialer{NetDialer: dialer, Config: opts.TLS}).DialContext(ctx, "tcp", n.Addr)
	}
	return dialer.DialContext(ctx, "tcp", n.Addr)
}

func (mode Mode) hello() Words {
	if mode.RESP3 {
		return Words{"HELLO", "3"}
	}
	return Words{"HELLO", "2"}
}

func (mode Mode) Select() Words { return Words{"SELECT", strconv.Itoa(int(mode.DB))} }

// NullArray is the reply to an EXEC whose watched keys have changed.
func (mode Mode) NullArray() Reply {
	w := resp.Writer{RESP3: mode.RESP3}
	w.NullArray()
	return w.Buf
}

// handshake logs in before any batch is written, so that a failure leaves them all unsent.
func (cn *Conn) handshake(sock net.Conn) error {
	n, done := cn.Node, syncx.NewSignal()
	hello := cn.mode.hello()
	if n.login.Password != "" {
		hello = append(hello, "AUTH", cmp.Or(n.login.User, "default"), n.login.Password)
	}
	batch := &Batch{Conn: cn, waker: done}
	batch.Add(append(hello, "SETNAME", "tiercel"), Words{"INFO", "server"}, Words{"INFO", "replication"})
	if n.ReadOnly {
		batch.Add(Words{"READONLY"})
	}
	if cn.mode.DB != 0 {
		batch.Add(cn.mode.Select())
	}
	cn.mu.Lock()
	cn.awaiting = append(cn.awaiting, batch)
	cn.outstanding.Add(1)
	cn.mu.Unlock()
	if _, err := sock.Write(batch.Out.Buf); err != nil {
		return err
	}
	select {
	case <-done:
	case <-cn.Ctx.Done():
		return cn.Cause()
	}
	if err := explainHello(batch.Reply(0)); err != nil {
		return err
	} else if cn.superseded.Load() {
		return ErrDemoted // a slow handshake must not make the old server the node's again
	}
	if last := batch.Reply(batch.Want - 1); cn.mode.DB != 0 && last.IsError() {
		return n.opts.explainSelect(cn.mode.DB, last)
	}
	greeting := batch.Reply(0)
	cn.Peer = Peer{ClientID: greeting.Field("id").Int(), Server: greeting.Field("server").Text(), ServerMode: greeting.Field("mode").Text(), Identity: Identity{
		Primary: greeting.Field("role").Text() == "master", RunID: batch.Reply(1).Info("run_id"), ReplID: batch.Reply(2).Info("master_replid"),
	}}
	cn.Peer.Busy = batch.Reply(1).HasPrefix("-BUSY")
	if cn.Peer.Busy {
		n.SawBusy.Store(true)
	} else {
		n.ObserveServer(cn, cn.Peer.Identity)
	}
	return nil
}

// explainHello adds the fix to a refusal. It quotes no error that might repeat the password.
func explainHello(reply Reply) error {
	switch {
	case !reply.IsError():
		return nil
	case reply.HasPrefix("-ERR unknown command"), reply.HasPrefix("-NOPROTO"):
		return errors.New("the server does not know HELLO 3; the upstream must be Redis 6.2 or later, or Valkey")
	case reply.HasPrefix("-NOAUTH"):
		return errors.New("the server wants a password: put it in upstream.url, as redis://:password@host (for Sentinels, add ?sentinel_password=)")
	case reply.HasPrefix("-WRONGPASS"):
		return errors.New("the server refused the user or password in upstream.url")
	}
	return errors.New(reply.Text())
}

// SetMode changes the mode of a connection that one client has to itself.
func (cn *Conn) SetMode(mode Mode) error {
	if cn.mode == mode {
		return nil
	}
	requests := []Words{mode.hello()}
	if cn.mode.DB != mode.DB {
		requests = append(requests, mode.Select())
	}
	replies, err := cn.Do(requests...)
	err = cmp.Or(err, FirstError(replies).Err())
	if err != nil {
		cn.fail(err)
	}
	cn.mode = mode
	return err
}

// A DatabaseError is a server's refusal to select a database, which another try would not change.
type DatabaseError struct {
	// Missing says that there is no such database, so that nothing can be stored there. Otherwise it is forbidden.
	Missing bool
	cause   error
}

func (e *DatabaseError) Error() string { return e.cause.Error() }

// LacksDatabase reports whether SELECT's error says that the server has no such database.
func LacksDatabase(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "DB index is out of range") || strings.Contains(err.Error(), "not allowed in cluster mode"))
}

// explainSelect takes the error that SELECT got in a handshake, and logs a lasting one the first time.
func (opts *Options) explainSelect(db int32, reply Reply) error {
	err := fmt.Errorf("selecting database %d: %w", db, reply.Err())
	if !reply.HasPrefix("-ERR") && !reply.HasPrefix("-NOPERM") { // such as BUSY
		return err
	}
	if _, logged := opts.refusedDatabases.LoadOrStore(db, true); !logged {
		opts.Log.Error("the upstream refuses a database, so its keys cannot be used", "db", db, "reason", reply.Err())
	}
	return &DatabaseError{Missing: LacksDatabase(err), cause: err}
}
