package protocol

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
)

// start runs a Tiercel and returns a function that connects to it.
func start(t *testing.T, yaml string) func() *resptest.Client {
	t.Helper()
	addr := apptest.Start(t, yaml).Addr
	return func() *resptest.Client { return resptest.Dial(t, addr) }
}

func TestInlineAndSplitRequests(t *testing.T) {
	c := start(t, "")()
	for _, b := range []byte("SET k \"a b\"\r\n\r\n*2\r\n$3\r\nget\r\n$1\r\nk\r\n") {
		c.SendRaw(string(b))
	}
	c.Expect("OK", `"a b"`)
}

func TestAMalformedRequestClosesOnlyItsConnection(t *testing.T) {
	dial := start(t, "")
	good, bad := dial(), dial()
	bad.SendRaw("SET k v\r\n*1\r\n$x\r\nSET k lost\r\n")
	bad.Expect("OK", "-ERR Protocol error: invalid bulk length")
	bad.ExpectClosed()
	good.Play(`GET k => "v"`)
}

func TestHTTPRunsNothing(t *testing.T) {
	dial := start(t, "")
	browser := dial()
	browser.SendRaw("POST / HTTP/1.1\r\nHost: localhost\r\n\r\nSET k v\r\n")
	browser.ExpectClosed()
	dial().Play(`GET k => nil`)
}

func TestAClaimedLengthReservesNothing(t *testing.T) {
	dial := start(t, "")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range 8 {
		c := dial()
		c.SendRaw("PING\r\n*2000000000\r\n$500000000\r\nx")
		c.Expect("PONG")
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 32<<20 {
		t.Fatalf("%d bytes were allocated", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestAPipelineThatIsSentWholeBeforeAnyReplyIsRead(t *testing.T) {
	c, value := start(t, "")(), strings.Repeat("v", 4000)
	const rounds = 20_000 // 80 MB of replies, more than may wait to be sent
	c.Play("SET big " + value + " => OK")
	c.SendRaw(strings.Repeat("GET big\r\nINCR n\r\nSET pad "+value[:500]+"\r\n", rounds))
	for i := range rounds {
		if big, n := c.ReadRaw(), c.ReadRaw(); len(big) < len(value) || n != fmt.Sprintf(":%d\r\n", i+1) || c.ReadRaw() != "+OK\r\n" {
			t.Fatalf("round %d: %d bytes and %q", i, len(big), n)
		}
	}
}

func TestLargeKeysAndValues(t *testing.T) {
	c := start(t, "")()
	for _, size := range []int{16 << 10, 64<<10 - 1, 64 << 10, 5 << 20} {
		text := strings.Repeat("x", size)
		c.Send("SET "+text+" "+text, "APPEND "+text+" y", "EXPIRE "+text+" 100", "GET "+text)
		c.Expect("OK", fmt.Sprint(size+1), "1", `"`+text+`y"`)
	}
}

func TestAHalfClosedClientIsAnsweredAndThenClosed(t *testing.T) {
	dial := start(t, "")
	for warmUps := range 3 {
		c := dial()
		for range warmUps {
			c.Play("PING => PONG")
		}
		c.Send("SET k v", "GET k")
		if tcp, ok := c.Conn.(*net.TCPConn); !ok || tcp.CloseWrite() != nil {
			t.Fatal("cannot close half")
		}
		c.Expect("OK", `"v"`)
		c.ExpectClosed()
	}
}

func TestQuitAnswersWhatCameBeforeIt(t *testing.T) {
	dial := start(t, "")
	c := dial()
	c.Send("SET k v", "QUIT", "SET k late")
	c.Expect("OK", "OK")
	c.ExpectClosed()
	dial().Play(`GET k => "v"`)
}

func TestUnixSocketIsPrivateAndReplacesADeadOne(t *testing.T) {
	dir, err := os.MkdirTemp("", "t") //nolint:usetesting // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	path := filepath.Join(dir, "s")
	dead, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		t.Fatal(err)
	}
	dead.SetUnlinkOnClose(false)
	_ = dead.Close()

	apptest.Start(t, "", "--listen", "unix://"+path)
	resptest.Dial(t, path).Play("PING => PONG")
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("mode %v, %v", info.Mode(), err)
	}
}

func TestPassword(t *testing.T) {
	dial := start(t, "password: pw")
	dial().Play(`
		GET k => -NOAUTH Authentication required.
		HELLO 3 => -NOAUTH HELLO must be called...
		AUTH wrong => -WRONGPASS...
		AUTH other pw => -WRONGPASS...
		AUTH pw => OK
		GET k => nil
		RESET => RESET
		GET k => -NOAUTH...`)

	c := dial()
	c.Send("HELLO 3 AUTH default pw", "NOSUCH", "PING", "MSET a 1 b 2 c 3 d 4 e 5 f 6")
	c.Expect(`{"server" "redis" "version" "7.4.0" "proto" 3...`, "-ERR unknown command...", "PONG", "OK")

	c = dial()
	c.SendRaw("*2\r\n$4\r\nAUTH\r\n$20000\r\n")
	c.Expect("-ERR Protocol error: unauthenticated bulk length")
}

func TestWhatClientsSendOnConnecting(t *testing.T) {
	c := start(t, "")()
	c.Send("CLIENT SETINFO LIB-NAME x", "CLIENT MAINT_NOTIFICATIONS ON", "INFO", `ECHO "\xff\xfe"`, "CLIENT SETNAME me", "SELECT 3", "CLIENT INFO")
	c.Expect("OK", "-ERR unknown subcommand...")
	if info := c.ReadRaw(); !strings.Contains(info, "\r\nloading:0\r\n") || !strings.Contains(info, "\r\nrole:master\r\n") {
		t.Fatal(info)
	}
	c.Expect(`"\xff\xfe"`, "OK", "OK")
	if line := c.Next(); !strings.Contains(line, " name=me ") || !strings.Contains(line, " db=3 ") || !strings.Contains(line, " lib-name=x ") {
		t.Fatal(line)
	}
}
