//go:build npm

package scripting

import (
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/tiercel-cache/tiercel/internal/app/apptest"
)

func TestBullMQRunsDelayedRetriedAndPrioritisedJobs(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/bullmq")); err != nil {
		t.Fatal(err)
	}
	host, port, _ := net.SplitHostPort(apptest.Start(t, "").Addr)
	for _, args := range [][]string{
		{"npm", "install", "--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"},
		{"node", "jobs.js", host, port},
	} {
		command := exec.CommandContext(t.Context(), args[0], args[1:]...)
		command.Dir, command.Stdout, command.Stderr = dir, t.Output(), t.Output()
		if err := command.Run(); err != nil {
			t.Fatalf("%s: %v", args[0], err)
		}
	}
}
