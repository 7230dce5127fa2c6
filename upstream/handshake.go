package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strconv"
	"time"

	"github.com/tiercel-cache/tiercel/internal/syncx"
)

// peer is what a handshake learned of the server.
type peer struct {
	clientID   int64
	server     string // redis or valkey
	serverMode string // standalone, cluster or sentinel
	// busy says that a script kept the server from saying who it is.
	busy bool
	identity
}

// identity tells one server's data from another's. Its names are empty if INFO is not allowed.
type identity struct {
	primary bool
	process string // the run id
	// history is the replication ID, which a restart and a promotion both change.
	// While it is unchanged, no write to the server has been undone.
	history string
}

func (n *node) dial(ctx context.Context) (net.Conn, error) {
	opts := &n.store.opts
	// A blocked or subscribed connection cannot be asked whether it is still there.
	probe := max(opts.Timeout, time.Second)
	dialer := &net.Dialer{Timeout: opts.Timeout, KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: probe, Interval: probe / 2, Count: 3}}
	n.counts.dials.Add(1)
	if opts.TLS != nil {
		return (&tls.Dialer{NetDialer: dialer, Config: opts.TLS}).DialContext(ctx, "tcp", n.addr)
	}
	return dialer.DialContext(ctx, "tcp", n.addr)
}

func (mode connMode) hello() words {
	if mode.resp3 {
		return words{"HELLO", "3"}
	}
	return words{"HELLO", "2"}
}

func (mode connMode) selection() words { return words{"SELECT", strconv.Itoa(int(mode.db))} }

// handshake logs in before any batch is written, so that a failure leaves them all unsent.
func (cn *conn) handshake(sock net.Conn) error {
	n, done := cn.node, syncx.NewSignal()
	hello := cn.mode.hello()
	if n.login.Password != "" {
		hello = append(hello, "AUTH", cmp.Or(n.login.User, "default"), n.login.Password)
	}
	batch := &requestBatch{conn: cn, waker: done}
	batch.add(append(hello, "SETNAME", "tiercel"))
	batch.add(words{"INFO", "server"})
	batch.add(words{"INFO", "replication"})
	if n.readOnly {
		batch.add(words{"READONLY"})
	}
	if cn.mode.db != 0 {
		batch.add(cn.mode.selection())
	}
	cn.mu.Lock()
	cn.awaiting = append(cn.awaiting, batch)
	cn.outstanding.Add(1)
	cn.mu.Unlock()
	if _, err := sock.Write(batch.out.Buf); err != nil {
		return err
	}
	select {
	case <-done:
	case <-cn.ctx.Done():
		return cn.cause()
	}
	if err := explainHello(batch.reply(0)); err != nil {
		return err
	} else if cn.superseded.Load() {
		return errDemoted // a slow handshake must not make the old server the node's again
	}
	if last := batch.reply(batch.want - 1); cn.mode.db != 0 && last.isError() {
		return n.store.explainSelect(cn.mode.db, last)
	}
	greeting := batch.reply(0)
	cn.peer = peer{clientID: greeting.field("id").Int(), server: greeting.field("server").Text(), serverMode: greeting.field("mode").Text(), identity: identity{
		primary: greeting.field("role").Text() == "master", process: batch.reply(1).info("run_id"), history: batch.reply(2).info("master_replid"),
	}}
	if cn.peer.busy = batch.reply(1).begins("-BUSY"); cn.peer.busy {
		n.sawBusy.Store(true)
	} else {
		n.observeServer(cn, cn.peer.identity)
	}
	return nil
}

// explainHello adds the fix to a refusal. It quotes no error that might repeat the password.
func explainHello(reply Reply) error {
	switch {
	case !reply.isError():
		return nil
	case reply.begins("-ERR unknown command"), reply.begins("-NOPROTO"):
		return errors.New("the server does not know HELLO 3; the upstream must be Redis 6.2 or later, or Valkey")
	case reply.begins("-NOAUTH"):
		return errors.New("the server wants a password: put it in upstream.url, as redis://:password@host (for Sentinels, add ?sentinel_password=)")
	case reply.begins("-WRONGPASS"):
		return errors.New("the server refused the user or password in upstream.url")
	}
	return errors.New(reply.Text())
}

// setMode changes the mode of a connection that one client has to itself.
func (cn *conn) setMode(mode connMode) error {
	if cn.mode == mode {
		return nil
	}
	requests := []words{mode.hello()}
	if cn.mode.db != mode.db {
		requests = append(requests, mode.selection())
	}
	replies, err := cn.do(requests...)
	if err = cmp.Or(err, firstError(replies).Err()); err != nil {
		cn.fail(err)
	}
	cn.mode = mode
	return err
}
