package soak

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A wait is how long a bystander's request took, and how much CPU time the server used meanwhile.
type wait struct{ took, cpu time.Duration }

// busy is the part of the wait that a crowded machine cannot explain.
func (w wait) busy() time.Duration { return min(w.took, w.cpu) }

// scripts tells whether any was under way during some time.
type scripts struct{ begun, ended atomic.Int64 }

// A bystander repeats one small request while others work.
type bystander struct {
	request request
	// waits are those outside scripts.
	waits     []time.Duration
	inScripts int
	// The longest waits of the run and of the latest round.
	longest, busiest, roundLongest, roundBusiest wait
}

// watch sends requests until stop is called.
func (b *bystander) watch(p *process, s *scripts) (stop func() error) {
	b.roundLongest, b.roundBusiest = wait{}, wait{}
	c, err := dial(p.Addr)
	if err != nil {
		return func() error { return err }
	}
	var stopped atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for pid := p.PID(); err == nil && !stopped.Load(); time.Sleep(5 * time.Millisecond) {
			err = b.ask(c, pid, s)
		}
	})
	return func() error {
		stopped.Store(true)
		running.Wait()
		_ = c.Close()
		if err != nil {
			return fmt.Errorf("%w\n%s", err, p.logOf(c.LocalAddr().String()))
		}
		return nil
	}
}

func (b *bystander) ask(c *client, pid int, s *scripts) error {
	ended, cpu, began := s.ended.Load(), cpuTimeOf(pid), time.Now()
	if err := c.send(b.request); err != nil {
		return err
	}
	r, err := c.read()
	w := wait{took: time.Since(began)}
	switch {
	case err != nil:
		return err
	case s.begun.Load() != ended:
		b.inScripts++
		return nil
	case r.isError() && b.request[0] == "PING":
		return fmt.Errorf("got %s", r.last)
	case w.took > 10*time.Millisecond:
		w.cpu = cpuTimeOf(pid) - cpu
	}
	b.waits = append(b.waits, w.took)
	for _, longest := range []*wait{&b.longest, &b.roundLongest} {
		if w.took > longest.took {
			*longest = w
		}
	}
	for _, busiest := range []*wait{&b.busiest, &b.roundBusiest} {
		if w.busy() > busiest.busy() {
			*busiest = w
		}
	}
	return nil
}

func (b *bystander) String() string {
	if len(b.waits) == 0 {
		return b.request[0] + ": none outside scripts"
	}
	slices.Sort(b.waits)
	round := func(d time.Duration) time.Duration { return d.Round(100 * time.Microsecond) }
	return fmt.Sprintf("%s: %d outside scripts and %d beside them; p99.9 %v, longest %v, longest by the server's CPU time %v",
		b.request[0], len(b.waits), b.inScripts, round(b.waits[len(b.waits)*999/1000]), round(b.longest.took), round(b.busiest.busy()))
}
