package main

import (
	"errors"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// pacedP99 gives every server the same requests at the same times, at a quarter of the slowest one's throughput.
var pacedP99 = &gauge{unit: "µs at p99", lowerWins: true, target: 1, measure: func(s *stage, c wideCase) []float64 {
	f := s.enter(c)
	ops := slices.Min(f.race().perSecond()) / 4
	gap, waits := time.Duration(float64(time.Second)*float64(c.depth)/ops), make([][]float64, len(f.clients))
	for i := range turns(len(f.clients), 4*s.rounds) {
		trips, err := f.load.pace(f.clients[i], gap, s.seed+uint64(len(waits[i])))
		s.check(i, err)
		waits[i] = append(waits[i], p99(trips).Seconds()*1e6)
	}
	figures := make([]float64, len(waits))
	for i := range figures {
		// A virtual machine stalls for milliseconds in up to half the turns, whoever has them.
		slices.Sort(waits[i])
		figures[i] = waits[i][len(waits[i])/4]
	}
	return figures
}}

// pace sends pipelines at random times, a mean gap apart, whether or not the earlier ones are answered.
// It times each from when it was due, so a stall counts against all that it held up. It spins, since
// timers are coarser than the waits.
func (l *load) pace(clients []*client, gap time.Duration, seed uint64) (trips []time.Duration, err error) {
	sockets, err := pollSet(clients)
	if err != nil {
		return nil, err
	}
	random, owed := rand.New(rand.NewPCG(seed, 0)), make([][]time.Duration, len(clients))
	began, sent := time.Now(), 0
	for due := time.Duration(0); due < l.span || len(trips) < sent; {
		if now := time.Since(began); due < l.span && due <= now {
			i := sent % len(clients)
			if _, err := clients[i].Write(l.plans[i][random.IntN(len(l.plans[i]))].wire); err != nil {
				return nil, err
			}
			owed[i], sent = append(owed[i], due), sent+1
			due += time.Duration(random.ExpFloat64() * float64(gap))
		} else if now > patience {
			return nil, errors.New("replies are missing")
		}
		if ready, _ := unix.Poll(sockets, 0); ready <= 0 { // after a signal, the next round polls again
			continue
		}
		for i, c := range clients {
			for more := sockets[i].Revents != 0; more && len(owed[i]) > 0; more = c.in.Buffered() > 0 {
				if err := c.receive(l.plans[i][0]); err != nil {
					return nil, err
				}
				trips, owed[i] = append(trips, time.Since(began)-owed[i][0]), owed[i][1:]
			}
		}
	}
	return trips, nil
}

func pollSet(clients []*client) (sockets []unix.PollFd, err error) {
	for _, c := range clients {
		socket, ok := c.Conn.(syscall.Conn)
		if !ok {
			return nil, errors.New("a paced load needs plain sockets")
		}
		raw, err := socket.SyscallConn()
		if err == nil {
			err = raw.Control(func(fd uintptr) { sockets = append(sockets, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}) })
		}
		if err != nil {
			return nil, err
		}
	}
	return sockets, nil
}
