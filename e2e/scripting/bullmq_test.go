//go:build npm

package scripting

import (
	"net"
	"os"
	"os/exec"
	"testing"
)

func TestBullMQRunsDelayedRetriedAndPrioritisedJobs(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/bullmq")); err != nil {
		t.Fatal(err)
	}
	run := func(t *testing.T, args ...string) {
		command := exec.CommandContext(t.Context(), args[0], args[1:]...)
		command.Dir, command.Stdout, command.Stderr = dir, t.Output(), t.Output()
		if err := command.Run(); err != nil {
			t.Fatalf("%s: %v", args[0], err)
		}
	}
	run(t, "npm", "install", "--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund")
	embeddedAndGuarded(t, "bull:<id>", func(t *testing.T, addr string) {
		host, port, _ := net.SplitHostPort(addr)
		run(t, "node", "jobs.js", host, port)
	})
}
