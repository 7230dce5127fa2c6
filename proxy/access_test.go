package proxy_test

import (
	"log/slog"
	"net"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/proxy"
	"github.com/tiercel-cache/tiercel/proxy/acl"
	"github.com/tiercel-cache/tiercel/proxy/commands"
	"github.com/tiercel-cache/tiercel/proxy/wire"
)

// A distantListener makes its loopback clients seem to be on another machine.
type distantListener struct{ net.Listener }

type distantConn struct{ *net.TCPConn }

func (l distantListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	tcp, _ := conn.(*net.TCPConn)
	return distantConn{tcp}, err
}

func (distantConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IP{192, 0, 2, 1}} }

func serveDistantClients(t *testing.T, access proxy.Access) (*proxy.Server, func() *resptest.Client) {
	t.Helper()
	store := engine.New(engine.Options{})
	t.Cleanup(store.Close)
	s := proxy.New(proxy.Options{Store: store, Access: access, Log: slog.New(slog.DiscardHandler)})
	commands.Register(s)
	t.Cleanup(s.Close)
	s.Handle(map[*command.Spec]proxy.Handler{command.Eval: func(c *proxy.Conn, _ [][]byte) error { c.Out.OK(); return nil }})
	listener, err := wire.Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s.Serve(distantListener{listener}, nil)
	return s, func() *resptest.Client { return resptest.Dial(t, listener.Addr().String()) }
}

func TestRemovingThePasswordShutsOtherMachinesOut(t *testing.T) {
	rules, _ := acl.NewRules().With("on", ">pw", "+@all")
	s, dial := serveDistantClients(t, proxy.Access{Users: map[string]*acl.Rules{acl.DefaultName: rules}})
	if !s.Permits("default", "pw", []byte("ping")) || s.Permits("default", "no", []byte("ping")) || s.Permits("default", "pw", []byte("get"), []byte("k")) {
		t.Error("Permits disagrees with the rules")
	}
	dial().Play(`AUTH pw => OK` + "\n" + `CONFIG SET requirepass "" => OK`)
	refused := dial()
	refused.Expect("-DENIED...")
	refused.ExpectClosed()
}

func TestOpaqueScriptsNeedEveryRight(t *testing.T) {
	_, dial := serveDistantClients(t, proxy.Access{OpenToAll: true, OpaqueScripts: true})
	dial().Play(`
		EVAL x 0 => OK
		ACL SETUSER default -flushall => OK
		EVAL x 0 => -NOPERM Scripts run on the upstream...`)
}
