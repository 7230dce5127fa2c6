package wire

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

// scriptedConn is a server that has said all that it will.
type scriptedConn struct {
	net.Conn
	said io.Reader
}

func (c scriptedConn) Read(p []byte) (int, error) { return c.said.Read(p) }

func serverSays(bodies ...string) (said []byte) {
	for i, body := range bodies {
		said = append(said, packetOf(byte(2*i), []byte(body))...)
	}
	return said
}

const plainGreeting = "\x0a8.4.2\x00idid12345678\x00\xff\xf7"

func TestLoginPackets(t *testing.T) {
	salt := strings.Repeat("s", saltSize)
	for _, c := range []struct {
		conn       LoginConn
		sent, want string
		err        error
	}{
		{sent: "\xfesha256_password\x00" + salt + "\x00", want: "\xfesha256_password\x00" + salt},
		{sent: "\xfecaching_sha2_password\x00" + salt, want: "\xfecaching_sha2_password\x00" + salt},
		{sent: "\xfeclient_ed25519\x00" + salt + "\x00", want: "\xfeclient_ed25519\x00" + salt + "\x00"},
		{sent: "\xfemysql_native_password\x00short", err: errLoginPacket},
		{sent: "\xfemysql_clear_password\x00", err: schema.ErrCleartext},
		{conn: LoginConn{Cleartext: true}, sent: "\xfemysql_clear_password\x00", want: "\xfemysql_clear_password\x00"},
		{conn: LoginConn{Encryption: &tls.Config{}}, sent: "\x00", err: errNoTLS},
	} {
		// After the login, nothing is taken for a switch.
		const ok, later = "\x00", "\xfemysql_clear_password\x00"
		c.conn.Conn = scriptedConn{said: bytes.NewReader(serverSays(plainGreeting, c.sent, ok, later))}
		got, err := io.ReadAll(&c.conn)
		if !errors.Is(err, c.err) || err == nil && !bytes.Equal(got, serverSays(plainGreeting, c.want, ok, later)) {
			t.Errorf("%q became %q, %v", c.sent, got, err)
		}
	}
}

func FuzzLogin(f *testing.F) {
	f.Add(serverSays(plainGreeting, "\xfesha256_password\x00"+strings.Repeat("s", saltSize+1), "\x00"), false)
	f.Add(serverSays(plainGreeting), true)
	f.Fuzz(func(t *testing.T, said []byte, encrypted bool) {
		c := &LoginConn{Conn: scriptedConn{said: bytes.NewReader(said)}}
		if encrypted {
			c.Encryption = &tls.Config{}
		}
		if got, _ := io.ReadAll(c); len(got) > len(said) {
			t.Errorf("%q became %q", said, got)
		}
	})
}
