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
	clientID int64
	server   string // redis or valkey
	mode     string // standalone, cluster or sentinel
	// busy says that a script kept the server from saying who it is.
	busy bool
	identity
}

// identity tells one server's data from another's. Its names are empty if INFO is not allowed.
type identity struct {
	primary bool
	process string // the run id
	// history is the replication id, which a restart and a promotion both change.
	// While it stays, no write to the server has been undone.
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

func (d dialect) hello() words {
	if d.resp3 {
		return words{"HELLO", "3"}
	}
	return words{"HELLO", "2"}
}

func (d dialect) selection() words { return words{"SELECT", strconv.Itoa(int(d.db))} }

// greet logs in before any parcel is written, so that a failure leaves them all unsent.
func (l *link) greet(conn net.Conn) error {
	n, done := l.node, syncx.NewSignal()
	hello := l.dialect.hello()
	if n.login.Password != "" {
		hello = append(hello, "AUTH", cmp.Or(n.login.User, "default"), n.login.Password)
	}
	p := &parcel{link: l, waker: done}
	p.add(append(hello, "SETNAME", "tiercel"))
	p.add(words{"INFO", "server"})
	p.add(words{"INFO", "replication"})
	if n.reader {
		p.add(words{"READONLY"})
	}
	if l.dialect.db != 0 {
		p.add(l.dialect.selection())
	}
	l.mu.Lock()
	l.awaiting = append(l.awaiting, p)
	l.outstanding.Add(1)
	l.mu.Unlock()
	if _, err := conn.Write(p.out.Buf); err != nil {
		return err
	}
	select {
	case <-done:
	case <-l.ctx.Done():
		return l.cause()
	}
	if err := explainHello(p.reply(0)); err != nil {
		return err
	} else if l.superseded.Load() {
		return errDemoted // a slow greeting must not make the old server the node's again
	}
	if last := p.reply(p.want - 1); l.dialect.db != 0 && last.isError() {
		return n.store.explainSelect(l.dialect.db, last)
	}
	greeting := p.reply(0)
	l.peer = peer{clientID: greeting.field("id").Int(), server: greeting.field("server").Text(), mode: greeting.field("mode").Text(), identity: identity{
		primary: greeting.field("role").Text() == "master", process: p.reply(1).info("run_id"), history: p.reply(2).info("master_replid"),
	}}
	if l.peer.busy = p.reply(1).begins("-BUSY"); l.peer.busy {
		n.metBusy.Store(true)
	} else {
		n.meet(l, l.peer.identity)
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

// speak changes the dialect of a link that one client has to itself.
func (l *link) speak(d dialect) error {
	if l.dialect == d {
		return nil
	}
	requests := []words{d.hello()}
	if l.dialect.db != d.db {
		requests = append(requests, d.selection())
	}
	replies, err := l.ask(requests...)
	if err = cmp.Or(err, firstError(replies).Err()); err != nil {
		l.fail(err)
	}
	l.dialect = d
	return err
}
