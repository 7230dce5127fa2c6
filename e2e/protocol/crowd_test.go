package protocol

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/internal/resp"
)

// In a crowd, small replies are sent for many connections together and large ones by each itself.
func TestACrowdGetsAllItsRepliesInOrder(t *testing.T) {
	addr := apptest.Start(t, "").Addr
	var crowd sync.WaitGroup
	for client := range uint64(24) {
		crowd.Go(func() {
			random := rand.New(rand.NewPCG(client, 1))
			for range 20 {
				if err := echoAndLeave(addr, random); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	crowd.Wait()
}

func echoAndLeave(addr string, random *rand.Rand) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	var want resp.Writer
	for i := range random.IntN(12) {
		text := fmt.Sprint(i, strings.Repeat("x", []int{0, 10, 5000, 20_000}[random.IntN(4)]))
		want.Text(text)
		if _, err := fmt.Fprintf(conn, "ECHO %s\r\n", text); err != nil {
			return err
		}
	}
	want.OK()
	if _, err := fmt.Fprint(conn, "QUIT\r\n"); err != nil {
		return err
	}
	got, err := io.ReadAll(conn)
	if err == nil && string(got) != string(want.Buf) {
		return fmt.Errorf("got %d bytes of replies that differ from the %d wanted", len(got), want.Len())
	}
	return err
}

// A subscriber's messages are sent for it while it waits, and by itself while it has requests.
func TestBusySubscribersGetEachMessageInOrder(t *testing.T) {
	const messages = 300
	addr := apptest.Start(t, "").Addr
	var subscribers sync.WaitGroup
	for range 8 {
		c := resptest.Dial(t, addr)
		c.Play(`SUBSCRIBE news => ["subscribe" "news" 1]`)
		subscribers.Go(func() {
			for next, pings := 0, 0; next < messages || pings > 0; {
				switch got := c.Next(); got {
				case `["pong" ""]`:
					pings--
				case fmt.Sprintf(`["message" "news" "%d"]`, next):
					if next++; next%3 == 0 {
						c.Send("PING")
						pings++
					}
				default:
					t.Errorf("got %s after %d messages", got, next)
					return
				}
			}
		})
	}
	publisher := resptest.Dial(t, addr)
	for i := range messages {
		publisher.Play(fmt.Sprintf("PUBLISH news %d => 8", i))
	}
	subscribers.Wait()
}
