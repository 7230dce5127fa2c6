package main

import (
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// startDelay forwards to an address, and holds each piece of a request back for a while.
func startDelay(t testenv.T, target string, delay time.Duration) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go forwardLate(client, target, delay)
		}
	}()
	return listener.Addr().String()
}

func forwardLate(client net.Conn, target string, delay time.Duration) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { _, _ = io.Copy(client, server) }()
	for buf := make([]byte, 64<<10); err == nil; {
		var n int
		n, err = client.Read(buf)
		// Go's own timers would round this up to a millisecond.
		for due := time.Now().Add(delay); time.Now().Before(due); {
			left := unix.NsecToTimeval(max(time.Until(due).Nanoseconds(), 0))
			_, _ = unix.Select(0, nil, nil, nil, &left)
		}
		if err == nil {
			_, err = server.Write(buf[:n])
		}
	}
}
