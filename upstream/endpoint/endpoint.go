// Package endpoint parses an upstream's URL and loads its TLS files. It opens no connection.
package endpoint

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

// Endpoint is what an upstream URL says.
type Endpoint struct {
	// Addrs are the server, some nodes of a Cluster, or the Sentinels.
	Addrs []string
	// Service is the name under which Sentinels know the primary, or empty without them.
	Service string
	TLS     bool

	Login, SentinelLogin Login
}

// Login is empty for a server that asks for none.
type Login struct{ User, Password string }

// String keeps the password out of logs.
func (l Login) String() string { return l.User }

var errURLForm = errors.New("want redis://[[user]:password@]host[:port], rediss:// for TLS, or redis+sentinel://host:port,host:port/name; " +
	"write special characters in a password as %XX")

// ParseURL reads an upstream URL. Its errors never quote it, since it may hold a password.
func ParseURL(text string) (*Endpoint, error) {
	scheme, rest, _ := strings.Cut(text, "://")
	scheme, sentinel := strings.CutSuffix(strings.ToLower(scheme), "+sentinel")
	// net/url takes only one host, so the list is cut out first.
	end := strings.IndexAny(rest+"/", "/?#")
	start := strings.LastIndexByte(rest[:end], '@') + 1
	u, err := url.Parse("redis://" + rest[:start] + "hosts" + rest[end:])
	if err != nil || scheme != "redis" && scheme != "rediss" || strings.ContainsAny(rest[end:], "@#") {
		return nil, errURLForm
	}
	e := &Endpoint{TLS: scheme == "rediss", Login: Login{User: u.User.Username()}}
	e.Login.Password, _ = u.User.Password()
	if e.Login.User != "" && e.Login.Password == "" {
		return nil, errors.New("has a user and no password; a password alone is written redis://:password@host")
	}
	port, path := "6379", strings.TrimPrefix(u.Path, "/")
	switch {
	case sentinel && (path == "" || strings.Contains(path, "/")):
		return nil, errors.New("want the primary's name, and nothing more, after the Sentinels: redis+sentinel://host:26379/name")
	case sentinel:
		port, e.Service = "26379", path
	case path != "" && path != "0":
		return nil, errors.New("names a database; leave it out here and keep it in the application's URL, whose SELECT is passed on")
	}
	e.Addrs, err = parseHosts(rest[start:end], port)
	if err != nil {
		return nil, err
	}
	return e, e.readParameters(u.RawQuery)
}

func parseHosts(list, defaultPort string) (addrs []string, _ error) {
	for addr := range strings.SplitSeq(list, ",") {
		if !strings.Contains(addr[strings.LastIndexByte(addr, ']')+1:], ":") {
			addr += ":" + defaultPort
		}
		host, port, err := net.SplitHostPort(addr)
		if n, bad := strconv.ParseUint(port, 10, 16); err != nil || bad != nil || n == 0 || host == "" || strings.ContainsAny(host, " \t\r\n") {
			return nil, errURLForm
		}
		addrs = append(addrs, addr)
	}
	return addrs, nil
}

func (e *Endpoint) readParameters(query string) error {
	parameters, err := url.ParseQuery(query)
	e.SentinelLogin = Login{parameters.Get("sentinel_username"), parameters.Get("sentinel_password")}
	if e.Service != "" {
		parameters.Del("sentinel_username")
		parameters.Del("sentinel_password")
	}
	if err != nil || len(parameters) > 0 {
		return errors.New("has a parameter that is not understood; only redis+sentinel:// takes any, sentinel_username and sentinel_password")
	}
	return nil
}

// TLSFiles adjusts TLS to the upstream. Left empty, the system's roots vouch for each node's own name.
type TLSFiles struct {
	CAFile     string `mapstructure:"ca_file"`
	CertFile   string `mapstructure:"cert_file"`
	KeyFile    string `mapstructure:"key_file"`
	ServerName string `mapstructure:"server_name"`
}

// Load reads the files. The client's certificate is read again for each connection, so it can be renewed.
func (f TLSFiles) Load() (*tls.Config, error) {
	config := &tls.Config{ServerName: f.ServerName, MinVersion: tls.VersionTLS12}
	if f.CAFile != "" {
		pem, err := os.ReadFile(f.CAFile)
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca_file: %w", cmp.Or(err, fmt.Errorf("%s holds no PEM certificate", f.CAFile)))
		}
	}
	if f.CertFile == "" && f.KeyFile == "" {
		return config, nil
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(f.CertFile, f.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("cert_file and key_file: %w", err)
		}
		return &pair, nil
	}
	_, err := config.GetClientCertificate(nil)
	return config, err
}
