package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

type server struct {
	name string
	spec testenv.Spec
}

// with starts the server afresh, and stops it when use returns.
func (s server) with(use func(*testenv.Server) error) (err error) {
	startErr := testenv.Run(func(t testenv.T) { err = use(testenv.Start(t, s.spec)) })
	return errors.Join(startErr, err)
}

// flagged is the server with more flags, which beat the earlier ones.
func (s server) flagged(flags func(*testenv.Server) []string) server {
	plain := s.spec.Command
	s.spec.Command = func(process *testenv.Server) []string { return slices.Concat(plain(process), flags(process)) }
	return s
}

// A rig describes servers, and stops those that it starts when its T ends.
type rig struct {
	options
	t testenv.T
	// cores is where its servers run, as taskset spells it.
	cores string
}

func withRig(o options, body func(rig)) error {
	return testenv.Run(func(t testenv.T) { body(rig{o, t, strconv.Itoa(o.serverCPU)}) })
}

func (r rig) must(err error) {
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

func (r rig) pinned(name string, argv func(*testenv.Server) []string) server {
	return server{name, testenv.Spec{Command: func(s *testenv.Server) []string {
		return append([]string{"taskset", "-c", r.cores}, argv(s)...)
	}}}
}

// defaults is a settings file that changes nothing. An empty one is refused.
const defaults = "policies: []"

func (r rig) writeSettings(s *testenv.Server, text string) string {
	file := filepath.Join(s.Dir, "settings.yaml")
	r.must(os.WriteFile(file, []byte(text), 0o600))
	return file
}

func (r rig) sidecar(settings string, flags ...string) server {
	binary, err := filepath.Abs(r.tiercel)
	if err == nil {
		_, err = os.Stat(binary)
	}
	if err != nil {
		r.t.Fatalf("%v; run `make build`", err)
	}
	return r.pinned("tiercel", func(s *testenv.Server) []string {
		return append([]string{binary, "--config", r.writeSettings(s, settings), "--listen", s.Addr, "--admin", "127.0.0.1:0"}, flags...)
	})
}

func (r rig) embedded(settings string) server { return r.sidecar(settings, "--persistence", "none") }

func (r rig) before(upstream, settings string) server {
	return r.sidecar(settings, "--upstream", "redis://"+upstream)
}

func (r rig) peer(flavor testenv.Flavor) server {
	program := flavor.Program(r.t, string(flavor)+"-server")
	return r.pinned(string(flavor), func(s *testenv.Server) []string {
		return []string{program, "--bind", "127.0.0.1", "--port", strconv.Itoa(s.Port), "--save", ""}
	})
}

// trio is Tiercel's engine, then its peers.
func (r rig) trio(settings string) []server {
	return []server{r.embedded(settings), r.peer(testenv.Redis), r.peer(testenv.Valkey)}
}

// startUpstream starts a Valkey on the load's core.
func (r rig) startUpstream() *testenv.Server {
	r.cores = strconv.Itoa(r.clientCPU)
	return testenv.Start(r.t, r.peer(testenv.Valkey).spec)
}

func (r rig) twemproxy(upstream string) server {
	program, err := exec.LookPath("nutcracker")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/nutcracker")
	}
	if err != nil {
		r.t.Fatalf("twemproxy is not installed; Debian calls it nutcracker")
	}
	return r.pinned("twemproxy", func(s *testenv.Server) []string {
		settings := fmt.Sprintf("pool:\n  listen: %s\n  redis: true\n  preconnect: true\n  servers:\n   - %s:1\n", s.Addr, upstream)
		_, stats, _ := strings.Cut(testenv.FreeAddr(r.t), ":")
		return []string{program, "-c", r.writeSettings(s, settings), "-a", "127.0.0.1", "-s", stats}
	})
}
