package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/app"
)

// asCommand makes the test binary into the command.
const asCommand = "RUN_AS_TIERCEL"

// patient keeps a slow machine from running into the command's own deadlines.
const patient = "PATIENT_TIERCEL=1"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		if slices.Contains(os.Environ(), patient) {
			app.FinishPatience = time.Minute
		}
		main()
		return
	}
	m.Run()
}

// tiercel takes NAME=value words before the arguments, as a shell does.
func tiercel(t *testing.T, words ...string) *exec.Cmd {
	t.Helper()
	env := []string{asCommand + "=1", "GORACE=atexit_sleep_ms=0"}
	for len(words) > 0 && regexp.MustCompile(`^[A-Z_]+=`).MatchString(words[0]) {
		env, words = append(env, words[0]), words[1:]
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, words...)
	cmd.Env, cmd.Dir = env, t.TempDir()
	return cmd
}

// run expects an exit status.
func run(t *testing.T, status int, words ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	cmd := tiercel(t, words...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		t.Fatalf("%v: got %v, want exit status %d\n%s%s", words, err, status, &out, &errs)
	}
	return out.String(), errs.String()
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tiercel.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// A process is a tiercel that is serving.
type process struct {
	*exec.Cmd
	t                    *testing.T
	addr, admin, logFile string
}

func start(t *testing.T, words ...string) *process {
	t.Helper()
	p := &process{Cmd: tiercel(t, append(words, "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0")...), t: t}
	log, err := os.CreateTemp(t.TempDir(), "log")
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	p.Stderr, p.logFile = log, log.Name()
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Wait() }) // the test's context has killed it
	found := p.awaitLog(`serving.*listen\W+([\d.:]+).*http://([\d.:]+)`)
	p.addr, p.admin = found[1], found[2]
	return p
}

func (p *process) log() string {
	text, _ := os.ReadFile(p.logFile)
	return string(text)
}

// await returns the groups of a pattern, once the text that read gives matches it.
func await(t *testing.T, pattern string, read func() string) []string {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	for end := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		text := read()
		if found := wanted.FindStringSubmatch(text); found != nil {
			return found
		} else if time.Now().After(end) {
			t.Fatalf("want %s in:\n%s", pattern, text)
		}
	}
}

func (p *process) awaitLog(pattern string) []string {
	p.t.Helper()
	return await(p.t, pattern, p.log)
}

func (p *process) expectNotReady(reason string) {
	p.t.Helper()
	await(p.t, "(?s)not ready: .*"+reason, func() string {
		_, complaint := run(p.t, 1, "ready", "--admin", p.admin)
		return complaint
	})
}

func (p *process) signal(signal os.Signal) {
	p.t.Helper()
	if err := p.Process.Signal(signal); err != nil {
		p.t.Fatal(err)
	}
}

func (p *process) expectCleanExit() {
	p.t.Helper()
	if err := p.Wait(); err != nil {
		p.t.Fatalf("%v\n%s", err, p.log())
	}
}

func TestHelpAndCompletion(t *testing.T) {
	t.Parallel()
	help, _ := run(t, 0, "--help")
	contains(t, help, "tiercel init --mysql", "check ", "ready ", "--drain DURATION")
	script, _ := run(t, 0, "completion", "bash")
	contains(t, script, "__start_tiercel")
	choices, _ := run(t, 0, "__complete", "check", "--log-level", "")
	contains(t, choices, "debug\ninfo\n")
	_, complaint := run(t, 1, "chek")
	contains(t, complaint, "Did you mean this?", "check")
	_, complaint = run(t, 1, "init")
	contains(t, complaint, "init needs a database")
}
