package memory

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// A slowConn reads about 600 KB a second until it is told to hurry.
type slowConn struct {
	net.Conn
	hurry *atomic.Bool
}

func (c slowConn) Read(buffer []byte) (int, error) {
	if !c.hurry.Load() {
		buffer = buffer[:min(len(buffer), 4<<10)]
		time.Sleep(time.Duration(len(buffer)) * time.Second / (600 << 10))
	}
	return c.Conn.Read(buffer)
}

// expectWholeOrRefused returns how many of the replies were whole.
func expectWholeOrRefused(t *testing.T, c *resptest.Client, replies int, value string) (whole int) {
	for range replies {
		if reply := c.ReadRaw(); strings.HasSuffix(reply, value+"\r\n") {
			whole++
		} else if !strings.HasPrefix(reply, "-OOM") {
			t.Errorf("got %.80q", reply)
		}
	}
	return whole
}

func TestSlowReadersAreNotClosedBeforeAnUpstream(t *testing.T) {
	p := start(t, small, "--upstream", testenv.StartRedis(t, testenv.Redis).URL())
	p.Await("SET k v", "OK")
	var reading sync.WaitGroup
	var hurry atomic.Bool
	sizes := slices.Repeat([]int{10_000, 100_000, 4 * megabyte}, 4)
	for i, size := range sizes { // first, since the readers leave no room for a large request
		p.SendRaw(encode("SET", fmt.Sprint(i), textOf(size)))
		p.Expect("OK")
	}
	time.AfterFunc(2500*time.Millisecond, func() { hurry.Store(true) })
	for i, size := range sizes {
		c, value, count := resptest.Dial(t, p.Addr), textOf(size), 12*megabyte/size
		c.Conn = slowConn{c.Conn, &hurry}
		reading.Go(func() {
			c.SendRaw(strings.Repeat(encode("GET", fmt.Sprint(i)), count))
			if whole := expectWholeOrRefused(t, c, count, value); size < 64<<10 && whole == 0 {
				t.Errorf("no reply of %d bytes came", size)
			}
		})
	}
	reading.Wait()
}

func TestLargeRepliesCloseNoReaderWithTLSOrWithout(t *testing.T) {
	flags, dialTLS := withTLS(t)
	inBothModes(t, small, 0, func(t *testing.T, p *process) {
		sizes := []int{400 << 10, 3 * megabyte}
		for _, size := range sizes {
			p.SendRaw(encode("SET", fmt.Sprint(size), textOf(size)))
			p.Expect("OK")
		}
		for round, size := range slices.Repeat(sizes, 2) {
			value, get := textOf(size), fmt.Sprint("GET ", size)
			var reading sync.WaitGroup
			var whole atomic.Int64
			for range 40 {
				var c *resptest.Client
				if round < len(sizes) {
					c = dialTLS(t)
				} else {
					c = resptest.Dial(t, p.Addr)
				}
				reading.Go(func() {
					defer c.Close()
					c.Send(get, get)
					whole.Add(int64(expectWholeOrRefused(t, c, 2, value)))
					c.Play("PING => PONG")
				})
			}
			if reading.Wait(); whole.Load() == 0 {
				t.Errorf("no reply of %d bytes came", size)
			}
		}
	}, flags...)
}
