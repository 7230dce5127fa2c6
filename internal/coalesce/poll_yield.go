package coalesce

import (
	"os"
	"runtime"
	"syscall"
)

// A PollYield lets the goroutines run whose sockets have become ready since the runtime last looked.
// runtime.Gosched does not, because the runtime looks only when it has nothing else to run.
//
// It is a pipe that is written to and then waited for, and that the first Run opens.
// The zero value is ready for one goroutine at a time.
type PollYield struct {
	in, out *os.File
	raw     syscall.RawConn
	poke    func(fd uintptr) (done bool)
	poked   bool
	token   [1]byte
}

// Run returns once the others have had their turn. After a failure, such as for lack of descriptors, they merely have not.
func (l *PollYield) Run() {
	if l.raw == nil && l.open() != nil {
		return
	}
	l.poked = false
	_ = l.raw.Read(l.poke)
	runtime.Gosched()
}

func (l *PollYield) open() (err error) {
	if l.in, l.out, err = os.Pipe(); err != nil {
		return err
	}
	if l.raw, err = l.in.SyscallConn(); err != nil {
		l.Close()
		return err
	}
	l.poke = func(fd uintptr) bool {
		if l.poked = !l.poked; l.poked {
			_, err := l.out.Write(l.token[:])
			return err != nil
		}
		_, _ = syscall.Read(int(fd), l.token[:]) // the token is there
		return true
	}
	return nil
}

// Close gives the pipe up, if there is one.
func (l *PollYield) Close() { _, _ = l.in.Close(), l.out.Close() }
