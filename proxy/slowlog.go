package proxy

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
)

var slowlogCommands = map[*command.Spec]Handler{
	command.SlowlogGet:   (*Conn).slowlogGet,
	command.SlowlogLen:   (*Conn).slowlogLen,
	command.SlowlogReset: (*Conn).slowlogReset,
}

// SlowCommand is an entry of the slowlog. Its arguments are shortened, and hold no secrets.
type SlowCommand struct {
	ID                  int64
	At                  time.Time
	Took                time.Duration
	Args                []string
	Address, ClientName string
}

type slowlog struct {
	micros, maxLen atomic.Int64 // the settings; a negative threshold turns the log off

	mu      sync.Mutex
	entries []SlowCommand // oldest first
	nextID  int64
}

func (l *slowlog) threshold() time.Duration {
	if micros := l.micros.Load(); micros >= 0 {
		return duration(micros, time.Microsecond)
	}
	return never
}

func (l *slowlog) add(c *Conn, call *store.Call) {
	entry := SlowCommand{
		At: time.Now(), Took: call.Took, Args: abridge(redact(call.Spec, call.Args)),
		Address: c.remoteAddress(), ClientName: c.identity.Load().name,
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	entry.ID, l.nextID = l.nextID, l.nextID+1
	l.entries = lastOf(append(l.entries, entry), l.maxLen.Load())
}

// lastOf drops all but the last n entries.
func lastOf[T any](entries []T, n int64) []T {
	excess := max(0, int64(len(entries))-n)
	clear(entries[:excess])
	return entries[excess:]
}

func abridge(args [][]byte) []string {
	const maxArgs, maxBytes = 32, 128
	kept := make([]string, min(len(args), maxArgs))
	for i := range kept {
		switch arg := args[i]; {
		case i == maxArgs-1 && len(args) > maxArgs:
			kept[i] = fmt.Sprintf("... (%d more arguments)", len(args)-i)
		case len(arg) > maxBytes:
			kept[i] = fmt.Sprintf("%s... (%d more bytes)", arg[:maxBytes], len(arg)-maxBytes)
		default:
			kept[i] = string(arg)
		}
	}
	return kept
}

// SlowCommands returns up to count entries of the slowlog, newest first.
func (s *Server) SlowCommands(count int) []SlowCommand {
	l := &s.slowlog
	l.mu.Lock()
	defer l.mu.Unlock()
	latest := slices.Clone(l.entries[max(0, len(l.entries)-count):])
	slices.Reverse(latest)
	return latest
}

func (c *Conn) slowlogGet(args [][]byte) error {
	count := int64(10)
	if len(args) > 3 {
		return errUsage(command.SlowlogGet, args)
	}
	if len(args) == 3 {
		var ok bool
		if count, ok = resp.ParseInt(args[2]); !ok || count < -1 {
			return resp.Error("ERR count should be greater than or equal to -1")
		}
	}
	if count == -1 {
		count = math.MaxInt
	}
	entries := c.server.SlowCommands(int(count))
	c.Out.Array(len(entries))
	for _, entry := range entries {
		c.Out.Array(6)
		c.Out.Int64(entry.ID)
		c.Out.Int64(entry.At.Unix())
		c.Out.Int64(entry.Took.Microseconds())
		c.Out.Array(len(entry.Args))
		c.texts(entry.Args...)
		c.texts(entry.Address, entry.ClientName)
	}
	return nil
}

func (c *Conn) slowlogLen([][]byte) error {
	l := &c.server.slowlog
	l.mu.Lock()
	defer l.mu.Unlock()
	c.Out.Int(len(l.entries))
	return nil
}

func (c *Conn) slowlogReset([][]byte) error {
	l := &c.server.slowlog
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
	c.Out.OK()
	return nil
}
