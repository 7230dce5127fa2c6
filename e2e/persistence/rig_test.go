package persistence

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/tiercel-cache/tiercel/app"
	"github.com/tiercel-cache/tiercel/app/admin/info"
	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/app/config"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/engine"
	"github.com/tiercel-cache/tiercel/engine/persist"
	"github.com/tiercel-cache/tiercel/proxy"
	"github.com/tiercel-cache/tiercel/proxy/commands"
)

// With this first argument the test binary is a Tiercel, so that there is a process to kill.
const asServer = "serve"

func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != asServer {
		m.Run()
	} else if err := serve(os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve(args []string) error {
	flags := pflag.NewFlagSet("tiercel", pflag.ExitOnError)
	config.RegisterFlags(flags)
	_ = flags.Parse(args) // it exits on an error
	cfg, err := config.Load(flags)
	if err != nil {
		return err
	}
	running, err := app.Start(context.Background(), cfg, slog.Default())
	if err != nil {
		return err
	}
	fmt.Println("serving")
	<-running.StopRequests()
	return running.Shutdown()
}

// startProcess runs a Tiercel whose data is in its own directory.
func startProcess(t *testing.T, flags ...string) *testenv.Server {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	return testenv.Start(t, testenv.Spec{
		Command: func(s *testenv.Server) []string {
			return append([]string{self, asServer, "--listen", s.Addr, "--admin", "off", "--dir", "."}, flags...)
		},
		Ready: regexp.MustCompile(`(?m)^serving$`),
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, dir string) (*apptest.Tiercel, *resptest.Client) {
	t.Helper()
	running := apptest.Start(t, "", "--dir", dir)
	return running, resptest.Dial(t, running.Addr)
}

// imageOf copies a directory, which gives what a kill would leave at this moment.
func imageOf(t *testing.T, dir string) string {
	t.Helper()
	for range 3 {
		image := filepath.Join(t.TempDir(), "data")
		// After a failed snapshot, the newest log gets its final name at the next sync, which may be now.
		if err := os.CopyFS(image, os.DirFS(dir)); !errors.Is(err, fs.ErrNotExist) {
			must(t, err)
			return image
		}
	}
	t.Fatal("files keep vanishing from", dir)
	return ""
}

// withSnapshot returns a new directory that holds only this snapshot.
func withSnapshot(t *testing.T, snapshot []byte) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "dump.rdb"), snapshot, 0o600))
	return dir
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return data
}

// A bare engine is one that the test holds itself, behind a proxy.
type bare struct {
	*engine.Engine
	addr string
}

// startBare keeps nothing on disk unless it is given a directory.
func startBare(t *testing.T, options engine.Options, p persist.Options) bare {
	t.Helper()
	log, store := slog.New(slog.NewTextHandler(t.Output(), nil)), engine.New(options)
	t.Cleanup(store.Close)
	if p.Logger = log; p.Dir != "" {
		must(t, store.Persist(t.Context(), p))
		t.Cleanup(func() { _ = store.Disk().Close() }) // the test may have left its disk broken
	}
	server := proxy.New(proxy.Options{Store: store, Log: log})
	commands.Register(server)
	t.Cleanup(server.Close)
	info.New(info.Parts{Server: server, Engine: store})
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	server.Serve(listener, nil)
	return bare{store, listener.Addr().String()}
}

// run sends commands, one to a line, and fails at an error reply.
func run(t *testing.T, c *resptest.Client, lines string) {
	t.Helper()
	var commands []string
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		if line = strings.TrimSpace(line); line != "" {
			commands = append(commands, line)
		}
	}
	c.Send(commands...)
	for _, command := range commands {
		if reply := c.ReadRaw(); reply[0] == '-' {
			t.Fatalf("%.200s: %s", command, reply)
		}
	}
}

// each joins the texts that a format gives for the numbers from 1 to n.
func each(n int, format string) string {
	var text strings.Builder
	for i := 1; i <= n; i++ {
		text.WriteString(strings.ReplaceAll(format, "#", fmt.Sprint(i)))
	}
	return text.String()
}

const (
	farOff  = "4102444800000" // the year 2100
	library = `"#!lua name=kept\nredis.register_function('answer', function() return 42 end)"`
)

// everyType makes a key for each of Redis's encodings, apart from those of fields with deadlines.
var everyType = `
	MSET text hello number -70000 wide 9007199254740993 empty "" binary "\x00\xff\r\n"
	SET long ` + each(2000, "repeat#") + `
	SET mortal v PXAT ` + farOff + `
	PFADD sketch a b c
	RPUSH list a 0 127 128 -1 -4096 4096 -32768 32768 8388608 -2147483648 2147483648 "" ` + each(70, "x") + " " + each(16378, "y") + `
	RPUSH list:long ` + each(2000, "element# ") + `
	SADD set:narrow 1 -2 3
	SADD set:wide 1 -9007199254740993
	SADD set:texts a b 7
	SADD set:large ` + each(600, "m# ") + `
	ZADD ranks 1 a -2.5 b inf c -inf d 1e300 e 17 17
	ZADD ranks:large ` + each(200, "#.25 m# ") + `
	HSET hash a 1 2 b "" ""
	HSET hash:large ` + each(600, "f# v# ") + `
	PEXPIREAT hash:large ` + farOff + `
	` + each(250, "XADD stream #-5 a # b text\n") + `XADD stream 300-1 other -5000 names 9007199254740993 long ` + each(5000, "z") + `
	XDEL stream 1-5 150-5
	XGROUP CREATE stream readers 0
	XGROUP CREATE stream idle $
	XGROUP CREATECONSUMER stream readers nobody
	XREADGROUP GROUP readers ann COUNT 3 STREAMS stream >
	XREADGROUP GROUP readers bob COUNT 2 STREAMS stream >
	XCLAIM stream readers bob 0 2-5
	XACK stream readers 3-5
	XGROUP CREATE stream:empty g 0 MKSTREAM
	FUNCTION LOAD ` + library + `
	SELECT 15
	SET text elsewhere
	SELECT 0`

var fieldDeadlines = `
	HSET fields a 1 b 2 c 3
	HPEXPIREAT fields ` + farOff + ` FIELDS 1 a
	HPEXPIREAT fields 4102444800777 FIELDS 1 b
	HSET fields:large ` + each(600, "f# v# ") + `
	HPEXPIREAT fields:large ` + farOff + ` FIELDS 2 f1 f600`

var filters = `
	BF.MADD filter ` + each(300, "item# ") + `
	BF.RESERVE filter:fixed 0.001 50 NONSCALING
	PEXPIREAT filter:fixed ` + farOff
