package proxy

import "github.com/tiercel-cache/tiercel/internal/socket"

// Within this package, socket names a connection's own.

func receive(fd int, buf []byte) (int, error) { return socket.Receive(fd, buf) }

func send(fd int, buf []byte) (int, error) { return socket.Send(fd, buf) }

func hasHungUp(fd int) bool { return socket.HasHungUp(fd) }
