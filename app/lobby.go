package app

import (
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/proxy"
)

// A load that stays below either of these only keeps clients waiting, which spares them an error.
const (
	longLoad  = time.Second
	largeLoad = 1 << 20
)

// doors are the listeners, and how each is served.
type doors struct {
	wanted    []config.Listener
	listeners []net.Listener
	secure    *tls.Config
}

func (d doors) openTo(server *proxy.Server) {
	for i, listener := range d.listeners {
		if d.wanted[i].TLS {
			server.Serve(listener, d.secure)
		} else {
			server.Serve(listener, nil)
		}
	}
}

// openLobby answers clients with LOADING once a load has proved long. Its end closes their
// connections, and leaves the listeners open.
func openLobby(d doors, options proxy.Options, loadedBytes func() int64) (end func()) {
	loaded := make(chan struct{})
	var serving sync.WaitGroup
	serving.Go(func() {
		ticker := time.NewTicker(longLoad)
		defer ticker.Stop()
		for {
			select {
			case <-loaded:
				return
			case <-ticker.C:
				if loadedBytes() >= largeLoad {
					serveLobby(d, options, loadedBytes, loaded)
					return
				}
			}
		}
	})
	return func() {
		close(loaded)
		serving.Wait()
	}
}

func serveLobby(d doors, options proxy.Options, loadedBytes func() int64, until <-chan struct{}) {
	const lastReplies = 100 * time.Millisecond
	empty := engine.New(engine.Options{})
	defer empty.Close()
	options.Store = empty
	lobby, lent := proxy.NewLobby(options, loadedBytes), doors{wanted: d.wanted, secure: d.secure}
	for _, listener := range d.listeners {
		l := &lentListener{timedListener: listener.(timedListener)}
		defer l.giveBack()
		lent.listeners = append(lent.listeners, l)
	}
	lent.openTo(lobby)
	<-until
	lobby.Finish(lastReplies)
	lobby.Close()
}

// timedListener is what a TCP or Unix listener can do.
type timedListener interface {
	net.Listener
	SetDeadline(time.Time) error
}

// A lentListener is closed only for its borrower, so that no client is refused between two servers.
type lentListener struct {
	timedListener
	closed atomic.Bool
}

func (l *lentListener) Accept() (net.Conn, error) {
	conn, err := l.timedListener.Accept()
	if err != nil && l.closed.Load() {
		err = net.ErrClosed
	}
	return conn, err
}

func (l *lentListener) Close() error {
	l.closed.Store(true)
	return l.SetDeadline(time.Now())
}

func (l *lentListener) giveBack() { _ = l.SetDeadline(time.Time{}) } // fails only if it is really closed
