package binlog

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"math/big"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/sync/mysql/dsn"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
	"github.com/tiercel-cache/tiercel/sync/mysql/wire"
)

// writeCertificate makes a self-signed certificate for the name "db".
func writeCertificate(t *testing.T) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "db"}, DNSNames: []string{"db"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	dir := t.TempDir()
	certFile, keyFile = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	if err := errors.Join(certErr, keyErr,
		os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600)); err != nil {
		t.Fatal(err)
	}
	return certFile, keyFile
}

// checkDial covers the other connection that logs in as the stream does.
func checkDial(t *testing.T, url string) {
	t.Helper()
	server, err := dsn.Parse(url)
	if err != nil {
		t.Fatal(err)
	}
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	conn, err := wire.Dial(ctx, server)
	if err == nil {
		_, err = conn.Execute("SELECT id FROM t")
	}
	if err != nil {
		t.Errorf("dialling %s: %v", url, err)
	}
}

func TestTransports(t *testing.T) {
	cert, key := writeCertificate(t)
	stranger, _ := writeCertificate(t)
	eachOwn(t, func(t *testing.T, db *testenv.Database) {
		db.Exec(oneRow)
		works := func(options string) {
			t.Helper()
			follow(t, db, db.URL()+options, "t:id").run("UPDATE t SET n = n + 1", "t 1>1")
			checkDial(t, db.URL()+options)
		}
		socket, err := schema.QueryText(context.Background(), db.DB, "SELECT @@socket")
		if err != nil {
			t.Fatal(err)
		}
		works("?socket=" + socket[0][0])

		db.Exec("ALTER USER " + db.User + " REQUIRE SSL")
		launch(t, db, db.URL(), brisk).expectReason("add ?tls=true")
		launch(t, db, db.URL()+"?tls=true", brisk).expectReason("certificate")
		launch(t, db, db.URL()+"?tls_ca="+cert, brisk).expectReason("certificate")
		launch(t, db, db.URL()+"?tls=verify-ca&tls_ca="+stranger, brisk).expectReason("certificate")
		works("?tls=preferred")
		works("?tls=skip-verify")
		works("?tls=verify-ca&tls_ca=" + cert)

		db.Exec("ALTER USER " + db.User + " REQUIRE X509")
		works("?tls_server_name=db&tls_ca=" + cert + "&tls_cert=" + cert + "&tls_key=" + key)
	}, "--ssl-ca="+cert, "--ssl-cert="+cert, "--ssl-key="+key)
}

func TestPreferredTLSFallsBack(t *testing.T) {
	db := testenv.SharedDatabase(t, testenv.MariaDB)
	db.Exec(oneRow)
	follow(t, db, db.URL()+"?tls=preferred", "t:id").run("DELETE FROM t", "t 1>")
	checkDial(t, db.URL()+"?tls=preferred")
}
