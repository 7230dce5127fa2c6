// Package admin serves the HTTP port for probes and metrics.
//
// It is read-only and stays off the request path: figures are gathered only
// when a scrape asks for them.
package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	requestTimeout = 10 * time.Second
	idleTimeout    = 2 * time.Minute // outlasts the usual scrape intervals
	shutdownGrace  = time.Second
	maxHeaderBytes = 16 << 10
)

// Server is a running admin port.
type Server struct {
	http *http.Server
	addr net.Addr
	done chan struct{}

	ready   func() error
	routes  *http.ServeMux
	started atomic.Bool // it has more than the probes
}

// Start listens on a TCP address and serves until Close. At first it has only the probes,
// so that they can be answered while the rest of the process starts.
func Start(addr string, ready func() error, log *slog.Logger) (*Server, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("admin: %w; choose another address with --admin, or --admin off", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "ok\n")
	})
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ready\n")
	})
	s := &Server{addr: listener.Addr(), done: make(chan struct{}), ready: ready, routes: routes}
	s.http = &http.Server{
		Handler:        http.HandlerFunc(s.route),
		ReadTimeout:    requestTimeout,
		WriteTimeout:   requestTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	go func() {
		defer close(s.done)
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the admin port stopped", "error", err)
		}
	}()
	return s, nil
}

// route tells whoever asks for a page too early what the process is waiting for.
func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	if _, pattern := s.routes.Handler(r); pattern == "" && !s.started.Load() {
		if err := s.ready(); err != nil {
			w.Header().Set("Refresh", "2")
			http.Error(w, "Tiercel is not ready: "+err.Error(), http.StatusServiceUnavailable)
			return
		}
	}
	s.routes.ServeHTTP(w, r)
}

// ServeMetrics calls collect once for each scrape, possibly from several goroutines at a time.
func (s *Server) ServeMetrics(collect func(Scrape)) {
	s.routes.Handle("GET /metrics", metricsHandler(collect, s.http.ErrorLog))
	s.started.Store(true)
}

// Addr returns the address in use, which tells the port when 0 was asked for.
func (s *Server) Addr() net.Addr { return s.addr }

// Close stops listening, and gives requests in flight a moment to finish.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
	<-s.done
}
