package soak

import (
	"fmt"
	"strings"

	"github.com/tiercel-cache/tiercel/internal/command"
)

// A worker plays one scenario. After its first failure it sends nothing more.
type worker struct {
	*generator
	*process
	tally   *tally
	scripts *scripts
	client  *client
	// others are the scenario's further connections, which stay open until the round ends.
	others []*client
	// monitors has the addresses of those among them that are monitors and read.
	monitors []string
	// history describes the large requests, for the report of a failure.
	history []string
	failure error
}

func (w *worker) fail(c *client, doing string, err error) {
	if err != nil && w.failure == nil {
		w.failure = fmt.Errorf("a client that reads was lost in %s: %w\n%s", doing, err, w.logOf(c.LocalAddr().String()))
	}
}

// connect returns nil after a failure.
func (w *worker) connect() *client {
	c, err := dial(w.Addr)
	if err != nil {
		w.failure = err
		return nil
	}
	w.others = append(w.others, c)
	return c
}

// join is connect for one of many. It also returns nil if the server turns the client away, as it may those past the first 128.
func (w *worker) join() *client {
	c := w.connect()
	if c == nil {
		return nil
	}
	_ = c.send(request{"PING"}) // the read fails too
	if r, err := c.read(); err != nil || r.isError() {
		return nil
	}
	return c
}

func describe(requests []request) string {
	largest, size := requests[0], 0
	for _, r := range requests {
		if size += r.size(); r.size() > largest.size() {
			largest = r
		}
	}
	var words []string
	for _, arg := range largest[:min(len(largest), 8)] {
		if len(arg) > 30 {
			arg = fmt.Sprintf("<%d bytes>", len(arg))
		}
		words = append(words, arg)
	}
	return fmt.Sprintf("%s (%d arguments; %d requests of %d KB)", strings.Join(words, " "), len(largest), len(requests), size>>10)
}

// exchange is the client's, with the bookkeeping.
func (w *worker) exchange(c *client, requests []request, more func(reply) bool) {
	if w.failure != nil {
		return
	}
	size := 0
	for _, r := range requests {
		if s := command.Named(r[0]); s != nil && s.Group == command.GroupScripting {
			w.scripts.begun.Add(1)
			defer w.scripts.ended.Add(1)
		}
		size += r.size()
	}
	err := c.exchange(requests, func(r reply) bool {
		size += r.size
		return more(r)
	})
	if size >= w.limit/256 {
		w.history = append(w.history, fmt.Sprintf("%s, %d KB in all", describe(requests), size>>10))
	}
	w.fail(c, describe(requests), err)
}

// do sends a pipeline of requests that each get one reply, and returns the last.
func (w *worker) do(requests ...request) (last reply) {
	answered := 0
	w.exchange(w.client, requests, func(r reply) bool {
		if r.kind != '>' {
			w.tally.add(requests[answered], r)
			last, answered = r, answered+1
		}
		return answered < len(requests)
	})
	return last
}

// doAndReset sends a request that may get any number of replies, or change the connection.
func (w *worker) doAndReset(sent request) {
	const end = "the end"
	first := true
	w.exchange(w.client, []request{sent, {"RESET"}, {"ECHO", end}}, func(r reply) bool {
		if first {
			w.tally.add(sent, r)
		}
		first = false
		return r.last != end
	})
}

// finish ends the worker's part in a round.
func (w *worker) finish() {
	for _, addr := range w.monitors {
		if lines := w.logOf(addr); lines != "" && !strings.Contains(lines, "client-output-buffer-limit") && w.failure == nil {
			w.failure = fmt.Errorf("a monitor that reads was closed: %s", lines)
		}
	}
	for _, c := range w.others {
		_ = c.Close()
	}
}
