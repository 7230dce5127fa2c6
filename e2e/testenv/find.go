package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Flavor names a server product.
type Flavor string

// The servers that this package can start.
const (
	Redis   Flavor = "redis"
	Valkey  Flavor = "valkey"
	MySQL   Flavor = "mysql"
	MariaDB Flavor = "mariadb"
)

// Chromium is found and required as a server is, for the test of the dashboard.
const Chromium Flavor = "chromium"

// requireVariable lists the flavors, comma-separated, whose absence fails a
// test instead of skipping it. `make test` sets it.
const requireVariable = "TIERCEL_REQUIRE_SERVERS"

var serverPrograms = map[Flavor]string{
	Redis:   "redis-server",
	Valkey:  "valkey-server",
	MySQL:   "mysqld",
	MariaDB: "mariadbd",
}

// Installed reports whether the flavor's server is on this machine.
func (f Flavor) Installed() bool { return f.find(serverPrograms[f]) != "" }

// Program returns the path of one of the flavor's programs, such as redis-cli.
// Without it the test is skipped, or fails if the flavor is required.
func (f Flavor) Program(t T, name string) string {
	t.Helper()
	if path := f.find(name); path != "" {
		return path
	}
	message := fmt.Sprintf("%s (%s) is not installed; `make servers` installs it", name, f)
	if slices.Contains(strings.Split(os.Getenv(requireVariable), ","), string(f)) {
		t.Fatalf("%s", message)
	}
	announceSkip(message)
	t.Skipf("%s", message)
	return ""
}

func (f Flavor) find(name string) string {
	root := os.Getenv("TIERCEL_SERVERS")
	if root == "" {
		root = filepath.Join(os.Getenv("HOME"), ".cache", "tiercel-peers")
	}
	dirs := slices.Concat([]string{filepath.Join(root, string(f), "bin")}, filepath.SplitList(os.Getenv("PATH")), []string{"/usr/sbin"})
	for _, dir := range dirs {
		path, err := exec.LookPath(filepath.Join(dir, name))
		if err != nil {
			continue
		}
		// MariaDB links mysqld to itself, and Valkey links redis-server.
		target, err := filepath.EvalSymlinks(path)
		target = filepath.Base(target)
		impostor := f == MySQL && strings.HasPrefix(target, "mariadb") || f == Redis && strings.HasPrefix(target, "valkey")
		if err == nil && !impostor {
			return path
		}
	}
	return ""
}

var announced sync.Map

// announceSkip writes to the terminal, because `go test ./...` hides all that
// a passing package prints.
func announceSkip(message string) {
	if _, seen := announced.LoadOrStore(message, true); seen || !testing.Testing() {
		return
	}
	terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer terminal.Close()
	fmt.Fprintf(terminal, "%s: skipping tests: %s\n", filepath.Base(os.Args[0]), message)
}
