package app

import (
	"log/slog"
	"net"
	"testing"

	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/proxy"
	"github.com/tiercel-cache/tiercel/proxy/commands"
	"github.com/tiercel-cache/tiercel/proxy/wire"
)

func TestClientsAreToldOfALongLoad(t *testing.T) {
	cfg, log := config.Default(), slog.New(slog.NewTextHandler(t.Output(), nil))
	cfg.Password = "pw"
	access, _, err := accessOf(cfg, log)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := wire.Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ports, options := listeners{wanted: cfg.Listen, sockets: []net.Listener{listener}}, proxy.Options{Access: access, Log: log}
	end := startLoadingServer(ports, options, func() int64 { return largeLoad })

	early := resptest.Dial(t, listener.Addr().String())
	early.Play(`
		INFO                         => -NOAUTH ...
		HELLO 3 AUTH default pw      => {"server" ...
		CLIENT SETINFO LIB-NAME x    => OK
		SELECT 2                     => OK
		PING                         => -LOADING ...
		SET k v                      => -LOADING ...
		CACHE.SYNC                   => -LOADING ...
		CONFIG SET timeout 1         => -LOADING ...
		SUBSCRIBE news               => -LOADING ...
		MULTI                        => OK
		SET k v                      => -LOADING ...
		EXEC                         => -EXECABORT ...`)
	early.Await("INFO", `loading:1\r\nloading_loaded_bytes:1048576`)
	end()
	early.ExpectClosed()

	between := resptest.Dial(t, listener.Addr().String())
	store := engine.New(engine.Options{})
	defer store.Close()
	options.Store = store
	server := proxy.New(options)
	commands.Register(server)
	defer server.Close()
	ports.serve(server)
	between.Play("AUTH pw => OK\nSET k v => OK")
}
