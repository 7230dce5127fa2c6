package app

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/proxy"
	"github.com/tiercel-cache/tiercel/proxy/commands"
)

// A load that stays below either of these only keeps clients waiting, which spares them an error.
const (
	longLoad  = time.Second
	largeLoad = 1 << 20
)

// listeners are the open sockets, and how each is served.
type listeners struct {
	wanted  []config.Listener
	sockets []net.Listener
	secure  *tls.Config
}

func (ports listeners) serve(server *proxy.Server) {
	for i, listener := range ports.sockets {
		if ports.wanted[i].TLS {
			server.Serve(listener, ports.secure)
		} else {
			server.Serve(listener, nil)
		}
	}
}

// startLoadingServer answers clients with LOADING once a load has proved long. Its end closes their
// connections, and leaves the listeners open.
func startLoadingServer(ports listeners, options proxy.Options, loadedBytes func() int64) (end func()) {
	loading, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		for syncx.Sleep(loading, longLoad) {
			if loadedBytes() >= largeLoad {
				runLoadingServer(ports, options, loadedBytes, loading.Done())
			}
		}
	})
	return func() {
		cancel()
		serving.Wait()
	}
}

func runLoadingServer(ports listeners, options proxy.Options, loadedBytes func() int64, until <-chan struct{}) {
	const lastReplies = 100 * time.Millisecond
	empty := engine.New(engine.Options{})
	defer empty.Close()
	options.Store = empty
	server, shared := proxy.NewLoadingServer(options, loadedBytes), listeners{wanted: ports.wanted, secure: ports.secure}
	commands.Register(server)
	for _, listener := range ports.sockets {
		l := &sharedListener{timedListener: listener.(timedListener)}
		defer l.reopen()
		shared.sockets = append(shared.sockets, l)
	}
	shared.serve(server)
	<-until
	server.Finish(lastReplies)
	server.Close()
}

// timedListener is what a TCP or Unix listener can do.
type timedListener interface {
	net.Listener
	SetDeadline(time.Time) error
}

// A sharedListener's Close stops Accept and leaves the socket open, so that no client is refused between two servers.
type sharedListener struct {
	timedListener
	closed atomic.Bool
}

func (l *sharedListener) Accept() (net.Conn, error) {
	conn, err := l.timedListener.Accept()
	if err != nil && l.closed.Load() {
		err = net.ErrClosed
	}
	return conn, err
}

func (l *sharedListener) Close() error {
	l.closed.Store(true)
	return l.SetDeadline(time.Now())
}

func (l *sharedListener) reopen() { _ = l.SetDeadline(time.Time{}) } // fails only if it is really closed
