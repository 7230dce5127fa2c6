package database

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// newAccount makes one with the documented grants.
func newAccount(db *testenv.Database, identified string) (user string) {
	user = "of_" + db.Schema
	db.Exec(fmt.Sprintf("CREATE USER %[1]s %[2]s; GRANT SELECT ON %[3]s.* TO %[1]s; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s",
		user, identified, db.Schema))
	return user
}

func (s sidecar) followsChanges(db *testenv.Database) {
	s.t.Helper()
	name := rand.Text()
	db.Exec("UPDATE shop SET name = ? WHERE id = 1", name)
	s.awaitCached("shop:1", name)
}

func TestLongPasswords(t *testing.T) {
	for _, plugin := range []string{"sha256_password", "caching_sha2_password"} {
		db, password := testenv.SharedDatabase(t, testenv.MySQL), rand.Text()+rand.Text()
		db.Exec(shopTable)
		user := newAccount(db, "IDENTIFIED WITH "+plugin+" BY '"+password+"'")
		for _, mode := range []string{"false", "skip-verify"} {
			start(t, fmt.Sprintf("mysql://%s:%s@%s/%s?tls=%s", user, password, db.Addr, db.Schema, mode), "", patientNames).followsChanges(db)
		}
	}
}

func gatewayAccount(t *testing.T, token string) (db *testenv.Database, g *gateway, user string) {
	db = testenv.SharedDatabase(t, testenv.MariaDB)
	db.Exec(shopTable)
	return db, startGateway(t, db, token), newAccount(db, "")
}

func TestPasswordInClearNeedsVerifiedTLS(t *testing.T) {
	db, g, user := gatewayAccount(t, "hush")
	url := fmt.Sprintf("mysql://%s:hush@%s/%s?", user, g.addr, db.Schema)
	for _, options := range []string{"tls_ca=" + g.certificate, "tls=verify-ca&tls_ca=" + g.certificate} {
		start(t, url+options, "", patientNames).followsChanges(db)
	}

	for _, onlyStream := range []bool{false, true} {
		g := startGateway(t, db, "hush")
		g.onlyStream.Store(onlyStream)
		for _, mode := range []string{"false", "skip-verify", "preferred"} {
			s := start(t, fmt.Sprintf("mysql://%s:hush@%s/%s?tls=%s", user, g.addr, db.Schema, mode), "", patientNames)
			if mode == "preferred" && onlyStream {
				continue // the server behind the gateway says that its sessions are not encrypted
			}
			s.Await("INFO cache", "only over verified TLS")
			contains(t, s.check(), "PROBLEM", "only over verified TLS")
		}
		if n := g.received.Load(); n > 0 {
			t.Errorf("the password was sent in clear %d times", n)
		}
	}
}

func TestRefusedLoginOfTheStreamAdvisesNoGrant(t *testing.T) {
	db, g, user := gatewayAccount(t, "hush")
	g.onlyStream.Store(true)
	s := start(t, fmt.Sprintf("mysql://%s:hash@%s/%s?tls_ca=%s", user, g.addr, db.Schema, g.certificate), "", patientNames)
	if report := s.check(); !strings.Contains(report, "could not log in") || strings.Contains(report, "GRANT") {
		t.Errorf("check said:\n%s", report)
	}
}

func TestRotatingPasswordFile(t *testing.T) {
	db, g, user := gatewayAccount(t, "")
	file := filepath.Join(t.TempDir(), "token")
	rotate := func() string {
		token := strings.Repeat(rand.Text()+"&=/", 50) // as long as one of IAM's
		must(t, os.WriteFile(file+".new", []byte(token+"\n"), 0o600))
		must(t, os.Rename(file+".new", file))
		g.token.Store(&token)
		return token
	}
	relay, upstream := testenv.StartRelay(t, g.addr), testenv.StartRedis(t, testenv.Valkey)
	url, settings := fmt.Sprintf("mysql://%s@%s/%s?tls_ca=%s", user, relay.Addr, db.Schema, g.certificate), "password_file: "+file
	join := func(secret string) sidecar {
		return start(t, url, settings, "upstream: {timeout: 30s, fleet_secret: "+secret+"}"+patientNames, "--upstream", upstream.URL())
	}
	fleets := func() int { return strings.Count(upstream.Do("KEYS", "tiercel:fleet:*"), "tiercel:fleet:") }

	// Whatever writes the file may start later.
	alone := start(t, url, settings, patientNames)
	alone.Await("GET shop:1", "mysql.password_file")
	contains(t, alone.check(), "PROBLEM", "mysql.password_file")
	rotate()
	secret := rand.Text()
	sidecars := []sidecar{alone, join(secret)}
	for _, s := range sidecars {
		s.followsChanges(db)
	}

	token, streams := rotate(), g.streams.Load()
	relay.Cut()
	sidecars = append(sidecars, join(secret))
	for _, s := range sidecars {
		s.followsChanges(db)
		if said := s.Do("INFO everything") + s.Do("CONFIG GET *") + s.check(); strings.Contains(said, token[:20]) || strings.Contains(said, secret) {
			t.Errorf("a secret is shown in %s", said)
		}
	}
	if g.streams.Load() == streams {
		t.Error("no stream logged in with the new password")
	}
	if n := fleets(); n != 1 {
		t.Errorf("a new password made %d fleets", n)
	}
	if join(rand.Text()).followsChanges(db); fleets() != 2 {
		t.Error("a sidecar joined the fleet without knowing its secret")
	}
	_, err := apptest.TryStart(t, fmt.Sprintf("mysql: {url: %q, %s}", url, settings), "--upstream", upstream.URL())
	contains(t, fmt.Sprint(err), "upstream.fleet_secret")
}
