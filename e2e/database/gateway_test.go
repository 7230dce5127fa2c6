package database

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// A gateway stands before a MariaDB and asks for the password in clear, as IAM, PAM and LDAP logins do.
// It passes those who know the token on to an account without a password.
type gateway struct {
	addr, certificate string
	backend           string
	tls               *tls.Config

	token atomic.Pointer[string]
	// onlyStream lets all but the binlog stream in unasked.
	onlyStream atomic.Bool
	// The passwords that it has been sent, and the right ones among them that came from a binlog stream.
	received, streams atomic.Int64
}

func startGateway(t *testing.T, db *testenv.Database, token string) *gateway {
	g := &gateway{backend: db.Addr, certificate: filepath.Join(t.TempDir(), "gateway.pem")}
	g.token.Store(&token)
	testenv.WriteCertificate(t, g.certificate)
	pair, err := tls.LoadX509KeyPair(g.certificate, g.certificate)
	must(t, err)
	g.tls = &tls.Config{Certificates: []tls.Certificate{pair}}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	g.addr = listener.Addr().String()
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go g.serve(client)
		}
	}()
	return g
}

// packets reads and writes one side of a login. After a failure it reads nil.
type packets struct {
	net.Conn
	sequence byte
}

func (p *packets) read() []byte {
	var header [4]byte
	if _, err := io.ReadFull(p, header[:]); err != nil {
		return nil
	}
	body := make([]byte, int(header[0])|int(header[1])<<8)
	if _, err := io.ReadFull(p, body); err != nil || header[3] != p.sequence {
		return nil
	}
	p.sequence++
	return body
}

func (p *packets) write(body []byte) {
	_, _ = p.Write(append([]byte{byte(len(body)), byte(len(body) >> 8), 0, p.sequence}, body...))
	p.sequence++
}

func (g *gateway) serve(socket net.Conn) {
	const sslBit, fixedPart = 0x08, 32 // in the second byte of the capabilities
	defer socket.Close()
	backend, err := net.Dial("tcp", g.backend) //nolint:noctx // it ends with the client
	if err != nil {
		return
	}
	defer backend.Close()
	client, server := &packets{Conn: socket}, &packets{Conn: backend}
	greeting := server.read()
	if greeting == nil {
		return
	}
	greeting[bytes.IndexByte(greeting, 0)+15] |= sslBit
	client.write(greeting)
	response := client.read()
	if len(response) == fixedPart {
		client.Conn = tls.Server(socket, g.tls)
		response = client.read()
	}
	if response == nil {
		return
	}
	if isStream := bytes.Contains(response, []byte("binary_log_listener")); isStream || !g.onlyStream.Load() {
		client.write([]byte("\xfemysql_clear_password\x00"))
		password := client.read()
		if password == nil {
			return
		}
		if g.received.Add(1); string(password) != *g.token.Load()+"\x00" {
			client.write([]byte("\xff\x15\x04#28000Access denied"))
			return
		}
		if isStream {
			g.streams.Add(1)
		}
	}
	response[1] &^= sslBit
	scramble := fixedPart + bytes.IndexByte(response[fixedPart:], 0) + 1
	server.write(bytes.Join([][]byte{response[:scramble], response[scramble+1+int(response[scramble]):]}, []byte{0}))
	client.write(server.read())
	go func() {
		_, _ = io.Copy(backend, client.Conn)
		backend.Close()
	}()
	_, _ = io.Copy(client.Conn, backend)
}
