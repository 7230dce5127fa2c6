package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const (
	pauseSize    = 5_000_000
	restartKeys  = 2_000_000
	longestPause = 10 * time.Millisecond
)

// diskCases run with the log on. Their figures are microseconds, so lower is better.
var diskCases = map[string]func(*testenv.Server, *client) (time.Duration, error){
	"pause/keys":       pauseBehindSnapshot(set),
	"pause/hash":       pauseBehindSnapshot(func(id int, value string) request { return one("HSET", "huge", key("field", id), value) }),
	"restart/log":      restartFrom(workload{keys: restartKeys, fill: set}, false),
	"restart/snapshot": restartFrom(workload{keys: restartKeys, fill: set}, true),
	"restart/hashes":   restartFrom(workloads["hgetall"], true),
}

// logged is the server with its log on, and synced each second.
func (s server) logged() server {
	flags := []string{"--appendonly", "yes", "--appendfsync", "everysec"}
	if s.name == "tiercel" {
		flags = []string{"--persistence", "everysec"}
	}
	return s.flagged(func(*testenv.Server) []string { return flags })
}

func (c benchCase) measureDisk(s server) (r result, err error) {
	err = s.logged().with(func(process *testenv.Server) error {
		client, err := dial(process.Addr, patience)
		if err != nil {
			return err
		}
		defer client.Close()
		if err := client.do(one("CONFIG", "SET", "auto-aof-rewrite-percentage", "0")); err != nil {
			return err
		}
		took, err := diskCases[c.name](process, client)
		r.figure = float64(took.Microseconds())
		return err
	})
	return r, err
}

// pauseBehindSnapshot gives the longest wait of a client that overwrites what is being saved.
func pauseBehindSnapshot(write func(id int, value string) request) func(*testenv.Server, *client) (time.Duration, error) {
	return func(_ *testenv.Server, c *client) (longest time.Duration, err error) {
		timed := func(r request) error {
			began := time.Now()
			err := c.do(r)
			longest = max(longest, time.Since(began))
			return err
		}
		if err := c.fill(workload{keys: pauseSize, fill: write}); err != nil {
			return 0, err
		}
		// The sync of the fill is not what is measured.
		err = cmp.Or(c.do(one("WAITAOF", "1", "0", "0")), timed(one("BGREWRITEAOF")))
		for id, running := 0, true; running && err == nil; id++ {
			if err = timed(write(id%pauseSize, value(id+1))); id%1000 == 0 && err == nil {
				running, err = c.reports("aof_rewrite_in_progress:1")
			}
		}
		return longest, err
	}
}

// restartFrom gives the time from starting the process to its having loaded everything.
func restartFrom(w workload, snapshot bool) func(*testenv.Server, *client) (time.Duration, error) {
	return func(process *testenv.Server, c *client) (time.Duration, error) {
		err := c.fill(w)
		if snapshot {
			err = cmp.Or(err, c.do(one("BGREWRITEAOF")), c.awaitEndOf("aof_rewrite_in_progress:1"))
		}
		if err = cmp.Or(err, c.do(one("WAITAOF", "1", "0", "0"))); err != nil {
			return 0, err
		}
		process.Kill()
		began := time.Now()
		process.Restart()
		if c, err = dialLoaded(process.Addr); err != nil {
			return 0, err
		}
		defer c.Close()
		took := time.Since(began)
		all, err := c.reports(fmt.Sprintf("db0:keys=%d,", w.keys))
		if !all {
			err = cmp.Or(err, errors.New("keys are missing after the restart"))
		}
		return took, err
	}
}

// reports tells whether INFO holds a text.
func (c *client) reports(text string) (bool, error) {
	if _, err := io.WriteString(c, "INFO persistence keyspace\r\n"); err != nil {
		return false, err
	}
	header, err := c.in.ReadSlice('\n')
	if err != nil {
		return false, err
	}
	info := make([]byte, length(header)+2)
	_, err = io.ReadFull(c.in, info)
	return bytes.Contains(info, []byte(text)), err
}

// dialLoaded connects to a server once it has loaded its data. Tiercel closes the connections made during a long load.
func dialLoaded(addr string) (c *client, err error) {
	for range 2 {
		if c, err = dial(addr, patience); err != nil {
			break
		}
		if err = c.awaitEndOf("\nloading:1"); err == nil {
			break
		}
		c.Close()
	}
	return c, err
}

func (c *client) awaitEndOf(state string) error {
	for ; ; time.Sleep(5 * time.Millisecond) {
		if lasts, err := c.reports(state); !lasts {
			return err
		}
	}
}
