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

// logSlow adds a call to the slowlog.
func (o *Observer) logSlow(call *store.Call, address, clientName string) {
	entry := SlowCommand{At: time.Now(), Took: call.Result.Took, Args: abridge(redact(call.Spec, call.Args)), Address: address, ClientName: clientName}
	l := &o.slowlog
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
	l.entries = nil
	out.OK()
	return nil
}
