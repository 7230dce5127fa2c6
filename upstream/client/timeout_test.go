package client_test

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/fakeredis"
	"github.com/tiercel-cache/tiercel/internal/syncx"
	"github.com/tiercel-cache/tiercel/upstream/client"
	"github.com/tiercel-cache/tiercel/upstream/endpoint"
)

func testNode(t *testing.T, network *fakeredis.Network) *client.Node {
	opts := &client.Options{Timeout: fakeredis.Timeout, Dial: network.Dial, Log: slog.New(slog.DiscardHandler), ServerChanged: syncx.NewSignal()}
	return client.NewNode(t.Context(), opts, "a:1", endpoint.Login{})
}

func TestSilenceEndsAConnectionAfterTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network fakeredis.Network
		cn := testNode(t, &network).SharedConn(client.SharedKey{})
		if _, err := cn.Call("GET", "k"); err != nil {
			t.Fatal(err)
		}
		network.Server("a:1").Freeze()
		began := time.Now()
		_, err := cn.Call("GET", "k")
		if waited := time.Since(began); err == nil || !strings.Contains(err.Error(), "upstream.timeout") || waited < fakeredis.Timeout || waited > fakeredis.Timeout*3/2 {
			t.Errorf("got %v after %v", err, waited)
		}
	})
}

func TestBlockingBatchHasNoTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network fakeredis.Network
		network.Server("a:1").Handle(func(*fakeredis.Conn, string) string {
			time.Sleep(time.Minute)
			return ":1\r\n"
		})
		done := syncx.NewSignal()
		batch := client.NewBatch(done, nil, false, true)
		batch.Add(client.Words{"BLPOP", "k", "0"})
		testNode(t, &network).Borrow(nil, client.Mode{}, client.Stateful).Send(batch)
		<-done
		if batch.Err != nil || batch.Reply(0).Int() != 1 {
			t.Errorf("got %v", batch.Err)
		}
	})
}

func TestFailureToConnectStandsUntilTheBackoffEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network fakeredis.Network
		n := testNode(t, &network)
		call := func() error {
			_, err := n.SharedConn(client.SharedKey{}).Call("GET", "k")
			return err
		}
		network.Server("a:1").SetDown(true)
		first := call()
		network.Server("a:1").SetDown(false)
		time.Sleep(client.RedialAfter - time.Millisecond)
		if second := call(); first == nil || second == nil || n.Counts.Dials.Load() != 1 {
			t.Fatalf("got %v and %v from %d dials", first, second, n.Counts.Dials.Load())
		}
		time.Sleep(2 * time.Millisecond)
		if err := call(); err != nil {
			t.Error(err)
		}
	})
}

func TestPoolClosesIdleConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := testNode(t, new(fakeredis.Network))
		shared, borrowed := n.SharedConn(client.SharedKey{}), n.Borrow(nil, client.Mode{}, client.Stateful)
		if err := borrowed.AwaitHandshake(); err != nil {
			t.Fatal(err)
		}
		n.Release(borrowed)
		time.Sleep(10 * fakeredis.Timeout)
		if !borrowed.IsEstablished() {
			t.Fatal("the pool did not keep the connection")
		}
		time.Sleep(10 * fakeredis.Timeout)
		if borrowed.IsEstablished() || !shared.IsEstablished() {
			t.Error("the wrong connections are left")
		}
	})
}
