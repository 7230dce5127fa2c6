package upstream

import (
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestCredentials(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, testenv.Redis, "--requirepass", "s@cret", "--user", "app", "on", ">pw", "~*", "&*", "+@all", "-@dangerous")
	start(t, "redis://:s%40cret@"+server.Addr, "").dial().Play(`
		GET a            => -NOAUTH ...
		AUTH wrong       => -WRONGPASS ...
		AUTH s@cret      => OK
		SET a 1          => OK`)

	limited := start(t, "redis://app:pw@"+server.Addr, nearKeys).dial()
	limited.Play(`
		AUTH pw          => -...
		GET a            => -NOAUTH ...
		AUTH app pw      => OK
		GET a            => "1"
		KEYS *           => -NOPERM ...`)
	await(t, "an L1 hit without INFO", func() bool { return limited.Do("GET k") == "nil" && figure(t, limited.Do("INFO"), "l1_hits") > 0 })

	start(t, "redis://:s%40cret@"+server.Addr, "password: own\ndisable_commands: [flushall, config|set]").dial().Play(`
		AUTH s@cret      => -WRONGPASS ...
		AUTH own         => OK
		FLUSHALL         => -ERR unknown command ...
		CONFIG SET a b   => -ERR unknown subcommand ...
		GET a            => "1"`)

	for url, want := range map[string]string{server.URL(): "wants a password", "redis://:guess@" + server.Addr: "refused the user or password"} {
		if problem := start(t, url, "").awaitProblem(want); strings.Contains(problem, "guess") {
			t.Errorf("the password is in %q", problem)
		}
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	cert := filepath.Join(t.TempDir(), "both.pem")
	testenv.WriteCertificate(t, cert)
	addr := testenv.FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	testenv.StartRedis(t, testenv.Redis, "--tls-port", port, "--tls-cert-file", cert, "--tls-key-file", cert, "--tls-ca-cert-file", cert)

	start(t, "rediss://"+addr, "upstream: {tls: {ca_file: "+cert+", cert_file: "+cert+", key_file: "+cert+"}}").dial().Play(`
		RPUSH l a   => 1
		BLPOP l 0   => ["l" "a"]`)
	start(t, "rediss://"+addr, "").awaitProblem("certificate")
}
