package testenv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"
)

const patience = 90 * time.Second

// janitorScript outlives this process just long enough to clean up after it.
// It remembers the last process id that it was sent, and acts when the pipe
// closes. Unlike a parent-death signal, that works on macOS too.
const janitorScript = `while read -r line; do pid=$line; done
if [ -n "$pid" ]; then kill -9 "$pid"; sleep 1; fi
rm -rf "$1"`

var errPortTaken = errors.New("the port is taken")

// Server is a child process that listens on loopback. Its methods are not
// safe for concurrent use.
type Server struct {
	Addr string // 127.0.0.1:Port, the same after a restart
	Port int
	Dir  string // temporary, and the process's working directory

	t       T
	spec    Spec
	cmd     *exec.Cmd
	exited  chan struct{}
	janitor *exec.Cmd
	orders  io.WriteCloser
}

// Spec describes a program to run as a Server.
type Spec struct {
	// Prepare, if set, fills the directory before the first start.
	Prepare func(dir string) error
	// Command returns the program and its arguments, at every start.
	Command func(*Server) []string
	// Ready matches the output that says the program is serving. Without it,
	// an accepted connection does.
	Ready *regexp.Regexp
}

// Start runs a program until the test ends, and waits until it is serving.
func Start(t T, spec Spec) *Server {
	t.Helper()
	s, err := launch(spec)
	must(t, err)
	s.own(t)
	return s
}

func (s *Server) own(t T) {
	s.t = t
	t.Cleanup(s.destroy)
}

func launch(spec Spec) (*Server, error) {
	s := &Server{spec: spec}
	err := s.makeDir()
	if err != nil {
		return nil, err
	}
	if spec.Prepare != nil {
		err = spec.Prepare(s.Dir)
	}
	if err == nil {
		err = s.startOnFreePort()
	}
	if err != nil {
		s.destroy()
		return nil, err
	}
	return s, nil
}

func (s *Server) makeDir() (err error) {
	if s.Dir, err = os.MkdirTemp("", "tiercel-"); err != nil {
		return err
	}
	s.janitor = detached("/bin/sh", "-c", janitorScript, "janitor", s.Dir)
	if s.orders, err = s.janitor.StdinPipe(); err == nil {
		err = s.janitor.Start()
	}
	if err != nil {
		return errors.Join(err, os.Remove(s.Dir))
	}
	return nil
}

// detached puts the command in its own process group, out of Ctrl-C's reach.
func detached(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

func (s *Server) startOnFreePort() (err error) {
	for range 5 {
		if s.Port, err = freePort(); err != nil {
			return err
		}
		s.Addr = loopback(s.Port)
		if err = s.start(); !errors.Is(err, errPortTaken) {
			break
		}
	}
	return err
}

// FreeAddr returns a loopback address on which nothing listens.
func FreeAddr(t T) string {
	t.Helper()
	port, err := freePort()
	must(t, err)
	return loopback(port)
}

// freePort stays below the ephemeral range, where an outgoing connection could
// take the port of a server that is restarting. So does Cluster's bus port,
// which lies 10,000 higher.
func freePort() (port int, err error) {
	for range 100 {
		port = 12000 + rand.IntN(10000)
		var listener net.Listener
		if listener, err = net.Listen("tcp", loopback(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("no free port: %w", err)
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func (s *Server) start() error {
	output, err := os.Create(s.logPath())
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := detached(s.spec.Command(s)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.Dir, output, output
	if err := cmd.Start(); err != nil {
		return err
	}
	fmt.Fprintln(s.orders, cmd.Process.Pid)
	exited := make(chan struct{})
	s.cmd, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // the log says more than the status
		fmt.Fprintln(s.orders)
		close(exited)
	}()
	return s.awaitReady()
}

func (s *Server) awaitReady() error {
	timeout := time.After(patience)
	for !s.ready() {
		select {
		case <-s.exited:
			if bytes.Contains(bytes.ToLower(s.Log()), []byte("address already in use")) {
				return fmt.Errorf("%s on %s: %w", s.cmd.Path, s.Addr, errPortTaken)
			}
			return fmt.Errorf("%s exited while starting:\n%s", s.cmd.Path, s.Log())
		case <-timeout:
			return fmt.Errorf("%s is not ready after %v:\n%s", s.cmd.Path, patience, s.Log())
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

func (s *Server) ready() bool {
	if s.spec.Ready != nil {
		return s.spec.Ready.Match(s.Log())
	}
	conn, err := net.DialTimeout("tcp", s.Addr, time.Second)
	return err == nil && conn.Close() == nil
}

func (s *Server) logPath() string { return filepath.Join(s.Dir, "output.log") }

// Log returns what the process has printed since it last started.
func (s *Server) Log() []byte {
	output, _ := os.ReadFile(s.logPath())
	return output
}

// PID returns the id of the latest process.
func (s *Server) PID() int { return s.cmd.Process.Pid }

// Stop shuts the process down with SIGTERM and waits. Its data stays.
func (s *Server) Stop() {
	s.t.Helper()
	s.Resume()
	s.signal(syscall.SIGTERM)
	select {
	case <-s.exited:
	case <-time.After(patience):
		s.t.Fatalf("testenv: %s ignored SIGTERM for %v:\n%s", s.cmd.Path, patience, s.Log())
	}
}

// Kill ends the process with SIGKILL and waits. Its data stays.
func (s *Server) Kill() {
	s.signal(syscall.SIGKILL)
	<-s.exited
}

// Restart stops the process if it is running, and starts it again on the same
// port and data.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	must(s.t, s.start())
}

// Pause freezes the process, leaving its connections open.
func (s *Server) Pause() { s.signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (s *Server) Resume() { s.signal(syscall.SIGCONT) }

func (s *Server) signal(signal os.Signal) {
	_ = s.cmd.Process.Signal(signal) // fails only when the process is gone
}

func (s *Server) destroy() {
	if s.cmd != nil {
		s.Kill()
	}
	_ = s.orders.Close()
	_ = s.janitor.Wait()
}
