package main

import (
	"syscall"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/scripts"
)

func TestPrintsTheRecipes(t *testing.T) {
	t.Parallel()
	if printed, _ := run(t, 0, "recipes"); printed != scripts.Library {
		t.Errorf("printed %.100q", printed)
	}
}

// startBusy returns a process in which a script does something and then never ends.
func startBusy(t *testing.T, dir, first string) (*process, *resptest.Client) {
	p := start(t, "--dir", dir, "--persistence", "everysec", "--drain", "0s")
	runner, other := resptest.Dial(t, p.addr), resptest.Dial(t, p.addr)
	runner.Play(`
		CONFIG SET busy-reply-threshold 1 => OK
		SET k before => OK`)
	runner.Send(`EVAL "` + first + ` while true do end" 0`)
	other.Await("GET k", "BUSY")
	return p, other
}

func TestStoppingKillsAScript(t *testing.T) {
	t.Parallel()
	p, _ := startBusy(t, t.TempDir(), "redis.call('get', 'k')")
	p.signal(syscall.SIGTERM)
	p.expectCleanExit()
}

func TestStoppingKeepsNothingOfAnUnfinishedScript(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p, client := startBusy(t, dir, "for i = 1, 100 do redis.call('set', 'k', string.rep('x', 100000)) end")
	client.Send("SHUTDOWN NOSAVE")
	if err := p.Wait(); p.ProcessState.ExitCode() != 1 {
		t.Errorf("%v\n%s", err, p.log())
	}
	contains(t, p.log(), "none of its writes are kept")
	resptest.Dial(t, start(t, "--dir", dir, "--persistence", "everysec").addr).Await("GET k", `"before"`)
}
