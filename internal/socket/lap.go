package socket

import (
	"os"
	"runtime"
	"syscall"
)

// A Lap lets the goroutines run whose sockets have become ready since the runtime last looked.
// runtime.Gosched does not, because the runtime looks only when it has nothing else to run.
//
// It is a pipe that is written to and then waited for, so it never waits for anything to arrive.
type Lap struct {
	in, out *os.File
	raw     syscall.RawConn
	poke    func(fd uintptr) (done bool)
	poked   bool
	token   [1]byte
}

// NewLap returns one for use by one goroutine.
func NewLap() (l *Lap, err error) {
	l = new(Lap)
	if l.in, l.out, err = os.Pipe(); err != nil {
		return nil, err
	}
	if l.raw, err = l.in.SyscallConn(); err != nil {
		l.Close()
		return nil, err
	}
	l.poke = func(fd uintptr) bool {
		if l.poked = !l.poked; l.poked {
			_, err := l.out.Write(l.token[:])
			return err != nil
		}
		_, _ = syscall.Read(int(fd), l.token[:]) // the token is there
		return true
	}
	return l, nil
}

// Run returns once the others have had their turn.
func (l *Lap) Run() {
	l.poked = false
	_ = l.raw.Read(l.poke) // after a failure, they merely have not
	runtime.Gosched()
}

// Close gives the pipe up.
func (l *Lap) Close() { _, _ = l.in.Close(), l.out.Close() }
