package wire

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tiercel-cache/tiercel/sync/mysql/dsn"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

const (
	headerSize     = 4  // a packet's length in three bytes, and its sequence number
	sslRequestSize = 32 // the start of a handshake response
	saltSize       = 20
	maxLoginPacket = 64 << 10
)

var (
	errLoginPacket = errors.New("the login has a packet that cannot be decoded")
	errNoTLS       = errors.New("the server does not support TLS")
)

// LoginConn stands between go-mysql and the server until they have logged in, and corrects two faults of
// go-mysql's when the server switches plugins. It would send the password in clear to whoever asks. And it
// takes the NUL after a salt for a part of it, which garbles an encrypted password from its 21st byte.
//
// To see those packets, LoginConn does the TLS handshake itself.
type LoginConn struct {
	net.Conn
	Context    context.Context
	Encryption *tls.Config // nil for none
	Cleartext  bool        // the password may be sent in clear

	greeted, done bool
	lacksTLS      bool
	shift         byte   // 1 after the SSL request, a packet that go-mysql has not counted
	unread        []byte // of the server's last packet
}

// LoginHost is the address to give go-mysql, which does not dial it. With a slash it stands for a Unix
// socket, over which go-mysql logs in as over TLS, and as the server then expects.
func LoginHost(server *dsn.DSN, encryption *tls.Config) string {
	if encryption != nil || server.Network == "unix" {
		return "/secure"
	}
	return "plain"
}

func (c *LoginConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		if c.done {
			return c.Conn.Read(p)
		}
		if err := c.readPacket(); err != nil {
			return 0, err
		}
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *LoginConn) readPacket() error {
	var header [headerSize]byte
	if _, err := io.ReadFull(c.Conn, header[:]); err != nil {
		return err
	}
	size := binary.LittleEndian.Uint32(header[:]) & 0xffffff
	if size == 0 || size > maxLoginPacket {
		return errLoginPacket
	}
	body := make([]byte, size)
	_, err := io.ReadFull(c.Conn, body)
	switch {
	case err != nil:
	case body[0] == mysql.ERR_HEADER, body[0] == mysql.OK_HEADER && c.greeted:
		c.done = true
	case !c.greeted:
		c.greeted = true
		if c.Encryption != nil && !offersTLS(body) {
			c.lacksTLS, err = true, errNoTLS
		}
	case body[0] == mysql.EOF_HEADER:
		body, err = c.correctSwitch(body)
	}
	if err == nil {
		c.unread = packetOf(header[3]-c.shift, body)
	}
	return err
}

func offersTLS(greeting []byte) bool {
	const beforeCapabilities = 13 // the connection's id, half the salt and a filler
	_, rest, _ := bytes.Cut(greeting, []byte{0})
	c := Cursor{Rest: rest}
	c.Bytes(beforeCapabilities)
	return c.Uint(2)&uint64(mysql.CLIENT_SSL) != 0
}

func (c *LoginConn) correctSwitch(request []byte) ([]byte, error) {
	plugin, salt, _ := bytes.Cut(request[1:], []byte{0})
	switch string(plugin) {
	case mysql.AUTH_CLEAR_PASSWORD:
		if !c.Cleartext {
			return nil, schema.ErrCleartext
		}
	case mysql.AUTH_NATIVE_PASSWORD, mysql.AUTH_SHA256_PASSWORD, mysql.AUTH_CACHING_SHA2_PASSWORD:
		if len(salt) < saltSize {
			return nil, errLoginPacket
		}
		return request[:len(request)-len(salt)+saltSize], nil
	}
	return request, nil
}

// Write is given one whole packet at a time.
func (c *LoginConn) Write(p []byte) (int, error) {
	if c.done {
		return c.Conn.Write(p)
	}
	body := slices.Clone(p[headerSize:])
	if c.Encryption != nil && c.shift == 0 {
		binary.LittleEndian.PutUint32(body, binary.LittleEndian.Uint32(body)|mysql.CLIENT_SSL)
		if _, err := c.Conn.Write(packetOf(p[3], body[:sslRequestSize])); err != nil {
			return 0, err
		}
		secure := tls.Client(c.Conn, c.Encryption)
		if err := secure.HandshakeContext(c.Context); err != nil {
			return 0, err
		}
		c.Conn, c.shift = secure, 1
	}
	if _, err := c.Conn.Write(packetOf(p[3]+c.shift, body)); err != nil {
		return 0, err
	}
	return len(p), nil
}

func packetOf(sequence byte, body []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(body))|uint32(sequence)<<24), body...)
}
