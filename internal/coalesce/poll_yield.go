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
func (p *PollYield) Run() {
	if p.raw == nil && p.open() != nil {
		return
	}
	p.poked = false
	_ = p.raw.Read(p.poke)
	runtime.Gosched()
}

func (p *PollYield) open() (err error) {
	if p.in, p.out, err = os.Pipe(); err != nil {
		return err
	}
	if p.raw, err = p.in.SyscallConn(); err != nil {
		p.Close()
		return err
	}
	p.poke = func(fd uintptr) bool {
		if p.poked = !p.poked; p.poked {
			_, err := p.out.Write(p.token[:])
			return err != nil
		}
		_, _ = syscall.Read(int(fd), p.token[:]) // the token is there
		return true
	}
	return nil
}

// Close gives the pipe up, if there is one.
func (p *PollYield) Close() { _, _ = p.in.Close(), p.out.Close() }
