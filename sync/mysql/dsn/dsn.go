// Package dsn reads mysql.url and the settings beside it: where the server is, how to log in, and TLS.
// It opens no connection and imports no driver, so the configuration can be checked with it.
package dsn

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
)

// The values of the URL's tls option.
const (
	tlsOff        = "false"
	tlsPreferred  = "preferred"   // encrypt if the server can, unverified
	tlsSkipVerify = "skip-verify" // always encrypt, unverified
	tlsVerifyCA   = "verify-ca"   // verify the chain but not the name
	tlsVerify     = "true"
)

const urlShape = "want mysql://user:password@host:port/database, with special characters percent-encoded"

// DSN says how to reach a database.
type DSN struct {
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
}

// Parse reads mysql://user:password@host:port/database?options. The options
// are socket, tls, tls_ca, tls_cert, tls_key and tls_server_name. Errors never
// hold the password.
func Parse(raw string) (*DSN, error) {
	u, err := url.Parse(raw)
	// An unescaped /, ? or # in the password moves the rest of it, and the @, to another part.
	if err != nil || u.Scheme != "mysql" || u.User.Username() == "" ||
		strings.Contains(u.EscapedPath()+u.RawQuery, "@") || strings.Contains(raw, "#") {
		return nil, errors.New(urlShape)
	}
	d := &DSN{Network: "tcp", User: u.User.Username(), Database: strings.TrimPrefix(u.Path, "/"), serverName: u.Hostname()}
	d.password, _ = u.User.Password()
	socket, err := d.readOptions(u.RawQuery)
	if err != nil {
		return nil, err
	}
	port := cmp.Or(u.Port(), "3306")
	switch n, err := strconv.ParseUint(port, 10, 16); {
	case socket != "":
		d.Network, d.Addr = "unix", socket
	case u.Hostname() == "" || err != nil || n == 0:
		return nil, errors.New(urlShape)
	default:
		d.Addr = net.JoinHostPort(u.Hostname(), port)
	}
	local := socket != "" || u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
	if err := d.chooseTLS(local); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *DSN) readOptions(query string) (socket string, err error) {
	options, err := url.ParseQuery(query)
	if err != nil {
		return "", errors.New(urlShape)
	}
	fields := map[string]*string{
		"socket": &socket, "tls": &d.tlsMode, "tls_ca": &d.caFile,
		"tls_cert": &d.certFile, "tls_key": &d.keyFile, "tls_server_name": &d.serverName,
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
	if d.tlsMode == "" && (d.caFile != "" || d.certFile != "" || options.Has("tls_server_name")) {
		d.tlsMode = tlsVerify
	}
	return socket, nil
}

func (d *DSN) chooseTLS(local bool) error {
	switch d.tlsMode {
	case "":
		d.tlsMode = tlsPreferred
		if local {
			d.tlsMode = tlsOff
		}
	case tlsOff, tlsPreferred, tlsSkipVerify:
		if d.caFile != "" || d.certFile != "" && d.tlsMode == tlsOff {
			return fmt.Errorf("option tls=%s would ignore the certificates given: want tls=true or tls=verify-ca", d.tlsMode)
		}
	case tlsVerify, tlsVerifyCA:
	default:
		return fmt.Errorf("option tls: want true, verify-ca, skip-verify, preferred or false, got %q", d.tlsMode)
	}
	if (d.certFile == "") != (d.keyFile == "") {
		return errors.New("options tls_cert and tls_key go together")
	}
	_, _, err := d.TLS()
	return err
}

// String describes the DSN without its password.
func (d *DSN) String() string { return d.User + "@" + d.Addr + "/" + d.Database }

// TLS returns the settings for a new connection, or nil for none, and whether a
// server without TLS will do. It rereads the files, so certificates can rotate.
func (d *DSN) TLS() (cfg *tls.Config, optional bool, err error) {
	if d.tlsMode == tlsOff {
		return nil, false, nil
	}
	cfg = &tls.Config{MinVersion: tls.VersionTLS12, ServerName: d.serverName}
	cfg.InsecureSkipVerify = d.tlsMode != tlsVerify
	if d.caFile != "" {
		pem, err := os.ReadFile(d.caFile)
		if err != nil {
			return nil, false, fmt.Errorf("option tls_ca: %w", err)
		}
		cfg.RootCAs = x509.NewCertPool()
		if !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return nil, false, fmt.Errorf("option tls_ca: %s holds no PEM certificate", d.caFile)
		}
	}
	if d.certFile != "" {
		pair, err := tls.LoadX509KeyPair(d.certFile, d.keyFile)
		if err != nil {
			return nil, false, fmt.Errorf("options tls_cert and tls_key: %w", err)
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	if d.tlsMode == tlsVerifyCA {
		cfg.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: cfg.RootCAs, Intermediates: x509.NewCertPool()}
			for _, c := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(c)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	}
	return cfg, d.tlsMode == tlsPreferred, nil
}
