package observe

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tiercel-cache/tiercel/internal/command"
	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/setting"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/internal/unsafex"
)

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
	bytes   int64         // their size
	nextID  int64
}

func (l *slowlog) threshold() time.Duration {
	if micros := l.micros.Load(); micros >= 0 {
		return setting.Duration(micros, time.Microsecond)
	}
	return setting.Never
}

// isSlow reports whether a call belongs in the slowlog. One that waited for MySQL or an upstream does even with SkipSlowlog.
func (o *Observer) isSlow(call *store.Call, waited bool) bool {
	return call.Result.Took >= o.slowlog.threshold() && (!call.Spec.Is(command.SkipSlowlog) || waited)
}

// logSlow adds a call to the slowlog. Whatever its length may be, the oldest entries go once it has half as much as the reserve.
func (o *Observer) logSlow(call *store.Call, address, clientName string) {
	entry := SlowCommand{At: time.Now(), Took: call.Result.Took, Args: abridge(redact(call.Spec, call.Args)), Address: address, ClientName: shorten(unsafex.Bytes(clientName))}
	l := &o.slowlog
	l.mu.Lock()
	defer l.mu.Unlock()
	entry.ID, l.nextID = l.nextID, l.nextID+1
	l.entries, l.bytes = append(l.entries, entry), l.bytes+entry.size()
	kept := int64(len(l.entries))
	for i := 0; kept > l.maxLen.Load() || l.bytes > o.messages.Memory.Reserve()/2; i++ {
		kept, l.bytes = kept-1, l.bytes-l.entries[i].size()
	}
	l.entries = lastOf(l.entries, kept)
}

// size is about what an entry takes, with its place in a slice that grows.
func (s *SlowCommand) size() int64 {
	const entryBytes, argumentBytes = 256, 32
	size := entryBytes + len(s.ClientName)
	for _, arg := range s.Args {
		size += argumentBytes + len(arg)
	}
	return int64(size)
}

// lastOf drops all but the last n entries.
func lastOf[T any](entries []T, n int64) []T {
	excess := max(0, int64(len(entries))-n)
	clear(entries[:excess])
	return entries[excess:]
}

func abridge(args [][]byte) []string {
	const maxArgs = 32
	kept := make([]string, min(len(args), maxArgs))
	for i := range kept {
		kept[i] = shorten(args[i])
	}
	if len(args) > maxArgs {
		kept[maxArgs-1] = fmt.Sprintf("... (%d more arguments)", len(args)-(maxArgs-1))
	}
	return kept
}

func shorten(arg []byte) string {
	const maxBytes = 128
	if len(arg) > maxBytes {
		return fmt.Sprintf("%s... (%d more bytes)", arg[:maxBytes], len(arg)-maxBytes)
	}
	return string(arg)
}

// SlowCommands returns up to count entries of the slowlog, newest first.
func (o *Observer) SlowCommands(count int) []SlowCommand {
	l := &o.slowlog
	l.mu.Lock()
	defer l.mu.Unlock()
	latest := slices.Clone(l.entries[max(0, len(l.entries)-count):])
	slices.Reverse(latest)
	return latest
}

func (o *Observer) slowlogGet(out *resp.Writer, args [][]byte) error {
	count := int64(10)
	if len(args) > 3 {
		return resp.WrongUsage(args)
	}
	if len(args) == 3 {
		n, ok := resp.ParseInt(args[2])
		if !ok || n < -1 {
			return resp.Error("ERR count should be greater than or equal to -1")
		}
		count = n
	}
	if count == -1 {
		count = math.MaxInt
	}
	entries := o.SlowCommands(int(count))
	out.Array(len(entries))
	for _, entry := range entries {
		out.Array(6)
		out.Int64(entry.ID)
		out.Int64(entry.At.Unix())
		out.Int64(entry.Took.Microseconds())
		out.TextArray(entry.Args)
		out.Texts(entry.Address, entry.ClientName)
	}
	return nil
}

func (l *slowlog) length(out *resp.Writer, _ [][]byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	out.Int(len(l.entries))
	return nil
}

func (l *slowlog) reset(out *resp.Writer, _ [][]byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries, l.bytes = nil, 0
	out.OK()
	return nil
}
