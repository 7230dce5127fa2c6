// Package testenv starts real Redis, Valkey, MySQL and MariaDB servers for
// tests, the demo and the benchmarks.
//
// Every server gets a free loopback port and a temporary directory, and both
// go when its test ends or this process dies, however it dies. The package
// installs nothing and never talks to a server that it did not start.
package testenv

import (
	"fmt"
	"slices"
)

// T is the part of testing.TB that this package needs. Run supplies one to
// programs that are not tests.
type T interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Run calls body with a T, runs its cleanups, and returns what body passed to
// Fatalf or Skipf. As in a test, only body's own goroutine may call those.
func Run(body func(T)) (err error) {
	var p program
	defer func() {
		for _, cleanup := range slices.Backward(p.cleanups) {
			cleanup()
		}
		switch r := recover().(type) {
		case nil:
		case abort:
			err = r.err
		default:
			panic(r)
		}
	}()
	body(&p)
	return nil
}

type abort struct{ err error }

type program struct{ cleanups []func() }

func (*program) Helper()                            {}
func (p *program) Cleanup(f func())                 { p.cleanups = append(p.cleanups, f) }
func (*program) Fatalf(format string, args ...any)  { panic(abort{fmt.Errorf(format, args...)}) }
func (p *program) Skipf(format string, args ...any) { p.Fatalf(format, args...) }

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("testenv: %v", err)
	}
}
