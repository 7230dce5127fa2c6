package restart

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func shutDown(t *testing.T, running *apptest.Tiercel) (stopped <-chan struct{}) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := running.Shutdown(); err != nil {
			t.Error(err)
		}
	}()
	return done
}

// A request to a closed socket resets the connection, which discards what the kernel had yet to send.
func TestAStopWaitsForASlowReader(t *testing.T) {
	for _, size := range []int{1 << 20, 20 << 20} { // within the kernel's buffer, and beyond it
		running := apptest.Start(t, "")
		job := strings.Repeat("j", size)
		admin, worker := resptest.Dial(t, running.Addr), resptest.Dial(t, running.Addr)
		if err := worker.Conn.(*net.TCPConn).SetReadBuffer(64 << 10); err != nil {
			t.Fatal(err)
		}
		admin.Play("RPUSH jobs " + job + " => 1")
		worker.Send("LPOP jobs", "BLPOP jobs 0")
		admin.Await("INFO clients", "blocked_clients:1")

		stopped := shutDown(t, running)
		select {
		case <-stopped:
		case <-time.After(300 * time.Millisecond):
		}
		worker.Send("PING")
		worker.Expect(`"` + job + `"`)
		worker.ExpectClosed()
		<-stopped
	}
}

func TestAStopEndsWaitsThatTheUpstreamWillNotCancel(t *testing.T) {
	server := testenv.StartRedis(t, testenv.Redis)
	server.Do("ACL", "SETUSER", "sidecar", "on", ">secret", "~*", "&*", "+@all", "-client|unblock")
	running := apptest.Start(t, "upstream: {timeout: 1m, url: 'redis://sidecar:secret@"+server.Addr+"'}")
	worker := resptest.Dial(t, running.Addr)
	worker.Play("AUTH sidecar secret => OK")
	worker.Send("BLPOP jobs 0")
	server.Await("blocked_clients:1", "INFO", "clients")

	<-shutDown(t, running)
	worker.ExpectClosed()
	server.Await("blocked_clients:0", "INFO", "clients")
}
