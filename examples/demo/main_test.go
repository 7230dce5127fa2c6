package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// The demo checks its own steps, so this runs the real binary end to end.
func TestDemo(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "tiercel")
	// The Makefile's flags, so that both share the build cache.
	build := exec.Command("go", "build", "-trimpath", "-o", binary, "../../cmd/tiercel")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for _, flavor := range testenv.Databases {
		t.Run(string(flavor), func(t *testing.T) { start(t, t.Output(), flavor, binary).show() })
	}
}
