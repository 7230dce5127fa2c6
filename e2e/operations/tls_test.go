package operations

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// issue writes a self-signed certificate with its key to a file.
func issue(t *testing.T, path string) tls.Certificate {
	t.Helper()
	testenv.WriteCertificate(t, path)
	pair, err := tls.LoadX509KeyPair(path, path)
	if err != nil {
		t.Fatal(err)
	}
	return pair
}

// startTLS returns the address of a TLS listener whose certificate and key are in the file.
func startTLS(t *testing.T, file, more string) string {
	t.Helper()
	return apptest.Start(t, fmt.Sprintf("tls: {cert_file: %s, key_file: %[1]s, %s}", file, more), "--listen", "tls://127.0.0.1:0").Addrs[1].String()
}

func dialTLS(t *testing.T, addr string, server tls.Certificate, own ...tls.Certificate) *resptest.Client {
	t.Helper()
	config := &tls.Config{ServerName: "127.0.0.1", RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(server.Leaf)
	if len(own) > 0 {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own[0], nil }
	}
	c := resptest.Dial(t, addr)
	c.Conn = tls.Client(c.Conn, config)
	return c
}

func TestTLSCarriesEveryKindOfTraffic(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "server.pem")
	cert := issue(t, file)
	addr := startTLS(t, file, "")
	c, waiter := dialTLS(t, addr, cert), dialTLS(t, addr, cert)
	waiter.Send("BLPOP q 0")
	awaitBlocked(c, 1)
	c.Play("RPUSH q x => 1")
	waiter.Expect(`["q" "x"]`)

	const size, rounds = 300_000, 30 // more than the sockets hold, and all sent before any is read
	c.SendRaw(strings.Repeat(setRequest(size)+"GET k\r\n", rounds))
	for range rounds {
		if c.Expect("OK"); c.ReadRaw() != fmt.Sprintf("$%d\r\n%s\r\n", size, strings.Repeat("v", size)) {
			t.Fatal("the value came back changed")
		}
	}
	waiter.Close()
	c.Await("INFO clients", `connected_clients:1\r`)
	c.Play("QUIT => OK")
	c.ExpectClosed()

	sendUntilClosed(t, resptest.Dial(t, addr), "SET plain 1\r\n")
	dialTLS(t, addr, cert).Play("EXISTS plain => 0")
}

func TestCertificatesAreReloaded(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "server.pem")
	first := issue(t, file)
	addr := startTLS(t, file, "")
	old := dialTLS(t, addr, first)
	old.Play("PING => PONG")
	if err := os.WriteFile(file, []byte("half written"), 0o600); err != nil {
		t.Fatal(err)
	}
	dialTLS(t, addr, first).Play("PING => PONG")
	dialTLS(t, addr, issue(t, file)).Play("PING => PONG")
	old.Play("PING => PONG")
}

func TestClientCertificates(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server, known, unknown := issue(t, dir+"/server.pem"), issue(t, dir+"/known.pem"), issue(t, dir+"/unknown.pem")
	addr := startTLS(t, dir+"/server.pem", "client_ca_file: "+dir+"/known.pem")
	sendUntilClosed(t, dialTLS(t, addr, server), "SET k v\r\n")
	sendUntilClosed(t, dialTLS(t, addr, server, unknown), "SET k v\r\n")
	c := dialTLS(t, addr, server, known)
	c.Play("EXISTS k => 0")
	c.Await("INFO stats", "failed_tls_handshakes:2")
}

func TestAMissingCertificateStopsTheStart(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "absent.pem")
	_, err := apptest.TryStart(t, fmt.Sprintf("tls: {cert_file: %s, key_file: %[1]s}", file), "--listen", "tls://127.0.0.1:0")
	match(t, fmt.Sprint(err), "tls: *absent.pem: no such file*")
}
