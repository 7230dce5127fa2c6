// Package schema connects to MySQL or MariaDB, reads table definitions with
// only SELECT, and gives each column value its canonical form in a key, whether
// the value comes from the binlog, a query or a client.
//
// It knows nothing of policies or caching, and does not encode rows.
package schema

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

// The values of the URL's tls option.
const (
	tlsOff        = "false"
	tlsPreferred  = "preferred"   // encrypt if the server can, unverified
	tlsSkipVerify = "skip-verify" // always encrypt, unverified
	tlsVerifyCA   = "verify-ca"   // verify the chain but not the name
	tlsVerify     = "true"
)

const (
	urlShape    = "want mysql://user:password@host:port/database, with special characters percent-encoded"
	dialTimeout = 5 * time.Second
)

// Source says how to reach a database.
type Source struct {
	Network  string // tcp or unix
	Addr     string // host:port, or the path of a Unix socket
	User     string
	Database string // the default for unqualified table names
	// IsPrimary is the user's word that the tables are written only on this server, whatever else it replicates.
	IsPrimary bool
	// TimeZone is the zone in which rows are read, or "" for the server's.
	TimeZone string

	password, passwordFile    string
	tlsMode, serverName       string
	caFile, certFile, keyFile string
	timeout                   time.Duration
}

// WithTimeout returns a Source for a client that waits so long for a query. MySQL does not notice when a
// client gives up on a locked table, so without a limit of its own such sessions would use up its connections.
func (s *Source) WithTimeout(timeout time.Duration) *Source {
	limited := *s
	limited.timeout = timeout
	return &limited
}

// ParseURL reads mysql://user:password@host:port/database?options. The options
// are socket, tls, tls_ca, tls_cert, tls_key and tls_server_name. Errors never
// hold the password.
func ParseURL(raw string) (*Source, error) {
	u, err := url.Parse(raw)
	// An unescaped /, ? or # in the password moves the rest of it, and the @, to another part.
	if err != nil || u.Scheme != "mysql" || u.User.Username() == "" ||
		strings.Contains(u.EscapedPath()+u.RawQuery, "@") || strings.Contains(raw, "#") {
		return nil, errors.New(urlShape)
	}
	s := &Source{Network: "tcp", User: u.User.Username(), Database: strings.TrimPrefix(u.Path, "/"), serverName: u.Hostname()}
	s.password, _ = u.User.Password()
	socket, err := s.readOptions(u.RawQuery)
	if err != nil {
		return nil, err
	}
	port := u.Port()
	if port == "" {
		port = "3306"
	}
	switch n, err := strconv.ParseUint(port, 10, 16); {
	case socket != "":
		s.Network, s.Addr = "unix", socket
	case u.Hostname() == "" || err != nil || n == 0:
		return nil, errors.New(urlShape)
	default:
		s.Addr = net.JoinHostPort(u.Hostname(), port)
	}
	local := socket != "" || u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
	if err := s.chooseTLS(local); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Source) readOptions(query string) (socket string, err error) {
	options, err := url.ParseQuery(query)
	if err != nil {
		return "", errors.New(urlShape)
	}
	fields := map[string]*string{
		"socket": &socket, "tls": &s.tlsMode, "tls_ca": &s.caFile,
		"tls_cert": &s.certFile, "tls_key": &s.keyFile, "tls_server_name": &s.serverName,
	}
	for name, values := range options {
		if fields[name] == nil {
			return "", fmt.Errorf("unknown option %q: want socket, tls, tls_ca, tls_cert, tls_key or tls_server_name", name)
		}
		if len(values) != 1 || values[0] == "" {
			return "", fmt.Errorf("option %s: want exactly one value", name)
		}
		*fields[name] = values[0]
	}
	if s.tlsMode == "" && (s.caFile != "" || s.certFile != "" || options.Has("tls_server_name")) {
		s.tlsMode = tlsVerify
	}
	return socket, nil
}

