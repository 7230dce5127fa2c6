package testenv

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
)

var redisReady = regexp.MustCompile(`Ready to accept connections|Sentinel ID is`)

// RedisServer is a running Redis or Valkey.
type RedisServer struct {
	*Server
	Flavor Flavor
}

// StartRedis starts Redis or Valkey, without snapshots, until the test ends.
// The flags go to the server as they are: "--requirepass", "secret".
func StartRedis(t T, flavor Flavor, flags ...string) *RedisServer {
	t.Helper()
	program := flavor.Program(t, serverPrograms[flavor])
	return &RedisServer{Flavor: flavor, Server: Start(t, Spec{
		// Sentinel and CONFIG REWRITE need a file to write to.
		Prepare: func(dir string) error { return os.WriteFile(filepath.Join(dir, "server.conf"), nil, 0o600) },
		Command: func(s *Server) []string {
			return append([]string{program, "server.conf", "--bind", "127.0.0.1", "--port", strconv.Itoa(s.Port), "--save", ""}, flags...)
		},
		Ready: redisReady,
	})}
}

// URL returns the server's redis:// address.
func (r *RedisServer) URL() string { return "redis://" + r.Addr }

// EachRedis runs body as a subtest on a new Redis and on a new Valkey.
func EachRedis(t *testing.T, body func(*testing.T, *RedisServer), flags ...string) {
	t.Helper()
	for _, flavor := range []Flavor{Redis, Valkey} {
		t.Run(string(flavor), func(t *testing.T) { body(t, StartRedis(t, flavor, flags...)) })
	}
}
