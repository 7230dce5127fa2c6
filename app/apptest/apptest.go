// Package apptest runs a whole Tiercel inside a test's process.
package apptest

import (
	"cmp"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/pflag"

	"github.com/tiercel-cache/tiercel/app"
	"github.com/tiercel-cache/tiercel/app/config"
)

// Tiercel is a running instance, which stops with its test.
type Tiercel struct {
	*app.App
	// Addr is the first listener's.
	Addr string
	// ConfigFile holds the settings that it was started with.
	ConfigFile string
}

// Start runs Tiercel on a free loopback port, with the given config file and flags.
// The admin port is off unless a flag turns it on, and the data directory is a new one unless one is named.
func Start(t testing.TB, yaml string, flags ...string) *Tiercel {
	t.Helper()
	running, err := TryStart(t, yaml, flags...)
	if err != nil {
		t.Fatal(err)
	}
	return running
}

// TryStart is Start for settings that may be refused.
func TryStart(t testing.TB, yaml string, flags ...string) (*Tiercel, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(file, []byte(cmp.Or(yaml, "# The defaults.\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	set := pflag.NewFlagSet("tiercel", pflag.ContinueOnError)
	config.RegisterFlags(set)
	if err := set.Parse(append([]string{"--config", file, "--listen", "127.0.0.1:0", "--admin", "off"}, flags...)); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load(set)
	if err != nil {
		return nil, err
	}
	inTempDir := *cfg
	if cfg.Engine.Dir == config.Default().Engine.Dir {
		inTempDir.Engine.Dir = t.TempDir()
	}
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	running, err := app.Start(t.Context(), &inTempDir, log)
	if err != nil {
		return nil, err
	}
	t.Cleanup(running.Close)
	running.WatchConfig(set, cfg, log, nil)
	return &Tiercel{App: running, Addr: running.Addrs[0].String(), ConfigFile: file}, nil
}