func (s *Source) chooseTLS(local bool) error {
	switch s.tlsMode {
	case "":
		s.tlsMode = tlsPreferred
		if local {
			s.tlsMode = tlsOff
		}
	case tlsOff, tlsPreferred, tlsSkipVerify:
		if s.caFile != "" || s.certFile != "" && s.tlsMode == tlsOff {
			return fmt.Errorf("option tls=%s would ignore the certificates given: want tls=true or tls=verify-ca", s.tlsMode)
		}
	case tlsVerify, tlsVerifyCA:
	default:
		return fmt.Errorf("option tls: want true, verify-ca, skip-verify, preferred or false, got %q", s.tlsMode)
	}
	if (s.certFile == "") != (s.keyFile == "") {
		return errors.New("options tls_cert and tls_key go together")
	}
	_, _, err := s.TLS()
	return err
}

// String describes the source without its password.
func (s *Source) String() string { return s.User + "@" + s.Addr + "/" + s.Database }

// TLS returns the settings for a new connection, or nil for none, and whether a
// server without TLS will do. It rereads the files, so certificates can rotate.
func (s *Source) TLS() (cfg *tls.Config, optional bool, err error) {
	if s.tlsMode == tlsOff {
		return nil, false, nil
	}
	cfg = &tls.Config{MinVersion: tls.VersionTLS12, ServerName: s.serverName}
	cfg.InsecureSkipVerify = s.tlsMode != tlsVerify
	if s.caFile != "" {
		pem, err := os.ReadFile(s.caFile)
		if err != nil {
			return nil, false, fmt.Errorf("option tls_ca: %w", err)
		}
		if cfg.RootCAs = x509.NewCertPool(); !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return nil, false, fmt.Errorf("option tls_ca: %s holds no PEM certificate", s.caFile)
		}
	}
	if s.certFile != "" {
		pair, err := tls.LoadX509KeyPair(s.certFile, s.keyFile)
		if err != nil {
			return nil, false, fmt.Errorf("options tls_cert and tls_key: %w", err)
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	if s.tlsMode == tlsVerifyCA {
		cfg.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: cfg.RootCAs, Intermediates: x509.NewCertPool()}
			for _, c := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(c)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	}
	return cfg, s.tlsMode == tlsPreferred, nil
}

// Open returns a pool that connects on first use. Its sessions use utf8mb4,
// UTC and autocommit; times arrive as text; arguments are bound by the server.
// Fills must use binlog.Follower.OpenDB instead.
func (s *Source) Open() *sql.DB { return sql.OpenDB(s) }

// Driver makes a Source a driver.Connector.
func (s *Source) Driver() driver.Driver { return mysql.MySQLDriver{} }

// Connect opens one *Conn, set up as Open describes.
func (s *Source) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := s.logIn(ctx)
	if err != nil {
		return nil, err
	}
	if err := conn.setUp(ctx, cmp.Or(s.timeout, dialTimeout)); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (s *Source) logIn(ctx context.Context) (*Conn, error) {
	cfg := mysql.NewConfig()
	cfg.Net, cfg.Addr, cfg.User, cfg.DBName = s.Network, s.Addr, s.User, s.Database
	cfg.AllowCleartextPasswords = s.AllowsCleartext()
	cfg.Timeout = dialTimeout
	cfg.Logger = &mysql.NopLogger{}
	conn := &Conn{}
	cfg.DialFunc = func(ctx context.Context, network, addr string) (_ net.Conn, err error) {
		conn.socket, err = new(net.Dialer).DialContext(ctx, network, addr)
		return conn.socket, err
	}
	var err error
	if cfg.Passwd, err = s.Password(); err != nil {
		return nil, err
	}
	if cfg.TLS, cfg.AllowFallbackToPlaintext, err = s.TLS(); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	opened, err := connector.Connect(ctx)
	if err != nil {
		return nil, explainLogin(err)
	}
	conn.driverConn = opened.(driverConn)
	return conn, nil
}
