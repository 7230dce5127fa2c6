package main

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

type transport uint8

const (
	overTCP transport = iota
	overTLS
	overUnix
)

// tlsPort is one that testenv keeps free beside a server's own.
func tlsPort(s *testenv.Server) string     { return strconv.Itoa(s.Port + 10_000) }
func socketFile(s *testenv.Server) string  { return filepath.Join(s.Dir, "server.sock") }
func certificate(s *testenv.Server) string { return filepath.Join(s.Dir, "tls.pem") }

var everyTransport = &setup{func(s *stage) []server {
	servers := s.trio("tls: {cert_file: tls.pem, key_file: tls.pem}")
	for i := range servers {
		servers[i] = servers[i].flagged(func(p *testenv.Server) []string {
			pem := certificate(p)
			if testenv.WriteCertificate(s.t, pem); i == 0 {
				return []string{"--listen", "tls://127.0.0.1:" + tlsPort(p), "--listen", "unix://" + socketFile(p)}
			}
			return []string{"--tls-port", tlsPort(p), "--tls-cert-file", pem, "--tls-key-file", pem, "--tls-auth-clients", "no", "--unixsocket", socketFile(p)}
		})
	}
	return servers
}}

func (via transport) dial(s *testenv.Server) (net.Conn, error) {
	switch via {
	case overTCP:
		return net.Dial("tcp", s.Addr)
	case overUnix:
		return net.Dial("unix", socketFile(s))
	}
	pem, err := os.ReadFile(certificate(s))
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pem)
	return tls.Dial("tcp", "127.0.0.1:"+tlsPort(s), &tls.Config{RootCAs: roots})
}

// connect opens a case's connections to one server, until the case ends.
func (s *stage) connect(server int, c wideCase) []*client {
	clients := make([]*client, c.conns)
	for i := range clients {
		conn, err := c.via.dial(s.processes[server])
		s.check(server, err)
		s.t.Cleanup(func() { _ = conn.Close() })
		clients[i], err = newClient(conn, max(4<<10, min(readBuffer, 32*readBuffer/c.conns)), 5*patience)
		s.check(server, err)
		if c.resp3 {
			s.check(server, clients[i].do(one("HELLO", "3")))
		} else if i%100 == 99 { // or they overflow the queue of those that wait to be accepted
			s.check(server, clients[i].do(one("PING")))
		}
	}
	return clients
}
